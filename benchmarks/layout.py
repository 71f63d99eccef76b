"""The lines of a Markdown table."""


def table_line(cells):
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def header(titles):
    return f"{table_line(titles)}\n{table_line(['---'] * len(titles))}"


def bold(text, is_miss):
    return f"**{text}**" if is_miss else text

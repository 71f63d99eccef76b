"""Say what is wrong with text that the lexer or the parser refused, and what was probably meant."""

from itertools import pairwise, takewhile

from lark import Token

from pensolve_grammar.fault import SyntaxFault
from pensolve_grammar.syntax import Source, Span
from pensolve_grammar.tokens import RESERVED, span_of

QUOTES = "\"'“”„‘’"
QUOTE_IT = 'Quote a name that holds other characters, as in "body mass" or "2019".'
DEFINITION = "A definition reads 'define penalty name(b, λ) = …' or 'define loss name(y, f) = …'."
# Characters that other languages and word processors bring.
HABITS = {
    "–—": "For a minus, write '-'. For a run of columns, write first..last.",
    "×·": "For a product, write '*'.",
    "~": "In place of a formula, write 'response: y; features: a, b'.",
    "!≠": "The relations are <=, >= and ==.",
}


def unexpected_character(position: int, source: Source) -> SyntaxFault:
    span = Span(source, position, position + 1)
    if span.text in QUOTES:
        return SyntaxFault("this quote is never closed", span)
    advice = [advice for characters, advice in HABITS.items() if span.text in characters]
    advice += [QUOTE_IT if span.text.isprintable() else "It is invisible: delete it, or type the line again."]
    return SyntaxFault(f"unexpected character {span.text!r}", span, " ".join(advice))


def unexpected_token(tokens: list[Token], position: int, source: Source) -> SyntaxFault:
    """Describe the token that the parser refused, or the end of the text, in the light of its statement."""
    first = next((index + 1 for index in reversed(range(position)) if tokens[index].type == "_END"), 0)
    before, after = tokens[first:position], list(takewhile(lambda token: token.type != "_END", tokens[position:]))
    opening = [token.type for token in before[:3]]
    if opening in (["NAME", "NAME"], ["NAME", "STRING"]) and after[:1] == [":"]:
        return SyntaxFault(f"expected '=' after '{before[0]} {before[1]}'", span_of(after[0], source))
    if opening[:2] == ["NAME", "NAME"] and "_IS" not in opening and _has_a_body(before, after):
        return SyntaxFault(f"unexpected '{after[0]}'", span_of(after[0], source), DEFINITION)
    if opening in (["NAME"], ["NAME", "NAME"]):
        advice = f"A statement reads 'key: value' or 'name = value'. Did you mean '{before[0]}: …'?"
        return SyntaxFault(f"expected ':' or '=' after '{before[0]}'", span_of(before[0], source), advice)
    if not after:
        return SyntaxFault(f"the statement is unfinished after '{before[-1]}'", span_of(before[-1], source))
    return SyntaxFault(f"unexpected '{after[0]}'", span_of(after[0], source), _advice(before, after[0], source))


def _has_a_body(before: list[Token], after: list[Token]) -> bool:
    """Whether a signature, and the sign that ends it, are still to come."""
    return any(left == ")" and right in ("=", ":") for left, right in pairwise([before[-1], *after]))


def _advice(before: list[Token], token: Token, source: Source) -> str:
    if not before:
        return "A statement starts with a name. To continue a line, end the one before with the operator or comma."
    last = before[-1]
    if token.type == "AND" and last.type in ("NAME", "STRING"):
        return "Separate columns with commas."
    if token.lower() in RESERVED:
        return f'If this is a column, quote it: "{token}".'
    if token == ":":
        if len(before) > 1 and span_of(before[-2], source).line < span_of(token, source).line:
            return f"The line before ends with '{before[-2]}', so it goes on into this one."
        return "Separate statements with ';' or a new line."
    if last == "=" and token in ("<", ">"):
        return f"Write {token}=."
    if token.lower() == "or":
        return "Constraints can be joined only by 'and'."
    if last.type == "NUMBER" and token.type == "NAME":
        return f"Write a product as {last}*{token}. {QUOTE_IT}"
    if last.type == token.type == "NAME":
        return f"Is a comma missing? {QUOTE_IT}"
    return ""

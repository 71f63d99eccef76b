"""Between the lexer and the parser: reserved words, brackets, and lines that go on."""

from collections.abc import Iterable, Iterator

from lark import Token

from pensolve_grammar.fault import SyntaxFault
from pensolve_grammar.syntax import Source, Span

RESERVED = {"all": "ALL", "on": "_ON", "and": "AND", "except": "_EXCEPT"}
CLOSING = {"(": ")", "[": "]", "{": "}"}
OPERATORS = {"COMPARE", "PLUS", "MINUS", "TIMES", "DIVIDE", "RAISE", "_IS", "_ON", "AND", "_EXCEPT"}
PUNCTUATION = {":", ",", ".."}


def span_of(token: Token, source: Source) -> Span:
    return Span(source, token.start_pos or 0, token.end_pos or 0)


def significant(tokens: Iterable[Token], source: Source) -> Iterator[Token]:
    """Yield the tokens that the parser should see, having checked that brackets match."""
    opened: list[Token] = []
    unfinished = False
    for token in tokens:
        if token.type == "NAME":
            token.type = RESERVED.get(token.lower(), "NAME")
        elif token in CLOSING:
            opened.append(token)
        elif token in CLOSING.values():
            if not opened:
                raise SyntaxFault(f"this '{token}' closes nothing", span_of(token, source))
            if CLOSING[opened[-1]] != token:
                raise _unclosed(opened[-1], source)
            opened.pop()
        elif token == "\n" and (opened or unfinished):
            continue
        unfinished = token.type in OPERATORS or token in PUNCTUATION
        yield token
    if opened:
        raise _unclosed(opened[-1], source)


def _unclosed(bracket: Token, source: Source) -> SyntaxFault:
    advice = f"Add the '{CLOSING[bracket]}' that ends it."
    return SyntaxFault(f"this '{bracket}' is never closed", span_of(bracket, source), advice)

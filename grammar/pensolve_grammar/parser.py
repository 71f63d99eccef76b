"""Text to statements, or a fault that says what was expected."""

from functools import cache
from importlib.resources import files
from typing import cast

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from pensolve_grammar.builder import build
from pensolve_grammar.fault import SyntaxFault
from pensolve_grammar.syntax import Source, Span, Statement
from pensolve_grammar.tokens import RESERVED, significant, span_of

# Room for tens of thousands of terms; a longer text is most likely a data file passed as the spec.
MAX_CHARACTERS = 1_000_000

QUOTES = "\"'“”„‘’"
QUOTE_IT = 'Quote a name that holds other characters, as in "body mass" or "2019".'


@cache
def _lark() -> Lark:
    grammar = files("pensolve_grammar").joinpath("language.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr", lexer="basic", propagate_positions=True)


def parse(text: str, file: str | None = None) -> tuple[Statement, ...]:
    """Parse a spec. Raises `SyntaxFault`."""
    source = Source(text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"), file)
    if len(text) > MAX_CHARACTERS:
        raise SyntaxFault(f"a spec may have at most {MAX_CHARACTERS:,} characters", Span(source, 0, 1))
    # Brackets are matched over the whole text first: an unclosed one explains whatever seems wrong after it.
    tokens = _tokens(source)
    parser = _lark().parse_interactive()
    position = 0
    try:
        for position in range(len(tokens)):
            parser.feed_token(tokens[position])
        position = len(tokens)
        tree = cast(Tree[Token], parser.feed_eof())
    except UnexpectedToken:
        raise _unexpected(tokens, position, source) from None
    return tuple(build(statement, source) for statement in tree.children if isinstance(statement, Tree))


def _tokens(source: Source) -> list[Token]:
    try:
        return list(significant(_lark().lex(source.text), source))
    except UnexpectedCharacters as error:
        start = error.pos_in_stream or 0
        span = Span(source, start, start + 1)
        if span.text in QUOTES:
            raise SyntaxFault("this quote is never closed", span) from None
        raise SyntaxFault(f"unexpected character {span.text!r}", span, QUOTE_IT) from None


def _unexpected(tokens: list[Token], position: int, source: Source) -> SyntaxFault:
    """Describe the token that the parser refused, in the light of those before it in its statement."""
    first = next((index + 1 for index in reversed(range(position)) if tokens[index].type == "_END"), 0)
    before = tokens[first:position]
    token = tokens[position] if position < len(tokens) else None
    if before and all(earlier.type == "NAME" for earlier in before) and len(before) <= 2:
        advice = f"A statement reads 'key: value' or 'name = value'. Did you mean '{before[0]}: …'?"
        return SyntaxFault(f"expected ':' or '=' after '{before[0]}'", span_of(before[0], source), advice)
    if token is None or token.type == "_END":
        return SyntaxFault(f"the statement is unfinished after '{before[-1]}'", span_of(before[-1], source))
    return SyntaxFault(f"unexpected '{token}'", span_of(token, source), _advice(before, token, source))


def _advice(before: list[Token], token: Token, source: Source) -> str:
    if not before:
        return "A statement starts with a name. To continue a line, end the one before with the operator or comma."
    if token.lower() in RESERVED:
        return f'If this is a column, quote it: "{token}".'
    if token == ":":
        if len(before) > 1 and span_of(before[-2], source).line < span_of(token, source).line:
            return f"The line before ends with '{before[-2]}', so it goes on into this one."
        return "Separate statements with ';' or a new line."
    if before[-1].type == "NUMBER" and token.type == "NAME":
        return f"Write a product as {before[-1]}*{token}. {QUOTE_IT}"
    if before[-1].type == token.type == "NAME":
        return f"Is a comma missing? {QUOTE_IT}"
    return ""

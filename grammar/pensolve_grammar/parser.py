"""Text to statements, or a fault."""

from functools import cache
from importlib.resources import files
from typing import cast

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from pensolve_grammar.builder import build
from pensolve_grammar.diagnosis import unexpected_character, unexpected_token
from pensolve_grammar.fault import SyntaxFault
from pensolve_grammar.syntax import Source, Span, Statement
from pensolve_grammar.tokens import significant

# Room for tens of thousands of terms; a longer text is most likely a data file passed as the spec.
MAX_CHARACTERS = 1_000_000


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
        raise unexpected_token(tokens, position, source) from None
    return tuple(build(statement, source) for statement in tree.children if isinstance(statement, Tree))


def _tokens(source: Source) -> list[Token]:
    try:
        return list(significant(_lark().lex(source.text), source))
    except UnexpectedCharacters as error:
        raise unexpected_character(error.pos_in_stream or 0, source) from None

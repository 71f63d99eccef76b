"""The syntax tree: frozen nodes, each knowing where it stands in the text."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Source:
    """A spec's text, and the name of its file if it has one."""

    text: str = field(repr=False)
    file: str | None = None


@dataclass(frozen=True)
class Span:
    """The characters `start` to `end` of a source. Lines and columns count from 1."""

    source: Source
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def one_line(self) -> str:
        """The text, with each run of spaces and line ends made one space."""
        return " ".join(self.text.split())

    @property
    def line(self) -> int:
        return self.source.text.count("\n", 0, self.start) + 1

    @property
    def column(self) -> int:
        return self.start - self.source.text.rfind("\n", 0, self.start)

    @property
    def line_text(self) -> str:
        return self.source.text[self.start - self.column + 1 :].partition("\n")[0]


@dataclass(frozen=True)
class Node:
    span: Span = field(compare=False, repr=False)


@dataclass(frozen=True)
class Number(Node):
    value: float


@dataclass(frozen=True)
class Name(Node):
    text: str


@dataclass(frozen=True)
class String(Node):
    """Quoted text, without its quotes."""

    text: str


@dataclass(frozen=True)
class All(Node):
    """`all`."""


@dataclass(frozen=True)
class Range(Node):
    """`first..last`."""

    first: Name | String
    last: Name | String


@dataclass(frozen=True)
class Items(Node):
    """`a, b except c`: two or more items, or any number with an `except`."""

    include: tuple[Node, ...]
    exclude: tuple[Node, ...]


@dataclass(frozen=True)
class Pair(Node):
    """`key=value` in a call, or `key: value` in braces."""

    key: Name | String
    value: Node


@dataclass(frozen=True)
class Call(Node):
    """`name(arguments)`. Named arguments are `Pair`s; a list with an `except` is one `Items`."""

    name: Name
    arguments: tuple[Node, ...]


@dataclass(frozen=True)
class Sequence(Node):
    """`[a, b]`."""

    items: tuple[Node, ...]


@dataclass(frozen=True)
class Mapping(Node):
    """`{a: 1, b: 2}`."""

    pairs: tuple[Pair, ...]


@dataclass(frozen=True)
class Negation(Node):
    operand: Node


@dataclass(frozen=True)
class Chain(Node):
    """Operands joined by operators of one precedence, kept flat so that a long sum is not a deep tree."""

    operands: tuple[Node, ...]
    operators: tuple[str, ...]


class Sum(Chain):
    """Joined by `+` and `-`."""


class Product(Chain):
    """Joined by `*` and `/`."""


class Power(Chain):
    """A base and an exponent."""


class Comparison(Chain):
    """Joined by `<=`, `>=`, `==`, `<` and `>`."""


class Conjunction(Chain):
    """Joined by `and`."""


@dataclass(frozen=True)
class On(Node):
    """`subject on columns`."""

    subject: Node
    columns: Node


@dataclass(frozen=True)
class Setting(Node):
    """`key: value`."""

    key: Name
    value: Node


@dataclass(frozen=True)
class Assignment(Node):
    """`name = value`."""

    name: Name
    value: Node


@dataclass(frozen=True)
class Declaration(Node):
    """`keyword name = value`, as in `group` and `levels`."""

    keyword: Name
    name: Name | String
    value: Node


@dataclass(frozen=True)
class Definition(Node):
    """`keyword kind signature = body`, as in `define penalty`."""

    keyword: Name
    kind: Name
    signature: Call
    body: Node


@dataclass(frozen=True)
class Directive(Node):
    """`keyword "argument"`, as in `use`."""

    keyword: Name
    argument: String


Statement = Setting | Assignment | Declaration | Definition | Directive


def walk(node: Node) -> Iterator[Node]:
    """Yield a node and all below it, in the order written. A call's name and a pair's key are labels, and left out."""
    yield node
    for name, value in vars(node).items():
        if name not in ("name", "key"):
            for child in value if isinstance(value, tuple) else (value,):
                if isinstance(child, Node):
                    yield from walk(child)

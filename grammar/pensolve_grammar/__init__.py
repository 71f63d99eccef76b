"""The pensolve language: text in, a frozen syntax tree with positions out."""

from pensolve_grammar.fault import SyntaxFault
from pensolve_grammar.parser import parse

__all__ = ["SyntaxFault", "parse"]

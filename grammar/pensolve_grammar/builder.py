"""Turn Lark's parse tree into the syntax tree, one rule at a time."""

from typing import Any

from lark import Token, Tree

from pensolve_grammar import syntax
from pensolve_grammar.fault import SyntaxFault
from pensolve_grammar.syntax import Source, Span

# Far above any real spec, and low enough for every later stage to recurse on the tree.
MAX_DEPTH = 100

ASCII_FORMS = {"≤": "<=", "≥": ">=", "−": "-", "=": "==", "**": "^"}
CHAINS = {
    "conjunction": syntax.Conjunction,
    "comparison": syntax.Comparison,
    "sum": syntax.Sum,
    "product": syntax.Product,
    "power": syntax.Power,
}
# Rules whose children are the node's fields, in order.
PLAIN = {
    "setting": syntax.Setting,
    "assignment": syntax.Assignment,
    "declaration": syntax.Declaration,
    "definition": syntax.Definition,
    "directive": syntax.Directive,
    "on": syntax.On,
    "range": syntax.Range,
    "pair": syntax.Pair,
}


def build(tree: Tree[Token], source: Source, depth: int = 0) -> Any:
    """Return the node for a parse tree; for `excluded` a tuple of nodes, and for an operator its text."""
    span = Span(source, tree.meta.start_pos, tree.meta.end_pos)
    if depth > MAX_DEPTH:
        raise SyntaxFault(f"this expression is nested more than {MAX_DEPTH} deep", span)
    parts: list[Any] = [
        build(child, source, depth + 1) if isinstance(child, Tree) else child for child in tree.children
    ]
    match rule := str(tree.data):
        case "name":
            return syntax.Name(span, str(parts[0]))
        case "string":
            return syntax.String(span, parts[0][1:-1])
        case "number":
            return syntax.Number(span, float(parts[0].replace("−", "-")))
        case "all":
            return syntax.All(span)
        case "negation":
            return syntax.Negation(span, parts[1])
        case "affirmation" | "equals":
            return parts[-1]
        case "sequence":
            return syntax.Sequence(span, tuple(parts))
        case "mapping":
            return syntax.Mapping(span, tuple(parts))
        case "excluded":
            return tuple(parts)
        case "items":
            return syntax.Items(span, tuple(parts[:-1]), parts[-1] or ())
        case "call" if isinstance(parts[-1], tuple):
            return syntax.Call(span, parts[0], (syntax.Items(span, tuple(parts[1:-1]), parts[-1]),))
        case "call":
            return syntax.Call(span, parts[0], tuple(parts[1:]))
        case _ if rule in CHAINS:
            operators = tuple(ASCII_FORMS.get(operator, operator.lower()) for operator in parts[1::2])
            return CHAINS[rule](span, tuple(parts[::2]), operators)
        case _:
            return PLAIN[rule](span, *parts)

"""From `define` statements to expressions. A call of another definition is written out in its place."""

from collections.abc import Mapping
from dataclasses import dataclass

from pensolve.definitions.atoms import WRITTEN
from pensolve.definitions.expression import MOST_PARTS, Expression, apply
from pensolve.errors import SpecError, did_you_mean, suggestion
from pensolve.language.arguments import Choice
from pensolve.language.arithmetic import evaluate
from pensolve.language.names import english
from pensolve_grammar import syntax

# How many of its first arguments each kind is given by pensolve, and what they are.
INPUTS = {"penalty": (1, "the vector of coefficients"), "loss": (2, "a row's response and its prediction")}
DEEPEST_CALL, MOST_ARGUMENTS = 10, 50
Names = Mapping[str, Expression]


@dataclass(frozen=True)
class Definition:
    """`inputs` are b, or y and η. `defaults` has each further argument, as written, and its default if it has one.

    `parts` counts those that were read or written out, even if they then folded into one number.
    """

    kind: str
    name: str
    inputs: tuple[str, ...]
    defaults: Mapping[str, float | None]
    body: Expression
    parts: int


def read_definition(statement: syntax.Definition, known: Mapping[str, syntax.Definition]) -> Definition:
    kind, name = Choice("define", None, tuple(INPUTS)).read(statement.kind), statement.signature.name.text
    (count, meaning), defaults = INPUTS[kind], _parameters(statement.signature)
    inputs = tuple(defaults)[:count]
    if len(inputs) < count or any(defaults[written] is not None for written in inputs):
        example = "(b, λ)" if kind == "penalty" else "(y, f)"
        raise SpecError(
            f"a {kind}'s arguments start with {meaning}", statement.signature.span, f"Write {name}{example}."
        )
    names = {english(written): Expression(english(written)) for written in defaults}
    names[english(inputs[-1])] = Expression(english(inputs[-1]), (), True, 0 if kind == "penalty" else None)
    body = (reader := _Reader(known, [name.lower()])).read(statement.body, names)
    if body.shorter is not None:
        raise SpecError("a penalty must be one number, and this is a vector", statement.body.span, "Wrap it in sum(…).")
    if not body.varies:
        raise SpecError(f"{name} does not depend on {inputs[-1]}", statement.body.span)
    further, parts = dict(list(defaults.items())[count:]), max(reader.steps, body.parts)
    return Definition(kind, name, tuple(map(english, inputs)), further, body, parts)


def _parameters(signature: syntax.Call) -> dict[str, float | None]:
    found: dict[str, float | None] = {}
    for node in signature.arguments:
        name, default = (node.key, float(evaluate(node.value, {}))) if isinstance(node, syntax.Pair) else (node, None)
        if not isinstance(name, syntax.Name):
            raise SpecError("an argument of a definition is a name, or name=number", node.span)
        if english(name.text.lower()) in (english(other.lower()) for other in found):
            raise SpecError(f"{name.text} is given twice", name.span)
        if len(found) == MOST_ARGUMENTS:
            raise SpecError(f"a definition may have at most {MOST_ARGUMENTS} arguments", name.span)
        found[name.text] = default
    return found


@dataclass
class _Reader:
    known: Mapping[str, syntax.Definition]
    calling: list[str]
    steps: int = 0

    def read(self, node: syntax.Node, names: Names) -> Expression:
        self.steps += 1
        if self.steps > MOST_PARTS:
            raise SpecError(f"written out, a definition may have {MOST_PARTS:,} parts", node.span)
        match node:
            case syntax.Number():
                return Expression(float(node.value), span=node.span)
            case syntax.Name() if english(node.text) in names:
                return names[english(node.text)]
            case syntax.Name():
                advice = (
                    did_you_mean(node.text, names) or "A definition sees only its own arguments, so add it to them."
                )
                raise SpecError(f"unknown name {node.text!r}", node.span, advice)
            case syntax.Negation():
                return apply("-", self.read(node.operand, names), span=node.span)
            case syntax.Sum() | syntax.Product() | syntax.Power():
                return _chained(node, [self.read(operand, names) for operand in node.operands])
            case syntax.Call() if node.name.text.lower() in self.known:
                return self._written_out(node, names)
            case syntax.Call():
                return apply(_atom_name(node), *(self.read(given, names) for given in node.arguments), span=node.span)
        raise SpecError(f"a definition cannot hold {node.span.text}", node.span, "It is arithmetic on its arguments.")

    def _written_out(self, call: syntax.Call, names: Names) -> Expression:
        name = call.name.text.lower()
        if name in self.calling or len(self.calling) > DEEPEST_CALL:
            raise SpecError(f"{call.name.text} calls itself, or calls are over {DEEPEST_CALL} deep", call.span)
        defaults = {english(key): value for key, value in _parameters(self.known[name].signature).items()}
        given: dict[str, Expression] = {}
        for position, node in enumerate(call.arguments):
            key = (
                english(node.key.text)
                if isinstance(node, syntax.Pair)
                else [*defaults, ""][min(position, len(defaults))]
            )
            if key not in defaults or key in given:
                raise SpecError(f"this does not fit {self.known[name].signature.span.text}", node.span)
            given[key] = self.read(node.value if isinstance(node, syntax.Pair) else node, names)
        for key, default in defaults.items():
            if key not in given and default is None:
                raise SpecError(f"{call.name.text} needs its argument {key}", call.span)
            given.setdefault(key, Expression(default or 0.0))
        self.calling.append(name)
        body = self.read(self.known[name].body, given)
        self.calling.pop()
        return body


def _chained(chain: syntax.Chain, operands: list[Expression]) -> Expression:
    rest = list(zip(chain.operators, operands[1:], chain.operands[1:], strict=True))
    if isinstance(chain, syntax.Sum):
        addends = (
            apply("-", operand, span=_signed(node.span)) if sign == "-" else operand for sign, operand, node in rest
        )
        return apply("+", operands[0], *addends, span=chain.span)
    total = operands[0]
    for symbol, operand, node in rest:
        if symbol == "/":
            operand = apply("^", operand, Expression(-1.0), span=_signed(node.span))
        so_far = syntax.Span(chain.span.source, chain.span.start, node.span.end)
        total = apply("^" if symbol == "^" else "*", total, operand, span=chain.span if node is rest[-1][2] else so_far)
    return total


def _signed(span: syntax.Span) -> syntax.Span:
    """Return an operand's span together with the operator before it, unless a bracket stands between."""
    before = span.source.text[max(span.start - 8, 0) : span.start]
    operator = len(before) - len(before.rstrip()) + 1
    return syntax.Span(span.source, span.start - operator * before.rstrip().endswith(("-", "−", "/")), span.end)


def _atom_name(call: syntax.Call) -> str:
    name = call.name.text.lower()
    if (name, len(call.arguments)) in WRITTEN:
        return name
    if usages := [atom.usage for (known, _), atom in WRITTEN.items() if known == name]:
        raise SpecError(f"{name} is given the wrong number of arguments", call.span, f"Write {' or '.join(usages)}.")
    advice = suggestion(name, dict.fromkeys(known for known, _ in WRITTEN))
    raise SpecError(f"unknown function {call.name.text!r}", call.name.span, advice)

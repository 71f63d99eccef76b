"""A bound spec in formulas, with every default spelled out. `explain` prints them, and a model keeps them."""

from collections.abc import Hashable

from pensolve.binding.terms import Binding, BoundUse
from pensolve.data.description import Description
from pensolve.language.arguments import PerFeature
from pensolve.language.calls import Use
from pensolve.language.spec import NOWHERE
from pensolve.text import counted, listed, printable
from pensolve_backends.problem import Problem
from pensolve_backends.terms import GroupNorms, Piecewise, Separable, Term
from pensolve_grammar import syntax

STANDARDIZED = "sⱼ·βⱼ, where sⱼ is the feature's standard deviation (1 for a level or a constant)"


def formula_sections(binding: Binding, data: Description | None, problem: Problem | None) -> dict[str, list[list[str]]]:
    """Return rows of a formula and its meaning, by heading. Reference levels are listed only given the problem."""
    return {
        "Minimize": _objective(binding, problem),
        "Subject to": _constraints(binding, problem),
        "Method": [[_formula(use), use.word.name] for use in (binding.spec.method, binding.spec.relax) if use],
        "Where": _symbols(binding, data),
    }


def _objective(binding: Binding, problem: Problem | None) -> list[list[str]]:
    spec = binding.spec
    form, by_source = "", dict[Hashable, list[Term]]()
    for term in problem.terms if problem else ():
        by_source.setdefault(term.source, []).append(term)
    if problem and spec.family.is_defined:
        form = f"; it is {'convex, but not ' * problem.loss.is_opaque}piecewise quadratic"
    rows = [[f"  (1/Σw)·Σᵢ wᵢ·{_formula(spec.loss)}", f"{spec.loss.word.name} loss{form}"]]
    for bound in binding.uses[: len(spec.penalties)]:
        form = _form(by_source.get(bound.use.span, []), bound.use) if problem else ""
        rows.append([f"+ {_formula(bound.use)}", _described(binding, bound) + form])
    return rows


def _constraints(binding: Binding, problem: Problem | None) -> list[list[str]]:
    rows = [[_formula(bound.use), _described(binding, bound)] for bound in binding.uses[len(binding.spec.penalties) :]]
    rows += [[_written(relation), "on the coefficients β"] for relation in binding.spec.relations]
    for column in (
        binding.reference_levels([term for term in problem.terms if term.source != NOWHERE]) if problem else ()
    ):
        rows.append([f'"{binding.selector.names.names[column]}" == 0', "the first level of a free categorical"])
    return rows


def _formula(use: Use) -> str:
    slots = {argument.name: str(argument.default) for argument in use.word.arguments}
    for name, node in use.arguments.items():
        slots[name] = f"({_written(node)})" if isinstance(node, syntax.Chain) else _written(node)
    return use.word.formula.format(*slots.values(), **slots)


def _described(binding: Binding, bound: BoundUse) -> str:
    use, features = bound.use, binding.selector.names.names
    scope = _written(use.columns) if use.columns else "all"
    if binding.encoding:
        names = listed(bound.columns.tolist(), name=features.__getitem__)
        scope = f"{counted(len(bound.columns), 'feature')}: {names}"
    extras = {
        "factors": ", each feature's part times its factor in {} (others 1)",
        "toward": ", with bⱼ measured from the targets {} (others 0)",
        "groups": ", grouped by the labels {}",
    }
    given = (
        extras[argument.name].format(_written(node))
        for argument, node in use.expressions
        if isinstance(argument, PerFeature)
    )
    return f"{use.word.name} on {scope}{''.join(given)}"


def _form(terms: list[Term], use: Use) -> str:
    """Say what a definition compiled to, or how many groups a term has."""
    if use.word.reads_groups:
        count = sum(len(term.weight) for term in terms if isinstance(term, GroupNorms | Separable))
        return f", in {counted(count, 'group')}"
    if not use.word.is_defined:
        return ""
    if all(isinstance(term, Piecewise) for term in terms):
        return f"; it is {'separable and ' * all(isinstance(term, Separable) for term in terms)}piecewise quadratic"
    return "; it is convex, but not piecewise quadratic"


def _symbols(binding: Binding, data: Description | None) -> list[list[str]]:
    spec = binding.spec
    written = {"y": spec.response, "weights": spec.weights, "offset": spec.offset and spec.offset.column}
    parts = {part: label.text for part, label in written.items() if label}
    features = _written(spec.features) if spec.features else "every column without another role"
    if data:
        parts = data.parts
        found = data.encoding.feature_names
        features = f"{counted(len(found), 'feature')} on {counted(data.rows, 'row')}: {listed(found)}"
    predictor = ["offsetᵢ"] * ("offset" in parts) + ["β₀"] * binding.intercept + ["xᵢᵀβ"]
    rows = [
        ["y", f"the response, {parts.get('y', 'y')}"],
        ["x", features],
        ["w", f"the row weights, {parts['weights']}" if "weights" in parts else "1 for every row"],
        ["ηᵢ", " + ".join(predictor)],
        ["β₀", "the intercept, never penalized or constrained" if binding.intercept else "0: there is no intercept"],
        ["bⱼ", STANDARDIZED if binding.standardize else "βⱼ: features are not standardized"],
        ["missing", {"error": "an error", "drop": "the row is left out", "mean": "filled by the mean"}[spec.missing]],
    ]
    if "offset" in parts:
        log = data.encoding.offset if data else spec.offset
        rows.insert(3, ["offset", f"log({parts['offset']})" if log and log.log else parts["offset"]])
    return rows + [["M", "the number of features in the term"]] * any("M" in use.word.formula for use in spec.uses)


def _written(node: syntax.Node) -> str:
    return printable(node.span.one_line)

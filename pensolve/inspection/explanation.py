"""The objective in formulas with every default spelled out, and why a backend was chosen."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from pensolve.binding.hyperparameters import Hyperparameters
from pensolve.binding.terms import Binding, BoundUse
from pensolve.data.description import Description
from pensolve.data.response import Response
from pensolve.errors import BackendError
from pensolve.fitting.backends import NOT_AN_OPTIMIZATION, all_backends, choose_backends
from pensolve.fitting.fitter import Fitter
from pensolve.fitting.sample import GeneralSample, Sample, SquaredSample
from pensolve.language.arguments import PerFeature
from pensolve.language.calls import Use
from pensolve.language.columns import Names, Selector
from pensolve.language.names import greek
from pensolve.language.spec import NOWHERE, BackendName, Spec
from pensolve.text import aligned, counted, listed, printable
from pensolve.tuning.folds import DEFAULT_FOLDS
from pensolve.tuning.grid import POINTS
from pensolve_backends.arrays import Indices
from pensolve_backends.data.rows import Rows
from pensolve_backends.losses.squared import SquaredLoss
from pensolve_backends.problem import Problem
from pensolve_backends.terms import GroupNorms, Piecewise, Separable, Term
from pensolve_grammar import syntax

STAND_INS = 4
STANDARDIZED = "sⱼ·βⱼ, where sⱼ is the feature's standard deviation (1 for a level or a constant)"


class AnyFeatures(Selector):
    """Stands in for features not yet seen: a name is one of them, and any other list is all of them."""

    def __init__(self) -> None:
        super().__init__(Names([""] * STAND_INS, "feature"), {})
        self._seen: dict[str, int] = {}

    def select(self, node: syntax.Node | None) -> Indices:
        if isinstance(node, syntax.Name | syntax.String):
            return np.array([self._seen.setdefault(node.text, len(self._seen) % STAND_INS)])
        return np.arange(STAND_INS)


def explain_without_data(spec: Spec, names: Hyperparameters, request: BackendName) -> str:
    binding, ones, odd = Binding(spec, names, AnyFeatures(), None), np.ones(STAND_INS), np.arange(STAND_INS) % 2
    rows, response = Rows(np.eye(STAND_INS), ones, ones), Response(odd / 2 + 0.25, (0, 1), odd, event=ones > 0)
    if spec.family.is_squared:
        loss = SquaredLoss(None, rows, intercept=True)
        return explain_fit(Fitter(binding, request), SquaredSample(loss, loss.marginals, STAND_INS, STAND_INS), None)
    if spec.family.domain in ("classes", "signs"):
        response = replace(response, values=np.where(odd, 1.0, 0.0 if spec.family.domain == "classes" else -1.0))
    sample = GeneralSample(spec.family, rows, response, 0 * ones, binding.intercept)
    return explain_fit(Fitter(binding, request), sample, None)


def explain_fit(fitter: Fitter, sample: Sample, dataset: Description | None) -> str:
    binding, names = fitter.binding, fitter.binding.names
    along = {name: names.candidates.get(name, np.ones(1)) for name in names.varying[:1]}
    for setting in names.settings():  # lowering checks every candidate
        for path in fitter.paths(setting | along):
            problem = fitter.problem(sample, path)
    sections = formula_sections(binding, dataset, problem) | {
        "Hyperparameters": _hyperparameters(binding),
        "Backends": _backends(fitter.request, problem, binding.spec),
    }
    return "\n\n".join(
        "\n  ".join([title, *aligned(rows, "<" * len(rows[0]))]) for title, rows in sections.items() if rows
    )


def formula_sections(
    binding: Binding, dataset: Description | None, problem: Problem | None
) -> dict[str, list[list[str]]]:
    """Return rows of a formula and its meaning, by heading. Reference levels are listed only given the problem."""
    return {
        "Minimize": _objective(binding, problem),
        "Subject to": _constraints(binding, problem),
        "Method": [[_formula(use), use.word.name] for use in (binding.spec.method, binding.spec.relax) if use],
        "Where": _symbols(binding, dataset),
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
        scope = f"{counted(len(bound.columns), 'feature')}: {listed([features[at] for at in bound.columns.tolist()])}"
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


def _symbols(binding: Binding, dataset: Description | None) -> list[list[str]]:
    spec = binding.spec
    written = {"y": spec.response, "weights": spec.weights, "offset": spec.offset and spec.offset.column}
    parts = {part: label.text for part, label in written.items() if label}
    features = _written(spec.features) if spec.features else "every column without another role"
    if dataset:
        parts = dataset.parts
        found = dataset.encoding.feature_names
        features = f"{counted(len(found), 'feature')} on {counted(dataset.rows, 'row')}: {listed(found)}"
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
        log = dataset.encoding.offset if dataset else spec.offset
        rows.insert(3, ["offset", f"log({parts['offset']})" if log and log.log else parts["offset"]])
    return rows + [["M", "the number of features in the term"]] * any("M" in use.word.formula for use in spec.uses)


def _hyperparameters(binding: Binding) -> list[list[str]]:
    names, tune = binding.names, binding.spec.tune
    rows = [[greek(name), f"{value:g}"] for name, value in names.fixed.items()]
    rows += [
        [greek(name), f"{len(at):,} candidates, from {at[0]:g} to {at[-1]:g}"] for name, at in names.candidates.items()
    ]
    if names.unset:
        rows.append([greek(names.unset), f"the automatic grid of {POINTS} values, which follows the data"])
    if names.varying:
        defaults = {"k": None if tune.option("folds") else DEFAULT_FOLDS, "metric": binding.metric}
        options = {argument.name: tune.option(argument.name) for argument in tune.word.arguments}
        spelled = {
            name: defaults.get(name) if value is None else getattr(value, "text", value)
            for name, value in options.items()
        }
        arguments = ", ".join(f"{name}={value}" for name, value in spelled.items() if value is not None)
        rows.append(["tuned by", f"{tune.word.formula}: {tune.word.name}" + f"({arguments})" * bool(arguments)])
    return rows


def _backends(request: BackendName, problem: Problem, spec: Spec) -> list[list[str]]:
    if spec.method:
        return [["native", f"chosen: {NOT_AN_OPTIMIZATION}, so the others decline"]]
    try:
        chosen, *fallbacks = (backend.name for backend in choose_backends(request, problem))
    except BackendError:
        chosen, fallbacks = "", []
    rows = []
    for backend in all_backends(request):
        if reason := backend.declines(problem):
            verdict = f"{'was asked for, but ' * (backend.name == request.name)}declines: {reason}"
        elif backend.name == chosen:
            verdict = "chosen: " + ("the fastest that takes this problem" if request.name == "auto" else "asked for")
        else:
            verdict = "takes it too" + (", and takes over if that fails" * (backend.name in fallbacks))
        rows.append([backend.name, verdict])
    return rows


def _written(node: syntax.Node) -> str:
    return printable(" ".join(node.span.text.split()))

"""A spec's penalties and constraints, tied to features. Lowering then needs only values and scales."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pensolve.binding.groups import feature_groups
from pensolve.binding.hyperparameters import Hyperparameters
from pensolve.binding.per_feature import per_feature_numbers
from pensolve.binding.relations import Relation
from pensolve.data.encoding import Encoding
from pensolve.errors import DataError, SpecError
from pensolve.language.arguments import Argument, PerFeature, Real
from pensolve.language.arithmetic import Values, evaluate, hyperparameters_in, points_of
from pensolve.language.calls import Use
from pensolve.language.columns import Selector
from pensolve.language.scope import Scope
from pensolve.language.spec import NOWHERE, Spec
from pensolve.memory import require_room
from pensolve.text import counted
from pensolve_backends.arrays import Floats, Indices
from pensolve_backends.terms import Coupled, Term, touched
from pensolve_grammar import syntax

# What is held for each of a term's features, and for its table at each point: as lowered, rescaled and laid out.
NUMBERS_AN_ENTRY, NUMBERS_A_TABLE = 12, 15
MERGE = "One term can cover many features, with factors= for their strengths."


@dataclass(frozen=True)
class BoundUse:
    use: Use
    columns: Indices


class Binding:
    """`encoding` is None when a spec is only being explained, and `selector` then stands in for the features."""

    def __init__(self, spec: Spec, names: Hyperparameters, selector: Selector, encoding: Encoding | None) -> None:
        self.spec, self.names, self.selector, self.encoding = spec, names, selector, encoding
        self.uses = list(_bound(spec.uses, selector))
        self.relations = [Relation(node, selector.select) for node in spec.relations]
        self.intercept, self.standardize = self._switches()
        if encoding:
            for bound in self.uses:
                _check_categoricals(bound, encoding)
        for bound in self.uses:
            if bound.use.word.is_defined and len(names.varying) > 1:  # one path holds every value of just one name
                self._check_candidates(bound)
        if spec.family.domain == "densities" and not self.weights_sum_to_one and encoding:
            raise SpecError("log_score needs simplex to cover every feature", spec.loss.span)

    @property
    def metric(self) -> str:
        tune = self.spec.tune
        return (
            tune.word.name if tune.word.name in ("aic", "bic") else tune.option("metric") or self.spec.family.metrics[0]
        )

    @cached_property
    def loss_names(self) -> set[str]:
        return {name for _, node in self.spec.loss.expressions for name in hyperparameters_in(node)}

    @cached_property
    def groups(self) -> list[Indices]:
        return feature_groups(self.spec, self.selector, self.encoding) if self.encoding else [np.arange(2)]

    def loss_arguments(self, values: Values) -> list[Any]:
        """Return the loss's arguments. Its own hyperparameters must each have one value."""
        found = self.arguments(self.spec.loss, {name: np.ravel(values[name])[0] for name in self.loss_names}, 1)
        return [float(value[0]) if isinstance(value, np.ndarray) else value for value in found]

    def arguments(self, use: Use, values: Values, points: int, columns: Indices | None = None) -> list[Any]:
        """Return a word's arguments, checked: an array with one number per point for each that may vary."""
        return [self._argument(use, columns, argument, values, points) for argument in use.word.arguments]

    @cached_property
    def weights_sum_to_one(self) -> bool:
        return any(bound.use.word.sums_to_one and len(bound.columns) == self.selector.size for bound in self.uses)

    def scales(self, variances: Floats) -> Floats:
        """Return each feature's s, such that penalties read s·β."""
        scales = np.sqrt(variances) if self.standardize else np.ones(len(variances))
        scales[scales == 0] = 1
        if self.encoding:
            for column in self.encoding.categoricals:
                scales[self.encoding.features_of(column)] = 1
        return scales

    def reshapes(self, values: Values) -> bool:
        """Whether what varies in these values changes more than the numbers that a path can hold."""
        return any(relation.reshapes(values) for relation in self.relations) or any(
            (isinstance(argument, PerFeature) or name in self.loss_names) and np.ndim(value)
            for name, value in values.items()
            for argument, *_ in self.names.uses[name]
        )

    def lower(self, values: Values, scales: Floats, total_weight: float, *, penalized: bool = True) -> list[Term]:
        """Return the terms in the user's units. A value is a number, or an array with one per path point."""
        points, size = points_of(values), self.selector.size
        count = len(self.uses) + len(self.relations)
        subject = f"{counted(count, 'term')} at {counted(points, 'value')}"
        require_room(NUMBERS_A_TABLE * count * points, subject, "Use fewer candidates. " + MERGE)
        terms: list[Term] = []
        for bound in self.uses[0 if penalized else len(self.spec.penalties) :]:
            groups = self.groups if bound.use.word.reads_groups else ()
            scope = Scope(bound.columns, scales[bound.columns], size, total_weight, points, bound.use.span, groups)
            terms += _lowered(bound.use, scope, self.arguments(bound.use, values, points, bound.columns))
        for relation in self.relations:
            terms += relation.lower(values, size, points)
        if penalized and (references := self.reference_levels(terms)).size:
            scope = Scope(references, scales[references], size, total_weight, points, NOWHERE)
            terms += scope.within(scope.constant(0), scope.constant(0))
        return terms

    def reference_levels(self, terms: list[Term]) -> Indices:
        """Return the first level of each categorical whose common level no term can see. It is fixed at 0."""
        shifts_freely = self.intercept or self.spec.family.ignores_shift
        if not (shifts_freely and self.encoding and self.encoding.categoricals):
            return np.empty(0, np.int64)
        rows = [term.matrix for term in terms if isinstance(term, Coupled)]
        read = touched((term for term in terms if not isinstance(term, Coupled)), self.selector.size)
        firsts = []
        for column, categorical in self.encoding.categoricals.items():
            levels = self.encoding.features_of(column)
            if not (
                read[levels].any() or any(matrix[:, levels.start : levels.stop].sum(axis=1).any() for matrix in rows)
            ):
                firsts.append(levels.start + np.argmax(categorical.shares > 0))
        return np.array(firsts, np.int64)

    def _check_candidates(self, bound: BoundUse) -> None:
        """Lower a definition at every combination of its candidates, which refuses any that is not convex."""
        own = {name: None for _, node in bound.use.expressions for name in hyperparameters_in(node)}
        choices = (self.names.candidates.get(name, self.names.fixed.get(name, 1.0)) for name in own)
        values = {name: grid.ravel() for name, grid in zip(own, np.meshgrid(*choices), strict=True)}
        points = points_of(values)
        scope = Scope(bound.columns, np.ones(len(bound.columns)), self.selector.size, 1, points, bound.use.span)
        _lowered(bound.use, scope, self.arguments(bound.use, values, points))

    def _argument(self, use: Use, columns: Indices | None, argument: Argument, values: Values, points: int) -> Any:
        node = use.arguments.get(argument.name)
        if not isinstance(argument, Real):
            return use.option(argument.name)
        if isinstance(argument, PerFeature):
            if node is None or columns is None or self.encoding is None:
                return None
            value = per_feature_numbers(argument, node, columns, self.selector, values, self.names.per_feature)
        else:
            value = np.full(points, evaluate(node, values) if node else argument.default, float)
        if node:
            argument.check(value, node, use.word.name)
        return value

    def _switches(self) -> tuple[bool, bool]:
        """Return whether there is an intercept and whether features are standardized."""
        combining = [bound for bound in self.uses if bound.use.word.combines]
        covered = np.zeros(self.selector.size, np.bool_)
        for bound in combining:
            covered[bound.columns] = True
        stated = self.spec.family.takes_intercept and self.spec.intercept, self.spec.standardize
        if self.encoding and combining and not covered.all() and None in stated:
            use = combining[0].use
            advice = "Add both 'intercept: yes' or 'no', and 'standardize: yes' or 'no'."
            raise SpecError(f"{use.word.name} covers only some features, so there is no safe default", use.span, advice)
        intercept, standardize = (not combining if switch is None else switch for switch in stated)
        return intercept, standardize


def _bound(uses: list[Use], selector: Selector) -> Iterator[BoundUse]:
    entries = 0
    for count, use in enumerate(uses, 1):
        columns = selector.select(use.columns)
        entries += len(columns)
        require_room(NUMBERS_AN_ENTRY * entries, f"the first {counted(count, 'term')}", MERGE)
        yield BoundUse(use, columns)


def _lowered(use: Use, scope: Scope, arguments: list[Any]) -> list[Term]:
    try:
        with np.errstate(over="ignore", invalid="raise"):
            return use.word.lower(scope, *arguments)
    except FloatingPointError:
        raise SpecError(f"the arguments of {use.word.name} are too large to compute with", use.span) from None


def _check_categoricals(bound: BoundUse, encoding: Encoding) -> None:
    word = bound.use.word
    if word.sums_to_one and encoding.missing == "mean":
        advice = "A candidate's mean is not its prediction. Use 'missing: drop'."
        raise SpecError("'missing: mean' cannot be used with simplex", bound.use.span, advice)
    if not (word.sums_to_one or word.ordered):
        return
    for column, categorical in encoding.categoricals.items():
        name, levels = encoding.columns[column], encoding.features_of(column)
        if not np.isin(levels, bound.columns).any() or categorical.ordered:
            continue
        if word.sums_to_one:
            advice = f"Leave it out with 'features: all except \"{name}\"', or correct its cells."
            raise DataError(
                f"simplex needs numbers, but this holds text such as {categorical.levels[0]!r}", advice, column=name
            )
        if not _lists_levels(bound.use.columns, encoding):
            example = ", ".join(f'"{level}"' for level in categorical.levels[:3])
            advice = f'Put them in order with a line such as: levels "{name}" = {example}'
            raise SpecError(f"{word.name} needs an order, and the levels of {name!r} have none", bound.use.span, advice)


def _lists_levels(node: syntax.Node | None, encoding: Encoding) -> bool:
    """Whether a column list is just single names, which then give the order themselves."""
    items = node.include if isinstance(node, syntax.Items) else (node,)
    found = (
        encoding.lookup.find(item.text) if isinstance(item, syntax.Name | syntax.String) else None for item in items
    )
    return all(features is not None and len(features) == 1 for features in found)

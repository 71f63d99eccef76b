"""Sort a spec's names into those with one value, those with candidates, and the one left to the automatic grid."""

import itertools
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pensolve.errors import SpecError, suggestion
from pensolve.language.arguments import PerFeature, Real
from pensolve.language.arithmetic import evaluate, hyperparameters_in
from pensolve.language.calls import Use
from pensolve.language.candidates import MOST_CANDIDATES, distinct_candidates
from pensolve.language.names import english, greek
from pensolve.language.spec import Spec
from pensolve.language.statements import SETTINGS
from pensolve.language.vocabulary import RELAX
from pensolve_backends.arrays import Floats
from pensolve_grammar import syntax


class Mention(NamedTuple):
    """One use of a name: the argument that it stands in (None in a relation), and that whole expression."""

    argument: Real | None
    name: syntax.Name
    expression: syntax.Node


Uses = dict[str, list[Mention]]


@dataclass(frozen=True)
class Hyperparameters:
    """All under their English names. `per_feature` holds the dicts and arrays passed for `factors` and `toward`."""

    fixed: dict[str, float]
    candidates: dict[str, Floats]
    unset: str | None
    per_feature: dict[str, Any]
    uses: Uses
    beyond_penalties: set[str]

    @cached_property
    def varying(self) -> list[str]:
        """The names without a single value. The first is the one to follow a path along."""
        return [*filter(None, [self.unset]), *self.in_path_order(self.candidates)]

    def in_path_order(self, names: Iterable[str]) -> list[str]:
        """Put first the names that a path follows most cheaply, and last one whose values share all their work."""
        return sorted(names, key=lambda name: (not self.is_open_ended(name), name != "lambda", self.only_relaxes(name)))

    def is_open_ended(self, name: str) -> bool:
        """Whether a name sets how simple the model is."""
        return all(use and (use.strength or use.radius or use.count or use.spread) for use, *_ in self.uses[name])

    def simplest_is_smallest(self, name: str) -> bool:
        """Whether the model gets simpler as a name falls, as it does for a radius t, or for C in lasso(1/C)."""
        argument, _, expression = self.uses[name][0]
        if not (argument and self.is_open_ended(name)):
            return False
        ends = self.candidates.get(name, np.array([2.0, 1.0]))[[-1, 0]]
        low, high = evaluate(expression, dict.fromkeys(self.uses, 1.0) | self.fixed | {name: ends})
        return bool(low < high) != argument.strength

    def only_relaxes(self, name: str) -> bool:
        return all(argument is RELAX.arguments[0] for argument, *_ in self.uses[name])

    def only_penalizes(self, name: str) -> bool:
        return name not in self.beyond_penalties

    def sets_strength(self, name: str) -> bool:
        return all(argument and (argument.strength or argument.radius) for argument, *_ in self.uses[name])

    def is_radius(self, name: str) -> bool:
        return all(argument and argument.radius for argument, *_ in self.uses[name])

    def settings(self) -> list[dict[str, float]]:
        """Return every combination of values for the names other than the first that varies."""
        names = self.varying[1:]
        grid = itertools.product(*(self.candidates[name].tolist() for name in names))
        return [self.fixed | dict(zip(names, values, strict=True)) for values in grid]

    def paths_without_data(self) -> list[dict[str, Any]]:
        """Return each setting with the first name's candidates, or with 1 in place of its automatic grid."""
        along = {name: self.candidates.get(name, np.ones(1)) for name in self.varying[:1]}
        return [{**setting, **along} for setting in self.settings()]


def resolve_hyperparameters(spec: Spec, passed: Mapping[str, Any]) -> Hyperparameters:
    """`passed` holds the values from outside, which override the spec's."""
    given: dict[str, Any] = {name: value.values for name, value in spec.given.items()} | dict(passed)
    uses, tables = _find_uses(spec, given)
    for name in given:
        if name not in uses and name not in tables:
            advice = suggestion(name, [*uses, *tables]) or "The spec has no hyperparameters."
            advice = f"For the setting, write '{name}: …'." if name.lower() in SETTINGS else advice
            span = spec.given[name].span if name in spec.given else None
            raise SpecError(f"{greek(name)!r} is given a value, but used nowhere", span, advice)
    for name, node in tables.items():
        if name not in passed or name in uses:
            advice = f"Write it as {{feature: number}}, or pass a dict or an array as {node.text}= from Python."
            raise SpecError(f"{node.text!r} needs a number for each feature", node.span, advice)

    for name, ((argument, *_), *_) in uses.items():
        if name not in given and argument and argument.candidates:
            given[name] = argument.candidates
    values = {name: distinct_candidates(given[name], greek(name)) for name in uses if name in given}
    if math.prod(map(len, values.values())) > MOST_CANDIDATES:
        raise SpecError(f"the candidates make more than {MOST_CANDIDATES:,} combinations")
    unset = [name for name in uses if name not in given]
    found = Hyperparameters(
        {name: float(numbers[0]) for name, numbers in values.items() if len(numbers) == 1},
        {name: numbers for name, numbers in values.items() if len(numbers) > 1},
        next((name for name in unset if any(use and (use.strength or use.radius) for use, *_ in uses[name])), None),
        {name: passed[name] for name in tables},
        uses,
        {name for part in (spec.loss, *spec.constraint) for name in _names_in(part)},
    )
    for name in unset:
        if name != found.unset or not found.sets_strength(name):
            node = uses[name][0].name
            advice = f"Write '{node.text} = 0.5' or '{node.text} = [0.1, 1]'. Only one strength can be left unset."
            raise SpecError(f"{node.text!r} needs a value or candidates", node.span, advice)
    return found


def _find_uses(spec: Spec, given: Mapping[str, Any]) -> tuple[Uses, dict[str, syntax.Name]]:
    """Return the uses of names for numbers, and the names that stand for a number per feature."""
    uses: Uses = {}
    tables: dict[str, syntax.Name] = {}
    for use in filter(None, (spec.loss, *spec.uses, spec.method, spec.relax)):
        for argument, node in use.expressions:
            if isinstance(argument, PerFeature) and isinstance(node, syntax.Name):
                tables[english(node.text)] = node
                continue
            for name, written in hyperparameters_in(node).items():
                uses.setdefault(name, []).append(Mention(argument, written, node))
    for relation in spec.relations:
        sums = (node for node in syntax.walk(relation) if isinstance(node, syntax.Call) and is_sum(node))
        columns = {id(node) for call in sums for node in syntax.walk(call)}
        for node in syntax.walk(relation):
            if isinstance(node, syntax.Name) and id(node) not in columns:
                name = english(node.text)
                if name in given or name in uses:
                    uses.setdefault(name, []).append(Mention(None, node, relation))
    return uses, tables


def _names_in(part: Use | syntax.Comparison) -> list[str]:
    nodes = [node for _, node in part.expressions] if isinstance(part, Use) else [part]
    return [name for node in nodes for name in hyperparameters_in(node)]


def is_sum(call: syntax.Call) -> bool:
    return call.name.text.lower() == "sum"

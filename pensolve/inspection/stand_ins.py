"""Made-up columns and rows, for looking at a spec without data."""

from dataclasses import replace

import numpy as np

from pensolve.binding.terms import Binding
from pensolve.data.response import Response
from pensolve.data.roles import Inputs
from pensolve.errors import SpecError
from pensolve.fitting.sample import GeneralSample, Sample, SquaredSample
from pensolve.language.columns import Names, Selector, folded
from pensolve.language.spec import NOWHERE, Label, Offset, Spec
from pensolve_backends.arrays import Indices
from pensolve_backends.data.rows import Rows
from pensolve_backends.losses.squared import SquaredLoss
from pensolve_grammar import syntax

STAND_INS = 4


class AnyFeatures(Selector):
    """Stands in for features not yet seen: a name is one of them, and any other list is all of them."""

    def __init__(self) -> None:
        super().__init__(Names([""] * STAND_INS, "feature"), {})
        self._seen: dict[str, int] = {}

    def select(self, node: syntax.Node | None) -> Indices:
        if isinstance(node, syntax.Name | syntax.String):
            return np.array([self._seen.setdefault(node.text, len(self._seen) % STAND_INS)])
        return np.arange(STAND_INS)


def with_arguments(spec: Spec, inputs: Inputs) -> Spec:
    """Return the spec with the arguments in place of its columns. Values go by their argument's name, as with data."""

    def label(part: str) -> Label | None:
        if (passed := getattr(inputs, part)) is None:
            return None
        return syntax.String(span=NOWHERE, text=part if part in inputs.passed else str(passed))

    offset = spec.offset
    if column := label("offset"):
        if not spec.family.takes_offset:
            raise SpecError(f"{spec.family.name} loss takes no offset", spec.loss.span)
        if not offset or "offset" in inputs.passed or folded(column.text) != folded(offset.column.text):
            offset = Offset(column, log=False)
    return replace(spec, response=label("y") or spec.response, weights=label("weights") or spec.weights, offset=offset)


def any_rows(binding: Binding) -> Sample:
    """Return a row for each stand-in feature, with a response that the spec's loss takes."""
    family, ones, odd = binding.spec.family, np.ones(STAND_INS), np.arange(STAND_INS) % 2
    rows = Rows(np.eye(STAND_INS), ones, ones)
    if family.is_squared:
        loss = SquaredLoss(None, rows, intercept=True)
        return SquaredSample(loss, loss.marginals, STAND_INS, STAND_INS)
    values = {"classes": 1.0 * odd, "signs": 2.0 * odd - 1}.get(family.domain, odd / 2 + 0.25)
    return GeneralSample(family, rows, Response(values, (0, 1), odd, event=ones > 0), 0 * ones, binding.intercept)

"""Samples of rows that are known by their sums, and that make another pass for whatever those lack."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from pensolve.binding.terms import Binding
from pensolve.data.response import Response
from pensolve.fitting.sample import Sample, SquaredSample
from pensolve.fitting.samples import as_errors
from pensolve.language.losses import Loss
from pensolve.streaming.reader import Part, Request, Subset, Summary
from pensolve.streaming.rounds import Rounds
from pensolve_backends.arrays import Floats, Indices
from pensolve_backends.data.moments import Moments
from pensolve_backends.data.rows import Marginals, Rows
from pensolve_backends.losses.likelihood import Likelihood
from pensolve_backends.losses.squared import SquaredLoss
from pensolve_backends.losses.streamed import StreamedLoss
from pensolve_backends.problem import Problem


@dataclass(frozen=True)
class SubsetPasses:
    """Implements `Passes`. A stack's loss reads the candidates' errors."""

    rounds: Rounds
    subset: Subset
    of_errors: bool

    def total(self, function: Callable[[Rows, Floats], Floats]) -> Floats:
        total: Floats = self.rounds.ask(Request(self.subset, partial(_on_rows, function, self.of_errors)))
        return total

    def select(self, features: Indices) -> "SubsetPasses":
        chosen = features if self.subset.features is None else self.subset.features[features]
        return replace(self, subset=replace(self.subset, features=chosen))


@dataclass(frozen=True)
class LikelihoodSample:
    """Implements `Sample`."""

    family: Loss
    passes: SubsetPasses
    moments: Moments
    count: int
    mean_offset: float
    intercept: bool
    memo: dict[Any, Any] = field(default_factory=dict)

    @property
    def marginals(self) -> Marginals:
        return self.moments.marginals

    @property
    def total_weight(self) -> float:
        return float(self.moments.weight)

    def loss(self, arguments: list[Any]) -> StreamedLoss:
        if (key := ("loss", *arguments)) not in self.memo:
            build = partial(_likelihood, self.family, arguments)
            self.memo[key] = StreamedLoss(
                build, self.passes, self.moments, self.count, self.mean_offset, intercept=self.intercept
            )
        found: StreamedLoss = self.memo[key]
        return found

    def select(self, features: Indices) -> "LikelihoodSample":
        return replace(self, passes=self.passes.select(features), moments=self.moments.select(features), memo={})

    def lack_of_fit(self, arguments: list[Any], coef: Floats, intercept: Floats) -> tuple[Floats, float]:
        loss = self.loss(arguments)
        values = loss.evaluate(Problem(loss, (), len(coef)).solver_coef(coef, intercept))[0]
        return values * loss.units.objective, loss.user_null_loss


def make_sample(binding: Binding, rounds: Rounds, subset: Subset, summary: Summary) -> Sample:
    rows, offset, moments, errors = summary
    passes, family = SubsetPasses(rounds, subset, errors is not None), binding.spec.family
    if not family.is_squared:
        return LikelihoodSample(family, passes, moments, rows, offset / moments.weight, binding.intercept)
    marginals = moments.marginals
    loss = SquaredLoss(
        errors or moments, None, intercept=binding.intercept, null_loss=marginals.variances[-1] / 2, passes=passes
    )
    return SquaredSample(loss, marginals, float(moments.weight), rows)


def _on_rows(function: Callable[[Rows, Floats], Floats], of_errors: bool, part: Part) -> Floats:
    return function(as_errors(part.rows).written_out() if of_errors else part.rows, part.offset)


def _likelihood(family: Loss, arguments: list[Any], values: Floats, weights: Floats) -> Likelihood:
    return family.build(Response(values), weights, *arguments)

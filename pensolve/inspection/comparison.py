"""The same problem on every backend."""

from dataclasses import asdict, dataclass, replace
from time import perf_counter
from typing import TYPE_CHECKING

import numpy as np

from pensolve.errors import BackendError, SolveError, SpecError, warn
from pensolve.fitting.backends import NOT_AN_OPTIMIZATION, all_backends, choose_backends
from pensolve.fitting.fitted import Fitted
from pensolve.fitting.fitter import Fitter
from pensolve.fitting.sample import Sample
from pensolve.language.arithmetic import Values, values_at
from pensolve.language.spec import BackendName
from pensolve.text import aligned

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Entry:
    """One backend's outcome: its numbers, or the `reason` why it has none.

    `seconds` covers solving and certifying. On a path, `objective` is the last point's, and the two distances from
    the best backend (in objective, and in any coefficient) are the largest over all points.
    """

    backend: str
    seconds: float | None = None
    objective: float | None = None
    objective_distance: float | None = None
    coef_distance: float | None = None
    reason: str | None = None


class Comparison(tuple[Entry, ...]):
    """A table with a row for each backend."""

    def to_frame(self) -> "pl.DataFrame":
        import polars as pl

        return pl.DataFrame([asdict(entry) for entry in self])

    def __repr__(self) -> str:
        rows = [["backend", "seconds", "objective", "above the best", "coefficient distance"]]
        for entry in self:
            numbers = entry.seconds, entry.objective, entry.objective_distance, entry.coef_distance
            if entry.reason is None:
                rows.append([entry.backend, *map(format, numbers, (".3g", ".10g", ".1e", ".1e"))])
        return "\n".join(
            [*aligned(rows, "<>>>>"), *(f"{entry.backend} {entry.reason}" for entry in self if entry.reason)]
        )


def compare_backends(fitter: Fitter, sample: Sample, values: Values) -> Comparison:
    if method := fitter.binding.spec.method:
        raise SpecError(f"there is nothing to compare: {NOT_AN_OPTIMIZATION}", method.span)
    if fitter.binding.spec.relax:
        warn("compare solves the penalized problem alone, so its objectives are those without 'relax'.")
    first = values_at(values, 0)
    outcomes: dict[str, tuple[float, Fitted] | str] = {}
    failure = None
    for backend in all_backends(fitter.request):
        forced = replace(
            fitter, request=BackendName(backend.name, fitter.request.solver, getattr(backend, "given", None))
        )
        if reason := backend.declines(fitter.problem(sample, fitter.paths(values)[0])):
            outcomes[backend.name] = f"declines: {reason}"
            continue
        try:
            forced.fit(sample, first)  # so that importing and compiling are not timed
            started = perf_counter()
            fitted = forced.fit(sample, values)
            outcomes[backend.name] = perf_counter() - started, fitted
        except (SolveError, BackendError) as error:
            failure, outcomes[backend.name] = error, f"failed: {str(error).splitlines()[0]}"
    solved = [outcome[1] for outcome in outcomes.values() if not isinstance(outcome, str)]
    if not solved:
        choose_backends(BackendName(), fitter.problem(sample, fitter.paths(values)[0]))  # raises if all decline
        raise failure or SolveError("no backend solved this problem")
    best, lowest = min(solved, key=lambda fit: fit.objective.sum()), np.min([fit.objective for fit in solved], axis=0)

    def entry(name: str, outcome: tuple[float, Fitted] | str) -> Entry:
        if isinstance(outcome, str):
            return Entry(name, reason=outcome)
        seconds, fit = outcome
        distances = float(np.max(fit.objective - lowest)), float(np.abs(fit.coef - best.coef).max())
        return Entry(name, seconds, float(fit.objective[-1]), *distances)

    return Comparison(entry(name, outcome) for name, outcome in outcomes.items())

"""A backend's failures, in the user's terms."""

from collections.abc import Hashable, Sequence
from typing import cast

import numpy as np

from pensolve.errors import SolveError, excerpt, place
from pensolve.language.arithmetic import Values, values_at
from pensolve.language.names import spelled
from pensolve.text import listed
from pensolve_backends.arrays import Floats
from pensolve_backends.finish.exact import LARGEST_WORKING_SET
from pensolve_backends.pipeline import NotCertified
from pensolve_grammar.syntax import Span

MOST_CONFLICTS_SHOWN = 10


class NoFiniteSolution(SolveError):
    """The objective keeps falling as some coefficients grow."""


def infeasible(sources: list[Hashable], values: Values, point: int) -> SolveError:
    spans = sorted(cast(list[Span], sources), key=lambda span: span.start)
    shown = [f"{place(span)}\n{excerpt(span)}" for span in spans[:MOST_CONFLICTS_SHOWN]]
    if len(spans) > len(shown):
        shown.append(f"and {len(spans) - len(shown):,} more")
    subject = "these constraints conflict" if len(spans) > 1 else "this constraint cannot hold"
    return SolveError("\n".join([f"the problem is infeasible{where(values, point)}: {subject}", *shown]))


def not_certified(failure: NotCertified, values: Values, backends: list[str]) -> SolveError:
    worst, backends = max(failure.conditions, failure.excess), list(dict.fromkeys(backends))
    finding = f"missed the tolerance by a factor of {worst:.3g}" if np.isfinite(worst) else "was not usable"
    earlier = f", and {' and '.join(backends[:-1])} failed before it" * (len(backends) > 1)
    return SolveError(
        f"no solution could be certified{where(values, failure.point)}: the answer from {backends[-1]} {finding}"
        f"{earlier}.\n"
        "The usual causes are unpenalized features that are nearly collinear, and constraints that can only just be "
        "met. Drop such a feature, add a small ridge penalty, or loosen the constraint."
    )


def too_large() -> SolveError:
    return SolveError(
        f"this problem is too large: with a constraint between coefficients, a loss with a kink, multinomial or Cox, "
        f"at most {LARGEST_WORKING_SET:,} coefficients and rows can be in play at once.\n"
        "Use a stronger L1 penalty, or fewer features."
    )


def no_finite_solution(
    growth: Floats, names: Sequence[str], values: Values, point: int, *, is_convex: bool
) -> SolveError:
    """`growth` is how fast each feature's coefficient runs away."""
    order = np.argsort(-growth, kind="stable").tolist()
    culprits = listed([names[at] for at in order if growth[at] > growth[order[0]] / 10])
    if not culprits:
        return NoFiniteSolution(f"there is no finite solution{where(values, point)}: the intercept runs to infinity.")
    advice = "Put a penalty on them, or leave them out."
    if not is_convex:
        advice = "A penalty that levels off cannot hold them: make it stronger, or add a ridge."
    return NoFiniteSolution(
        f"there is no finite solution{where(values, point)}: the fit keeps improving as the coefficients of "
        f"{culprits} grow.\nThese features separate some outcomes perfectly. {advice}"
    )


def where(values: Values, point: int) -> str:
    settings = spelled(values_at(values, point))
    return f" at {settings}" if settings else ""

"""An entry in the vocabulary."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from pensolve.language.arguments import Argument
from pensolve_backends.terms import Term


@dataclass(frozen=True)
class Word:
    """One loss, penalty, prior, constraint, method or tuning rule.

    `formula` has a slot for each argument, by name or by position. `lower` takes a `Scope`, then the arguments with
    one value per path point. A word that `combines` treats features as models to average; one that is `ordered`
    reads their order, and does nothing with fewer than `fewest_features`. One that `is_defined` is a user's own, and
    one that `levels_off` is not convex.
    Elastic nets are priors, and with bounds they are the terms under which degrees of freedom are defined.
    `help` is its line in docs/reference.md.
    """

    name: str
    formula: str
    arguments: tuple[Argument, ...] = ()
    lower: Callable[..., list[Term]] = lambda scope: []
    combines: bool = False
    ordered: bool = False
    fewest_features: int = 1
    sums_to_one: bool = False
    is_elastic_net: bool = False
    is_bound: bool = False
    is_defined: bool = False
    reads_groups: bool = False
    levels_off: bool = False
    help: str = ""


Entry = TypeVar("Entry", bound=Word)


def by_name(*words: Entry) -> dict[str, Entry]:
    return {word.name: word for word in words}

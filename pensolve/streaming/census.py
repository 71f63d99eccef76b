"""The first pass: count the rows, and gather the levels, classes and groups that encoding and folds depend on."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pensolve.data.cells import complete_labels
from pensolve.data.dataset import LABEL_PARTS, make_encoding, observed_means, read_labels, read_numbers, read_weights
from pensolve.data.description import Description
from pensolve.data.domains import Classes, find_classes, holds_labels
from pensolve.data.encoding import Categorical
from pensolve.data.gaps import Observed
from pensolve.data.roles import Role, Roles
from pensolve.data.table import Labels
from pensolve.results.outcome import Outcome
from pensolve.streaming.levels import Levels
from pensolve.streaming.obstacles import require_few_features
from pensolve.streaming.opening import CannotStream
from pensolve.streaming.partitions import Block, Key, Partitions
from pensolve.streaming.plan import Plan, columns_of

# Of a response with more than two values, this many from each end show whether it holds proportions.
EXTREMES = 3


class Tally(NamedTuple):
    """What some blocks hold.

    `counts` has each block's rows by class, or under "" if there are none. `categoricals` is keyed as in `Encoding`,
    and `parts` as in `Roles`. `pairs` has each group with every given fold, or else class, that it holds. `text` has
    the undecided features that turned out to be text, and a block with any counts nothing else.
    """

    given: int
    counts: dict[Key, dict[str, int]] | None = None
    categoricals: dict[int, Levels] | None = None
    parts: dict[str, Levels] | None = None
    pairs: set[tuple[str, str]] | None = None
    observed: Observed | None = None
    gaps: int = 0
    text: set[int] | None = None


@dataclass(frozen=True)
class Census:
    plan: Plan
    description: Description
    classes: Classes | None
    counts: dict[Key, dict[str, int]]
    parts: dict[str, Levels]
    pairs: set[tuple[str, str]]
    has_gaps: bool


def take_census(plan: Plan, partitions: Partitions, *, tunes: bool) -> Census:
    """Groups, times and given folds are gathered only if the caller `tunes`."""
    require_few_features(len(plan.blank.features))
    labelled = [part for part in plan.blank.parts if (tunes and part in LABEL_PARTS)]
    labelled += ["y"] * holds_labels(plan.spec)
    few = columns_of(plan.blank, plan.categorical, [*labelled, "weights"])
    tally = partitions.total(
        partial(_tally, plan, labelled), "Counting", few if plan.spec.missing == "error" else plan.wanted
    )
    assert tally is not None
    if tally.text:
        plan = replace(plan, categorical=np.union1d(plan.categorical, list(tally.text)), undecided=plan.undecided[:0])
        return take_census(plan, partitions, tunes=tunes)

    spec, blank, counts, parts = plan.spec, plan.blank, tally.counts or {}, tally.parts or {}
    rows, classes, categoricals = sum(sum(block.values()) for block in counts.values()), None, {}
    if "y" in parts:
        classes = find_classes(spec, blank.parts["y"], parts["y"].in_order(), rows, as_text=plan.response_is_text)
    for at, levels in (tally.categoricals or {}).items():
        if blank.features[at] in plan.doubtful and 2 * len(levels.weights) > rows:
            raise CannotStream(f"most values of the column {blank.table.names[blank.features[at]]!r} are unique text")
        totals = levels.totals()
        categoricals[at] = Categorical(levels.in_order(), totals / totals.sum(), not levels.unordered)
    numeric = np.setdiff1d(blank.features, plan.categorical)
    means = observed_means(tally.observed, blank.table, numeric) if tally.observed else None
    encoding = make_encoding(spec, blank, categoricals, means)
    require_few_features(len(encoding.feature_names))
    outcome = Outcome(
        spec.family.name, spec.family.link, classes.values if classes else None, classes.positive if classes else 1
    )
    description = Description(encoding, outcome, blank.names, rows, tally.given)
    return Census(plan, description, classes, counts, parts, tally.pairs or set(), tally.gaps > 0)


def _tally(plan: Plan, labelled: list[str], block: Block) -> Tally:
    given = len(block.table.rows)
    if (roles := plan.roles(block)) is None:
        return Tally(given)
    if text := roles.table.text_columns(plan.undecided):
        return Tally(given, text=set(text))
    weights, counts = read_weights(roles), {"": len(roles.table.rows)}
    labels = {part: complete_labels(roles.parts[part]) for part in labelled}
    if response := labels.get("y"):
        if len(response.levels) <= 2:
            counts = dict(zip(response.levels, np.bincount(response.codes).tolist(), strict=True))
        else:
            extremes = tuple(dict.fromkeys(response.levels[:EXTREMES] + response.levels[-EXTREMES:]))
            labels["y"] = Labels(np.zeros(len(weights), np.int64), extremes, response.ordered)
    parts = {part: Levels.of(found, weights, _declared(roles.parts[part])) for part, found in labels.items()}
    tally = Tally(given, {block.key: counts}, _categoricals(plan, roles), parts, _pairs(labels))
    if plan.spec.missing != "mean":
        return tally
    _, matrix, gaps = read_numbers(plan.spec, roles, plan.categorical)
    return tally._replace(observed=Observed.of(matrix, gaps, weights), gaps=len(gaps[0]))


def _categoricals(plan: Plan, roles: Roles) -> dict[int, Levels]:
    table, weights, found = roles.table, read_weights(roles), {}
    stated = {table.lookup.require(name, None).start for name in plan.spec.levels}
    for at, labels in read_labels(plan.spec, roles, plan.categorical).items():
        require_few_features(len(labels.levels))
        column = int(roles.features[at])
        found[at] = Levels.of(labels, weights, labels.levels if column in stated else table.declared_levels(column))
    return found


def _declared(role: Role) -> list[str]:
    return role.table.declared_levels(role.column)


def _pairs(labels: dict[str, Labels]) -> set[tuple[str, str]] | None:
    groups, others = labels.get("by"), labels.get("folds") or labels.get("y")
    if not (groups and others):
        return None
    both = np.divmod(np.unique(groups.codes * len(others.levels) + others.codes), len(others.levels))
    return {(groups.levels[group], others.levels[other]) for group, other in zip(*both, strict=True)}

"""The features of a log score: each candidate's density or probability of the outcome that was observed."""

from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from pensolve.data.cells import refuse_unusable
from pensolve.data.encoding import Candidates
from pensolve.data.response import Response
from pensolve.data.table import Table
from pensolve.errors import DataError, SpecError
from pensolve.language.columns import Names, Selector
from pensolve.language.spec import Spec
from pensolve.text import counted
from pensolve_backends.arrays import Floats, Indices, Matrix

# Class probabilities that were rounded for printing still sum to 1 within this much each.
ROUNDING = 0.01
# A probability that was computed may exceed 1 by this much.
OVERSHOOT = 1e-6
# A mixture this small a share of the best candidate may have underflowed.
VANISHING = 1e-290


def find_candidates(spec: Spec, columns: list[str], response: Response) -> Candidates:
    """A group with one column for each class is a candidate, and so is each column left over."""
    classes, selector = len(response.classes or ()), Selector(Names(columns, "feature"), spec.groups)
    members: dict[str, list[int]] = {}
    taken: set[int] = set()
    for name, group in spec.groups.items() if classes else ():
        try:
            chosen = selector.select(group.value).tolist()
        except SpecError:
            if classes > 2 and not members:
                raise
            continue  # it may be a group of candidates, which is checked where it is used
        if len(chosen) == classes and not taken.intersection(chosen):
            members[name] = chosen
            taken.update(chosen)
    alone = {name: [column] for column, name in enumerate(columns) if column not in taken}
    if alone and classes > 2:
        advice = f"Write 'group name = …' for each candidate, with its {classes} columns in the classes' sorted order."
        raise DataError(f"it is in no group of {counted(classes, 'column')}", advice, column=next(iter(alone)))
    ordered = sorted((members | alone).items(), key=lambda candidate: min(candidate[1]))
    return Candidates(dict(ordered), spec.loss.option("log"))


def log_densities(
    candidates: Candidates, table: Table, columns: Indices, numbers: Matrix, classes: int, *, allow_missing: bool
) -> Floats:
    """Return checked logs, rows × candidates × classes (or × 1 for densities). A missing cell stays NaN."""
    values = numbers if isinstance(numbers, np.ndarray) else numbers.toarray()
    refuse_unusable(
        table, columns, np.where(np.isneginf(values) & candidates.log, 0, values), allow_missing=allow_missing
    )
    low, high = (-np.inf, 0) if candidates.log else (0, 1)
    if (wrong := np.argwhere((values < low) | (values > (high + OVERSHOOT if classes else np.inf)))).size:
        row, at = wrong[0]
        noun = f"{'log ' * candidates.log}{'probability' if classes else 'density'}"
        advice = "If the columns hold logs, write log_score(log=yes)." * bool(values[row, at] < 0)
        raise table.fault(f"{values[row, at]:g} cannot be a {noun}", advice, columns[at], row, values[row, at])
    with np.errstate(divide="ignore"):
        logs = values if candidates.log else np.log(values)
        if not classes:
            return logs[:, :, None]
        logs = np.minimum(logs, 0)
        for name, own in ((name, own) for name, own in candidates.members.items() if len(own) > 1):
            totals = np.exp(logs[:, own]).sum(axis=1)
            if (off := np.abs(totals - 1) > ROUNDING * classes).any():
                row = np.argmax(off)
                advice = "A group with one column for each class is read as one candidate's class probabilities."
                raise table.fault(f"the group {name!r} sums to {totals[row]:g}, not 1", advice, columns[own[0]], row)
        parts = [
            logs[:, own] if len(own) > 1 else np.column_stack([np.log(-np.expm1(logs[:, own])), logs[:, own]])
            for own in candidates.members.values()
        ]
    return np.stack(parts, axis=1)


def observed_densities(logs: Floats, table: Table, response: Response) -> tuple[Floats, Response]:
    """Return the densities of the outcomes as shares of each row's largest, and a response that holds its log."""
    observed = logs[:, :, 0] if response.codes is None else logs[np.arange(len(logs)), :, response.codes]
    largest = observed.max(axis=1)
    if np.isneginf(largest).any():
        row = np.argmin(largest)
        advice = "Every mixture would score −∞. If the densities have underflowed, pass their logs with log=yes."
        raise DataError(
            "no candidate gives the outcome any chance", advice, file=table.file, row=int(table.rows[row]) + 1
        )
    return np.exp(observed - largest[:, None]), replace(response, values=largest)


def mixture(logs: Floats, weights: Floats) -> Floats:
    """Mix log densities under each row of weights, giving logs of points × rows × classes."""
    largest = np.nan_to_num(logs.max(axis=1), nan=np.nan, neginf=0)
    mixed = np.tensordot(weights, np.exp(logs - largest[:, None]), axes=(1, 1))
    with np.errstate(divide="ignore"):
        mixed_logs: Floats = np.log(mixed) + largest
        for point in np.flatnonzero(np.any(mixed < VANISHING, axis=(1, 2))):  # the best candidate has no weight
            mixed_logs[point] = logsumexp(logs + np.log(weights[point, :, None]), axis=1)
    return mixed_logs

"""Time one tool on one problem, each of its settings in a fresh process."""

import math
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from exchange import CutOff, ToolFailed, started
from objective import objectives
from optimality import worst_violation
from tools import Setting

# The best of a few millisecond-long runs is mostly noise.
LEAST_SECONDS = 0.3
# A first run is allowed this many times the best setting's time, and a little for noise, before it is dropped.
HOPELESS_FACTOR, HOPELESS_MARGIN = 1.5, 0.3
# pensolve's promise, and how far above it a peer still counts as about as accurate.
ACCURACY, ACCURACY_SLACK = 1e-4, 2
TIGHTEST_TOLERANCE = 1e-22


@dataclass(frozen=True)
class Rules:
    peers: Path
    repeats: int
    budget: float
    limit: float
    warm_up: float
    match_accuracy: bool = False
    variables: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Outcome:
    """`status` is timed, cut off, failed or skipped. When cut off, `seconds` is a lower bound."""

    status: str
    reason: str = ""
    setting: Setting | None = None
    seconds: float | None = None
    times: tuple = ()
    warm_up_seconds: float | None = None
    memory: int | None = None
    violation: float | None = None
    objectives: dict = field(default_factory=dict)
    solved: int = 0
    version: str = ""
    messages: str = ""


def patience(limit, outcomes, factor=HOPELESS_FACTOR):
    """The seconds after which a fit has no hope of beating these."""
    return min([limit, *(factor * rival.seconds + HOPELESS_MARGIN for rival in outcomes if rival.status == "timed")])


def time_tool(tool, problem, folder, rules):
    """The fastest setting's Outcome, or else the first setting's."""
    if not tool.command(rules.peers)[0].exists():
        return Outcome("skipped", "not installed")
    problem, outcomes = replace(problem, **tool.changes), []
    for setting in tool.settings(problem):
        # The search for a tolerance goes on from where it stood for the last setting.
        setting = replace(setting, tolerance=outcomes[-1].setting.tolerance if outcomes else 0)
        outcomes.append(
            time_setting(tool, problem, folder, setting, replace(rules, limit=patience(rules.limit, outcomes)))
        )
    timed = [outcome for outcome in outcomes if outcome.status == "timed"]
    return min(
        timed,
        key=lambda outcome: (not is_accurate(tool, outcome.violation, rules), outcome.seconds),
        default=outcomes[0],
    )


def time_setting(tool, problem, folder, setting, rules):
    try:
        with started(tool.command(rules.peers), problem, folder, setting, rules.variables) as worker:
            warm_up = worker.fit if tool.compiles else worker.rehearse
            warm_up_seconds = warm_up(rules.limit + rules.warm_up)
            while True:
                seconds, memory = worker.weighed_fit(rules.limit, setting.tolerance)
                fit, solved = worker.answer(problem)
                violation = worst_violation(problem, *fit)
                if is_accurate(tool, violation, rules) or setting.tolerance == TIGHTEST_TOLERANCE:
                    break
                setting = tightened(tool, setting, violation)
            times = [seconds]
            # A repeat that is cut off takes nothing from the runs that ended.
            with suppress(CutOff):
                while sum(times) < LEAST_SECONDS or (len(times) < rules.repeats and sum(times) < rules.budget):
                    times.append(worker.fit(rules.limit, setting.tolerance))
            return Outcome(
                "timed",
                setting=setting,
                seconds=min(times),
                times=times,
                warm_up_seconds=warm_up_seconds,
                # Two tasks work in further processes, and a search for a tolerance leaves memory to reuse.
                memory=None if problem.task in ("cv", "command") or rules.match_accuracy else memory,
                violation=violation,
                objectives={f"{at:.5g}": value for at, value in zip(fit[0], objectives(problem, *fit), strict=True)},
                solved=solved,
                version=worker.version,
                messages=worker.messages(),
            )
    except CutOff:
        return Outcome("cut off", setting=setting, seconds=rules.limit)
    except ToolFailed as error:
        missing = str(error).startswith(("ImportError", "ModuleNotFoundError"))
        return Outcome("skipped" if missing else "failed", str(error), setting)


def is_accurate(tool, violation, rules):
    return not (rules.match_accuracy and tool.tolerance) or violation <= ACCURACY * ACCURACY_SLACK


def tightened(tool, setting, violation):
    """Go down by the whole decades that the miss calls for. Rounding down keeps a peer from being asked too much."""
    miss = violation / (ACCURACY * ACCURACY_SLACK) if math.isfinite(violation) else 1
    decades = min(max(math.floor(tool.tolerance_power * math.log10(miss)), 1), 6)
    return replace(setting, tolerance=max((setting.tolerance or tool.tolerance) / 10**decades, TIGHTEST_TOLERANCE))

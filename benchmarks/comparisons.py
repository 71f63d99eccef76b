"""Rows that time pensolve beside its peers, and their targets."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import report
from exchange import saved
from faults import faults_of
from scenarios import BERHU, BY_HAND, GROUP_LASSO, MCP, SCENARIOS, varied
from timing import patience, time_tool
from tools import OURS, TOOLS, favours_gram
from workloads import WORKLOADS

FASTEST = "the fastest peer"
# A peer is cut off at this many times the fastest peer's time so far.
PATIENCE = {"cv": 1.1}
USUAL_PATIENCE = 3
REHEARSAL_SCALE, REHEARSAL_STEP = 0.02, 10


@dataclass(frozen=True)
class Comparison:
    make: Callable
    peers: list
    # The least ratio of a peer's time to ours, or None, by the peer's name or under FASTEST.
    targets: dict

    @property
    def tools(self):
        return [OURS, *self.peers]

    def measure(self, seed, scale, rules, only):
        problem = self.make(seed, scale)
        # The sooner the winner runs, the sooner the others are cut off.
        peers = sorted(self.peers, key=lambda name: name != "scikit-learn") if favours_gram(problem) else self.peers
        outcomes = {}
        with saved(problem, self.rehearsal(seed, scale)) as folder:
            for name in filter(lambda name: not only or name in only, [OURS, *peers]):
                rivals = [outcomes[peer] for peer in outcomes if peer != OURS and FASTEST in self.targets]
                limit = patience(rules.limit, rivals, PATIENCE.get(problem.task, USUAL_PATIENCE))
                outcomes[name] = time_tool(TOOLS[name], problem, folder, replace(rules, limit=limit))
        return {
            "shape": problem.X.shape,
            "lambdas": len(problem.lambdas),
            "outcomes": outcomes,
            "objective_gaps": objective_gaps(outcomes),
            "ratios": list(self.ratios(outcomes)),
            "faults": list(faults_of(problem, outcomes)),
        }

    def rehearsal(self, seed, scale):
        """The same problem, so small that a peer's discarded first fit costs little more than loading its code."""
        problem = self.make(seed, min(scale, REHEARSAL_SCALE))
        return replace(problem, lambdas=problem.lambdas[::REHEARSAL_STEP])

    def ratios(self, outcomes):
        if OURS not in outcomes or outcomes[OURS].status != "timed":
            return
        times = {name: outcome.seconds for name, outcome in outcomes.items() if name != OURS and outcome.seconds}
        for name, target in self.targets.items():
            peer = min(times, key=times.get, default=None) if name == FASTEST else name
            if peer in times:
                ratio, at_least = times[peer] / outcomes[OURS].seconds, outcomes[peer].status == "cut off"
                yield {"peer": peer, "ratio": ratio, "at_least": at_least, "target": target}

    lines = staticmethod(report.comparison_lines)
    titles = report.COMPARISON_TITLES


def objective_gaps(outcomes):
    """For each peer on the same problem, its objective over ours less 1, at the λ where they differ most."""
    ours = outcomes[OURS].objectives if OURS in outcomes else {}
    gaps = {
        name: [value / ours[at] - 1 for at, value in outcome.objectives.items() if at in ours]
        for name, outcome in outcomes.items()
        if name != OURS and not TOOLS[name].changes
    }
    return {name: max(values, key=abs) for name, values in gaps.items() if values}


def usual_peers(workload):
    return ["adelie", "glmnet", "scikit-learn"] if workload.family == "gaussian" else ["adelie", "glmnet"]


def of_both_sizes(scenarios, target):
    return {
        f"{name}-{size}": Comparison(make, peers, {FASTEST: target})
        for name, (peers, makers) in scenarios.items()
        for size, make in makers.items()
    }


GLMS = {name: workload for name, workload in WORKLOADS.items() if workload.family != "stack"}
PATH_TARGETS = dict.fromkeys(GLMS, 2) | {"small": 1, "medium": None, "tall": 1, "sparse": 1.5}
CV_TARGETS = dict.fromkeys(GLMS, 3) | {"small": 10, "medium": None, "tall": 10}

PATHS = {
    **{name: Comparison(glm.draw, usual_peers(glm), {FASTEST: PATH_TARGETS[name]}) for name, glm in GLMS.items()},
    "stack-small": Comparison(WORKLOADS["stack-small"].draw, ["CVXPY", "DAQP"], {"CVXPY": 100, "DAQP": None}),
    "stack-large": Comparison(WORKLOADS["stack-large"].draw, ["CVXPY", "DAQP"], {"CVXPY": None, "DAQP": 3}),
}
# adelie's cv_grpnet takes neither given folds nor a given λ grid.
CV = {
    name: Comparison(
        varied(glm, task="cv"), [peer for peer in usual_peers(glm) if peer != "adelie"], {FASTEST: CV_TARGETS[name]}
    )
    for name, glm in GLMS.items()
}
AT_OUR_ACCURACY = {name: replace(PATHS[name], targets={FASTEST: None}) for name in GLMS}
BERHU_TARGETS = {"CVXPY": 100, "tuned CVXPY": None, "our lasso": 1 / 3}
PENALTIES = {
    "berhu": Comparison(BERHU, list(BERHU_TARGETS), BERHU_TARGETS),
    **{f"group-{name}": Comparison(make, ["adelie"], {FASTEST: 1}) for name, make in GROUP_LASSO.items()},
    **{f"mcp-{name}": Comparison(make, ["skglm"], {FASTEST: 1}) for name, make in MCP.items()},
}
WIDEN = of_both_sizes(SCENARIOS, 1)
BACKENDS = of_both_sizes(BY_HAND, 1 / 1.5)

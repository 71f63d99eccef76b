"""Hold pensolve's answers to its promise. A missed speed target is no fault."""

from objective import null_loss
from report import percent, time_cell
from timing import ACCURACY
from tools import OURS, TOOLS

# The promise for the objective's excess, as a share of the null loss.
EXCESS = 1e-7
# Without convexity, a lower objective refutes nothing.
NOT_CONVEX = "mcp", "sparse_pls"


def faults_of(problem, outcomes):
    """Yield what is wrong with pensolve's outcomes, which are among these, by the tool's name."""
    for name, outcome in outcomes.items():
        if TOOLS[name].package != OURS:
            continue
        if outcome.status != "timed":
            yield f"{name} gave no answer ({time_cell(outcome)})"
        elif outcome.solved < len(problem.lambdas):
            yield f"{name} solved only {outcome.solved} λs"
        elif outcome.violation is not None and not outcome.violation <= ACCURACY:
            yield f"{name} is off by {percent(outcome.violation)}"
    # A peer may lower the objective by slightly breaking an equation.
    if OURS in outcomes and not (problem.penalty in NOT_CONVEX or problem.zero_sum or problem.family == "stack"):
        yield from lower_objectives(outcomes, EXCESS * null_loss(problem))


def lower_objectives(outcomes, allowed):
    ours = outcomes[OURS].objectives
    for name, outcome in outcomes.items():
        beaten = [at for at, value in outcome.objectives.items() if at in ours and ours[at] - value > allowed]
        if beaten and not TOOLS[name].changes:
            yield f"{name} reaches a lower objective than {OURS} at λ = {beaten[0]}"

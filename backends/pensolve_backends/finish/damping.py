"""Damping keeps a Newton step finite where the loss is flat. It is a share of the null model's curvature."""

LEAST_DAMPING, FIRST_DAMPING = 1e-12, 1e-4


def next_damping(damping: float, least: float = LEAST_DAMPING, *, was_cut: bool) -> float:
    """It rises when a step has to be cut, and falls otherwise."""
    return max(damping * 10, FIRST_DAMPING) if was_cut else max(damping / 10, least)

"""Combine forecasts, choosing how far to shrink toward equal weights on a rolling origin.

Unconstrained weights overfit a short history, and equal weights ignore that some forecasters repeat one another.
The data are simulated: 60 past quarters and 20 forecasters, of whom all but the first five share a mistaken model.
"""

import numpy as np

import pensolve

PAST, FUTURE, FORECASTERS = 60, 400, 20
rng = np.random.default_rng(0)
quarters = np.arange(PAST + FUTURE)
foreseeable = 2 + np.sin(quarters / 4) + rng.normal(0, 0.5, len(quarters))
growth = foreseeable + rng.normal(0, 0.5, len(quarters))
forecasts = foreseeable[:, None] + rng.normal(0, 0.5, (len(quarters), FORECASTERS))
forecasts[:, 5:] += rng.normal(0, 0.6, (len(quarters), 1))
table = {"quarter": quarters, "growth": growth} | {f"f{j + 1}": column for j, column in enumerate(forecasts.T)}
past = {name: column[:PAST] for name, column in table.items()}
future = {name: column[PAST:] for name, column in table.items()}

# Each origin is scored only on the quarters after it, as the combination will be in use.
model = pensolve.fit(
    """
    response:   growth
    penalty:    uniform_shrink(λ)
    constraint: simplex
    tune:       rolling(5, time=quarter)
    """,
    past,
)
print(model.summary())

unconstrained = pensolve.fit("response: growth; features: all except quarter", past)
combinations = {
    "shrunk simplex": model.predict(future),
    "equal weights": forecasts[PAST:].mean(axis=1),
    "unconstrained": unconstrained.predict(future),
}
errors = {name: np.mean((future["growth"] - forecast) ** 2) for name, forecast in combinations.items()}
print(f"\nMean squared error over the next {FUTURE} quarters")
for name, error in errors.items():
    print(f"  {name:<16}{error:.3f}")

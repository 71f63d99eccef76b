"""The lasso picks one of a correlated group, by chance, while the elastic net keeps the group together.

`stability` shows it: over resamples the lasso keeps about one sensor at a time, and can do without any given one.
The data are simulated: four sensors measure the same signal, and six other features are noise.
"""

import numpy as np

import pensolve

ROWS, SENSORS, OTHERS = 100, 4, 6
rng = np.random.default_rng(0)
signal = rng.normal(size=ROWS)
table = {f"sensor_{j + 1}": signal + rng.normal(0, 0.02, ROWS) for j in range(SENSORS)}
table |= {f"other_{j + 1}": rng.normal(size=ROWS) for j in range(OTHERS)}
table["y"] = 2 * signal + rng.normal(size=ROWS)

# Both have the same L1 strength, 0.3, so the ridge term makes all the difference.
lasso = pensolve.stability("penalty: lasso(0.3)", table, resamples=100)
elastic_net = pensolve.stability("penalty: elastic_net(0.6, 0.5)", table, resamples=100)

print(f"{'':<10}{'lasso':^32}{'elastic net':^32}".rstrip())
print(f"{'':<10}" + f"{'estimate':>9}{'range':>13}{'selected':>10}" * 2)
for at, name in enumerate(lasso.model.feature_names):
    cells = (
        f"{study.model.coef[at]:>9.2f}{study.lower[at]:>7.2f}{study.upper[at]:>6.2f}{study.selection_rate[at]:>10.0%}"
        for study in (lasso, elastic_net)
    )
    print(f"{name:<10}{''.join(cells)}")

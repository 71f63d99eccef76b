"""Estimate a policy's effect on one region from a weighted average of regions without the policy.

The weights are fitted on the months before the policy. After it, the average shows what would have happened.
The data are simulated, so the true effect is known.
"""

import numpy as np

import pensolve

BEFORE, AFTER, REGIONS, TRUE_EFFECT = 60, 24, 15, -3.0
rng = np.random.default_rng(0)
months = np.arange(BEFORE + AFTER)
trends = np.column_stack([months / 10, 3 * np.sin(months / 6), rng.normal(0, 1, (len(months), 3)).cumsum(axis=0)])
exposures = rng.uniform(0, 2, (trends.shape[1], REGIONS))
exposures[0, :3] += 2  # the treated region is like the first three, which grow faster than the rest
untreated = 50 + trends @ exposures
donors = untreated + rng.normal(0, 0.3, untreated.shape)
treated = untreated[:, :3] @ [0.5, 0.3, 0.2] + rng.normal(0, 0.3, len(months)) + TRUE_EFFECT * (months >= BEFORE)
before = {f"region_{j + 1}": column[:BEFORE] for j, column in enumerate(donors.T)}
after = {f"region_{j + 1}": column[BEFORE:] for j, column in enumerate(donors.T)}

model = pensolve.fit("penalty: ridge(λ); constraint: simplex; tune: rolling(4)", before, treated[:BEFORE])
print(model.summary())

effect = np.mean(treated[BEFORE:] - model.predict(after))
gap_to_average = treated - donors.mean(axis=1)
difference_in_differences = gap_to_average[BEFORE:].mean() - gap_to_average[:BEFORE].mean()
print("\nThe policy's effect")
print(f"  true                       {TRUE_EFFECT:6.2f}")
print(f"  synthetic control          {effect:6.2f}")
print(f"  difference in differences  {difference_in_differences:6.2f}  (assumes parallel trends, which fail here)")

"""Classify with far more genes than patients, leaving the clinical covariates unpenalized.

A lasso on everything makes age and smoking compete with 2,000 genes, and shrinks or drops effects known to matter.
The data are simulated: the first three genes affect the outcome.
"""

import numpy as np

import pensolve

PATIENTS, GENES = 200, 2000
TRUE_EFFECTS = {"age": 0.05, "smoker": 1.0, "gene_1": 1.5, "gene_2": -1.5, "gene_3": 1.5}
rng = np.random.default_rng(0)
patients = {"age": rng.normal(60, 10, PATIENTS), "smoker": rng.binomial(1, 0.4, PATIENTS)}
patients |= {f"gene_{j + 1}": rng.normal(size=PATIENTS) for j in range(GENES)}
log_odds = sum(effect * patients[name] for name, effect in TRUE_EFFECTS.items()) - 3.4
patients["outcome"] = np.where(rng.logistic(size=PATIENTS) < log_odds, "relapse", "remission")

COMMON = "response: outcome; loss: logistic(positive=relapse); tune: cv(5, rule=1se)"
model = pensolve.fit(f"{COMMON}; penalty: lasso(λ) on all except age, smoker", patients)
all_penalized = pensolve.fit(f"{COMMON}; penalty: lasso(λ)", patients)
print(model.summary())

print(f"\n{'':<8}{'true':>8}{'covariates free':>17}{'all penalized':>15}")
for name, effect in TRUE_EFFECTS.items():
    at = model.feature_names.index(name)
    print(f"{name:<8}{effect:>8.3f}{model.coef[at]:>17.3f}{all_penalized.coef[at]:>15.3f}")

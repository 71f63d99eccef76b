"""Fit claim rates per year of exposure, with age bands that may only get cheaper.

Left free, the rates of thin bands go up and down by chance. `decreasing` pools the bands that are out of order.
The data are simulated.
"""

import numpy as np

import pensolve

POLICIES = 3000
TRUE_RATES = {"<25": 0.30, "25-34": 0.19, "35-44": 0.14, "45-54": 0.13, "55-64": 0.12, "65+": 0.115}
rng = np.random.default_rng(0)
band = rng.choice(list(TRUE_RATES), POLICIES)
urban = rng.binomial(1, 0.5, POLICIES)
exposure = rng.uniform(0.1, 1, POLICIES)
claims = rng.poisson(exposure * np.array([TRUE_RATES[name] for name in band]) * 1.4**urban)
policies = {"band": band, "urban": urban, "exposure": exposure, "claims": claims}

# As text, "<25" would sort last, so `levels` gives the order that `decreasing` follows.
SPEC = """
response: claims
offset:   log(exposure)
loss:     poisson
levels band = "<25", "25-34", "35-44", "45-54", "55-64", "65+"
"""
free = pensolve.fit(SPEC, policies)
# The intercept can stand in for a shift of all the bands, so one band is fixed as the reference.
model = pensolve.fit(SPEC + "constraint: decreasing on band", policies)
print(model.summary())

one_rural_year = {"band": list(TRUE_RATES), "urban": [0] * len(TRUE_RATES), "exposure": [1.0] * len(TRUE_RATES)}
free_rates, rates = free.predict(one_rural_year), model.predict(one_rural_year)
print(f"\nClaims per year on a rural policy\n{'band':<8}{'true':>7}{'free':>7}{'decreasing':>12}")
for (name, true_rate), free_rate, rate in zip(TRUE_RATES.items(), free_rates, rates, strict=True):
    print(f"{name:<8}{true_rate:>7.3f}{free_rate:>7.3f}{rate:>12.3f}")

"""Calibrate a concentration from spectra, and find the wavelengths that carry it, with sparse PLS.

Plain PLS uses every wavelength, noise and all. Sparse PLS keeps those near the analyte's peaks.
The data are simulated: an analyte with two peaks, and two other compounds, one of which overlaps it.
"""

import numpy as np

import pensolve

CALIBRATION, NEW = 60, 500
rng = np.random.default_rng(0)
wavelengths = np.arange(1100, 2500, 4)


def peak(centre, width):
    return np.exp(-(((wavelengths - centre) / width) ** 2) / 2)


pure_spectra = np.array([peak(1450, 15) + 0.7 * peak(1940, 20), 0.5 * peak(1480, 25), 0.5 * peak(2250, 40)])
concentrations = rng.uniform(0, 1, (CALIBRATION + NEW, len(pure_spectra)))
spectra = concentrations @ pure_spectra + rng.normal(0, 0.1, (len(concentrations), len(wavelengths)))
analyte = concentrations[:, 0]

models = {
    "PLS": pensolve.fit("method: pls(k)", spectra[:CALIBRATION], analyte[:CALIBRATION]),
    "sparse PLS": pensolve.fit("method: sparse_pls(k, η)", spectra[:CALIBRATION], analyte[:CALIBRATION]),
}
errors = {
    name: np.sqrt(np.mean((analyte[CALIBRATION:] - model.predict(spectra[CALIBRATION:])) ** 2))
    for name, model in models.items()
}
print(f"{'':<12}{'components':>11}{'wavelengths':>13}{'RMSE on new samples':>21}")
for name, model in models.items():
    print(f"{name:<12}{model.params['k']:>11.0f}{np.count_nonzero(model.coef):>13}{errors[name]:>21.4f}")

kept = wavelengths[models["sparse PLS"].coef != 0]
print("\nThe analyte's peaks are at 1450 and 1940 nm. Sparse PLS keeps these wavelengths:")
print(kept)

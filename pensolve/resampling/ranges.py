"""The spread of coefficients over resamples, which lie along the first axis. NaN is a resample with no say."""

import numpy as np

from pensolve_backends.arrays import Floats

PERCENTILES = 5, 95
RANGE = "{}%–{}%".format(*PERCENTILES)


def percentile_range(draws: Floats) -> Floats:
    """Return the lower and the upper ends."""
    ends, missing = np.zeros((2, *draws.shape[1:])), np.isnan(draws)
    complete, unknown = ~missing.any(axis=0), missing.all(axis=0)
    # Most of a wide model is always 0, and NumPy skips NaNs one coefficient at a time.
    for chosen, percentile in (complete & draws.any(axis=0), np.percentile), (~complete & ~unknown, np.nanpercentile):
        if chosen.any():
            ends[:, chosen] = percentile(draws[:, chosen], PERCENTILES, axis=0)
    ends[:, unknown] = np.nan
    return ends


def nonzero_share(draws: Floats) -> Floats:
    with np.errstate(invalid="ignore"):
        return np.asarray(np.sum(np.abs(draws) > 0, axis=0) / np.sum(~np.isnan(draws), axis=0))

"""An awkward table, and ways to cut it into files and blocks."""

from itertools import pairwise

import numpy as np
import polars as pl
from builders import close

import pensolve

# Parts 1 and 4 are empty, and part 3 has one row.
CUTS = (0, 130, 130, 420, 421, 421, 600)


def claims(n=600):
    """Weights with zeros, a column with mean 10⁹, a level that only the last part has, and four responses."""
    rng = np.random.default_rng(5)
    a, b, far = rng.normal(size=(3, n)) + 0.5 * rng.normal(size=n)
    region = rng.choice(["east", "north", "west"], n).astype("U6")
    region[-40::2] = "island"
    eta = 0.8 * a - 0.5 * far + 0.6 * (region == "north") - 0.7 * (region == "island")
    exposure = rng.uniform(0.5, 2, n)
    return pl.DataFrame(
        {
            "a": a,
            "b": 100 * b,
            "far": 1e9 + far,
            "region": region,
            "w": rng.uniform(0.2, 3, n) * (rng.random(n) > 0.05),
            "exposure": exposure,
            "home": [f"h{number}" for number in rng.integers(90, size=n)],
            "month": np.sort(rng.integers(24, size=n))[::-1],
            "third": rng.integers(3, size=n),
            "amount": 3 + eta + rng.normal(size=n),
            "lapsed": np.where(eta + rng.logistic(size=n) > 1, "yes", "no"),
            "claims": rng.poisson(exposure * np.exp(eta / 2)),
            "cost": rng.gamma(2, np.exp(eta / 2)),
        }
    )


def cut(table, cuts=CUTS):
    return [table[start:stop] for start, stop in pairwise(cuts)]


def write_parts(table, folder, kind="parquet", cuts=CUTS):
    """The names count in fives, so that their order is not that of the alphabet."""
    folder.mkdir(exist_ok=True)
    for number, part in enumerate(cut(table, cuts)):
        getattr(part, f"write_{kind}")(folder / f"part.{5 * number}.{kind}")
    return folder


def spec_for(response, *lines):
    return "; ".join([f"response: {response}", "features: a, b, far, region", "weights: w", *lines])


def assert_same_model(streamed, loaded, tolerance=1e-7):
    """Coefficients are compared standardized, since the columns' scales differ."""
    assert streamed.feature_names == loaded.feature_names
    assert streamed.outcome == loaded.outcome
    assert (streamed.training.rows, streamed.training.rows_left_out, streamed.training.notes) == (
        loaded.training.rows,
        loaded.training.rows_left_out,
        loaded.training.notes,
    )
    close(streamed.coef_std, loaded.coef_std, tolerance)
    close(streamed.intercept, loaded.intercept, tolerance)
    close(streamed.objective, loaded.objective, tolerance)
    close(streamed.training.null_loss, loaded.training.null_loss, tolerance)
    for at, categorical in loaded.encoding.categoricals.items():
        close(streamed.encoding.categoricals[at].shares, categorical.shares)
        assert streamed.encoding.categoricals[at].ordered == categorical.ordered
    if loaded.cv:
        assert streamed.cv.folds is None and streamed.cv.predictions is None
        close(streamed.cv.lambdas, loaded.cv.lambdas, tolerance)
        close(streamed.cv.scores, loaded.cv.scores, 10 * tolerance)


def agree(spec, data, table, tolerance=1e-7, **options):
    """Fit the data streamed and the table in memory, assert that the models agree, and return them."""
    streamed, loaded = pensolve.fit(spec, pensolve.scan(data), **options), pensolve.fit(spec, table, **options)
    assert_same_model(streamed, loaded, tolerance)
    return streamed, loaded

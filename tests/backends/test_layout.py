import numpy as np
import pytest

import pensolve
from pensolve_backends.coordinate import Description
from pensolve_backends.layout import lay_out
from pensolve_backends.table import Table
from pensolve_backends.terms import Separable

POINTS, SIZE = 5, 12


def random_term(rng):
    low, high = np.sort(rng.choice([-np.inf, -1, 0, 0, 0.5, 2], (2, POINTS)), axis=0)
    strengths = rng.choice([0, 0.1, 1, 30], POINTS) if rng.random() < 0.5 else rng.random(POINTS)
    slopes = np.sort(rng.normal(size=(POINTS, 2)) + [-1, 1], axis=1)  # noqa: RUF005
    tables = [
        Table.elastic(strengths, rng.random(POINTS)),
        Table.elastic(0 * strengths, strengths),
        Table.interval(low, np.where(high == -np.inf, 0, high)),
        Table(np.zeros((POINTS, 1)), 0 * slopes + rng.choice([0, 0, 1]), slopes, 0 * slopes),
    ]
    columns = rng.choice(SIZE, 6, replace=False)
    return Separable(columns, rng.random(6), 1.0 * (rng.random(6) < 0.1), rng.random(6), tables[rng.integers(4)], None)


@pytest.mark.parametrize("seed", range(4))
def test_the_quick_hold_at_zero_never_claims_more_than_the_terms_give(seed):
    rng, claims = np.random.default_rng(seed), 0
    for _ in range(100):
        pieces = lay_out([random_term(rng) for _ in range(rng.integers(1, 4))], SIZE, POINTS).pieces
        at_zero = Description.of(pieces, np.zeros((POINTS, SIZE)))
        with np.errstate(all="ignore"):
            down, up = pieces.firmness[:, None] * pieces.hold.T[:, None]
        known = ~np.isnan(down + up)
        assert np.all(down[known] <= -at_zero.left[known] * (1 + 1e-14))
        assert np.all(up[known] <= at_zero.right[known] * (1 + 1e-14))
        assert not at_zero.value[known].any()
        claims += np.sum(down[known] > 0)
    assert claims > 500


@pytest.mark.parametrize(("first", "size"), [(1e308, 1e-3), (np.finfo(float).max, 0.1), (1e300, 1e-12)])
def test_a_strength_that_overflows_at_one_point_holds_nothing_at_the_next(first, size):
    X = np.random.default_rng(0).normal(size=(100, 300))
    y = X[:, :40].sum(axis=1) * size
    path = pensolve.path("penalty: lasso(λ)", X, y, λ=[first, size / 10])
    alone = pensolve.fit("penalty: lasso(λ)", X, y, λ=size / 10)
    np.testing.assert_allclose(path.coef[1], alone.coef, rtol=0, atol=1e-8 * size)

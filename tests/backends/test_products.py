import numpy as np
import pytest
import scipy.sparse as sp

from pensolve_backends.data.products import InLanes

FORMS = {
    "dense": np.asfortranarray,
    "some rows of a dense one": lambda matrix: np.asfortranarray(np.vstack([matrix, matrix]))[: len(matrix)],
    "sparse": sp.csc_array,
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("points", [1, 8, 11])
@pytest.mark.parametrize("columns", [slice(0, 1), slice(3, 15), slice(2, 19)])
def test_products_in_lanes_fill_their_own_columns_and_no_others(form, points, columns):
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(23, 19)) * (rng.random((23, 19)) < 0.3)
    rows, centre, scale = rng.normal(size=(points, 23)), rng.normal(size=19), rng.random(19)
    expected, found = np.full((2, points + 1, 20), np.nan)
    expected[:-1, columns] = (rows @ ((matrix - centre) * scale))[:, columns]
    InLanes(rows, rows.sum(axis=1), centre, scale).multiply(FORMS[form](matrix), columns, found[:-1])
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-13)

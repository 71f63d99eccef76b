import numpy as np
import pytest
import scipy.sparse as sp
from builders import close, row_weights
from losses.outcomes import draw, matrix, slopes_of

from pensolve.data.response import Response
from pensolve.fitting.sample import GeneralSample
from pensolve.language.losses import LOSSES
from pensolve_backends.data.rows import Rows

ARGUMENTS = {
    "squared": [[]],
    "logistic": [[None]],
    "multinomial": [[]],
    "poisson": [[]],
    "gamma": [[]],
    "tweedie": [[1.01], [1.6]],
    "huber": [[0.7]],
    "quantile": [[0.3]],
    "absolute": [[]],
    "hinge": [[None]],
    "cox": [[None, "efron"], [None, "breslow"]],
    "log_score": [[False]],
}
CASES = [(name, arguments) for name, cases in ARGUMENTS.items() for arguments in cases]


def sample_of(name, stored=np.asarray):
    table, family = draw(name, 30), LOSSES[name]
    X, y = matrix(table), table.y.to_numpy(float)
    X, y = np.abs(X) + 0.1 if name == "log_score" else X * (X > -0.5), 2 * y - 1 if name == "hinge" else y
    response = Response(y, (0, 1, 2), event=table.died.to_numpy() == 1 if name == "cox" else None)
    offset = np.linspace(-0.5, 0.5, 30) * family.takes_offset
    return GeneralSample(family, Rows(stored(X), y, row_weights(30)), response, offset, family.takes_intercept)


def test_every_loss_has_its_derivatives_checked():
    assert set(ARGUMENTS) == set(LOSSES)


@pytest.mark.parametrize(("name", "arguments"), CASES, ids=str)
def test_the_slope_in_each_row_s_predictor_matches_finite_differences(name, arguments):
    likelihood = sample_of(name).likelihood(arguments)
    eta = np.random.default_rng(0).uniform(0.3 if name == "log_score" else -3, 4, (likelihood.outputs, 30))
    close(likelihood.evaluate(eta[None])[1][0], slopes_of(lambda at: likelihood.evaluate(at[None])[0][0], eta), 1e-8)


@pytest.mark.parametrize("stored", [np.asarray, sp.csc_array])
@pytest.mark.parametrize(("name", "arguments"), CASES, ids=str)
def test_the_gradient_and_hessian_in_the_coefficients_match_finite_differences(name, arguments, stored):
    loss = sample_of(name, stored).loss(arguments)
    coef = loss.start + np.random.default_rng(0).uniform(0.05, 0.4, len(loss.start))
    close(loss.evaluate(coef[None])[1][0], slopes_of(lambda at: loss.evaluate(at[None])[0][0], coef), 1e-8)
    hessian = slopes_of(lambda at: loss.evaluate(at[None])[1][0], coef)
    for columns in np.arange(len(coef)), np.array([0, 2, len(coef) - 1]), np.array([1, 2]):
        close(loss.hessian(coef, columns), hessian[np.ix_(columns, columns)], 1e-8)

import numpy as np

from pensolve_backends.evaluations import Evaluations


def test_remembered_gradients_are_used_only_for_exactly_the_coefficients_that_gave_them():
    calls = []

    def evaluate(coef):
        calls.append(len(coef))
        return coef.sum(axis=1), 2 * coef

    coef, evaluations = np.array([[0.0, 1.0], [2.0, 0.0]]), Evaluations(evaluate)
    evaluations.at(np.arange(2), coef)
    assert np.array_equal(evaluations.take(np.arange(2), coef)[1], 2 * coef)
    assert calls == [2]
    evaluations.at(np.arange(2), coef)
    assert np.array_equal(evaluations.take(np.arange(2), coef + 1e-15)[1], 2 * (coef + 1e-15))
    assert calls == [2, 2, 2]

import numpy as np

from pensolve_backends.losses import evaluations


def doubling(calls):
    def evaluate(coef):
        calls.append(len(coef))
        return coef.sum(axis=1), 2 * coef

    return evaluate


def test_remembered_gradients_are_used_only_for_exactly_the_coefficients_that_gave_them():
    coef, memory, calls = np.array([[0.0, 1.0], [2.0, 0.0]]), evaluations.Evaluations(), []
    memory.at(coef, doubling(calls))[1][:] = np.nan
    assert np.array_equal(memory.at(coef[::-1], doubling(calls))[1], 2 * coef[::-1])
    assert calls == [2]
    nudged = np.array([coef[0], coef[1] + 1e-15])
    assert np.array_equal(memory.at(nudged, doubling(calls))[1], 2 * nudged)
    assert calls == [2, 1]


def test_the_oldest_results_are_forgotten(monkeypatch):
    monkeypatch.setattr(evaluations, "REMEMBERED_CELLS", 4)
    coef, memory, calls = np.arange(20.0).reshape(10, 2), evaluations.Evaluations(), []
    for part in coef, coef[-2:], coef[:2]:
        assert np.array_equal(memory.at(part, doubling(calls))[1], 2 * part)
    assert calls == [10, 2]

import numpy as np
import pandas as pd
import pytest
from builders import close, row_weights
from losses.outcomes import class_stack
from scipy.stats import norm

import pensolve

SPEC, LOGS = "loss: log_score; constraint: simplex", "loss: log_score(log=yes); constraint: simplex"
WEIGHTS = row_weights()
DENSITIES = norm.pdf(np.random.default_rng(0).normal(size=(60, 1)), [-0.8, 0.7, 0, 6], [0.7, 0.7, 2, 1])


def assert_best_mixture(model, densities, λ=0.0, weights=WEIGHTS, level=0.0):
    """On the simplex, the gradient is equal on the candidates in use, and no lower on the others."""
    shares, mixed, away = weights / weights.sum(), densities @ model.coef, model.coef - 1 / len(model.coef)
    gradient = λ * away - shares @ (densities / mixed[:, None])
    close(gradient[model.coef > 0], np.full(np.count_nonzero(model.coef), gradient.min()), 1e-7)
    close(model.objective, λ * away @ away / 2 - shares @ (np.log(mixed) + level), 1e-12)
    assert model.coef.min() >= 0 and abs(model.coef.sum() - 1) < 1e-12


@pytest.mark.parametrize("backend", ["native", "cvxpy"])
@pytest.mark.parametrize("λ", [0, 0.3])
@pytest.mark.parametrize("unit", [1e-200, 1, 1e90])
def test_densities_in_any_unit_get_the_best_mixture(unit, λ, backend):
    model = pensolve.fit(f"{SPEC}; penalty: uniform_shrink({λ})", DENSITIES * unit, weights=WEIGHTS, backend=backend)
    assert_best_mixture(model, DENSITIES, λ, level=np.log(unit))
    assert model.coef[3] == 0


def test_logs_may_be_near_minus_1e4_or_infinite():
    level, logs = -1e4 + 900 * np.sin(np.arange(60)), np.log(DENSITIES)
    logs[::7, 0] = logs[:, 3] = -np.inf
    assert_best_mixture(pensolve.fit(LOGS, logs + level[:, None], weights=WEIGHTS), np.exp(logs), level=level)


@pytest.mark.parametrize("columns", [[2], [0, 0, 1, 2]], ids=["one candidate", "duplicates"])
def test_degenerate_candidates_get_the_best_mixture(columns):
    model = pensolve.fit(f"{SPEC}; penalty: uniform_shrink(λ)", DENSITIES[:, columns], weights=WEIGHTS)
    assert_best_mixture(model, DENSITIES[:, columns], model.params["lambda"])


def test_candidates_may_outnumber_the_rows():
    densities = np.random.default_rng(1).exponential(size=(8, 30))
    assert_best_mixture(pensolve.fit(SPEC, densities), densities, weights=np.ones(8))


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("classes", [2, 3])
def test_class_probabilities_are_stacked_by_the_chance_of_the_observed_class(classes, log):
    spec, table, chances = class_stack(classes)
    if log:
        spec, table = spec.replace("log_score", "log_score(log=yes)"), np.log(table.iloc[:, :-1]).assign(y=table.y)
    model, codes = pensolve.fit(spec, table, weights=WEIGHTS), np.unique(table.y, return_inverse=True)[1]
    assert_best_mixture(model, chances[np.arange(60), :, codes])
    close(model.predict_proba(table), model.coef @ chances)
    assert list(model.predict(table)) == list(model.classes[np.argmax(model.coef @ chances, axis=1)])
    assert model.feature_names == ["a", "b", "c"]


def test_a_group_is_constrained_under_its_own_name():
    spec, table, _ = class_stack(3)
    assert pensolve.fit(spec, table).coef[2] < 0.6 == pensolve.fit(f"{spec}; constraint: c >= 0.6", table).coef[2]


def test_a_group_may_be_constant_or_certain():
    spec, table, chances = class_stack(3)
    chances[:, 0], chances[:, 1] = 1 / 3, np.eye(3)[chances[:, 1].argmax(axis=1)]
    table.iloc[:, :-1] = chances.reshape(60, -1)
    codes = np.unique(table.y, return_inverse=True)[1]
    assert_best_mixture(pensolve.fit(spec, table, weights=WEIGHTS), chances[np.arange(60), :, codes])


def test_densities_predict_their_mixture():
    model = pensolve.fit(SPEC, DENSITIES)
    close(model.predict(DENSITIES), DENSITIES @ model.coef)


def test_the_grid_runs_from_all_but_equal_weights_to_all_but_unshrunk():
    fits, limit = pensolve.path(f"{SPEC}; penalty: uniform_shrink(λ)", DENSITIES), pensolve.fit(SPEC, DENSITIES).coef
    ends = np.linalg.norm(fits.coef[[0, -1]] - [np.full(4, 0.25), limit], axis=1) / np.linalg.norm(limit - 0.25)
    assert np.all((ends > 1e-4) & (ends < 3e-3))


@pytest.mark.parametrize(
    ("spec", "table", "says"),
    [
        (SPEC, {"a": [0.5, -2], "b": [0.2, 1]}, "log=yes"),
        (SPEC, {"a": [0.5, 0], "b": [0.2, 0]}, "any chance"),
        (LOGS, {"a": [0.5, np.inf], "b": [0.2, 0]}, "inf"),
        (SPEC, {"a": [0.5, 1.2], "b": [0.2, 1], "y": ["no", "yes"]}, "cannot be a probability"),
        (SPEC, {"a": [0.5, 0.2, 0.1], "b": [0.2, 0.3, 1], "y": ["p", "q", "r"]}, "in no group"),
        (f"{SPEC}; group g = a, b", {"a": [0.5, 0.2], "b": [0.2, 0.8], "y": ["no", "yes"]}, "sums to 0.7"),
    ],
)
def test_what_is_no_density_or_probability_is_refused(spec, table, says):
    with pytest.raises(pensolve.DataError, match=says):
        pensolve.fit(spec, pd.DataFrame(table))


def test_logistic_loss_on_a_simplex_of_probabilities_points_to_log_score():
    with pytest.warns(pensolve.PensolveWarning, match="log_score"):
        pensolve.fit("loss: logistic; constraint: simplex", class_stack(2)[1])

import re

import numpy as np
import pytest
from builders import STACK, close, row_weights, stack
from losses.outcomes import class_stack
from sklearn.model_selection import TimeSeriesSplit

import pensolve

(A, y), WEIGHTS, FOLDS = stack(60), row_weights(), np.arange(60) % 7 % 4
SPLITS = [(fold != FOLDS, fold == FOLDS) for fold in range(4)]


def assert_reports(model, splits, losses_of, refit):
    """`losses_of(weights)` gives each row's loss, and `refit(rows)` the weights that those rows lead to."""
    count, summary = len(model.coef), model.summary()

    def held_out(weights_of):
        total = sum(WEIGHTS[test] @ losses_of(weights_of(train))[test] for train, test in splits)
        return total / sum(WEIGHTS[test].sum() for _, test in splits)

    equal, *singles = (held_out(lambda _, w=w: w) for w in (np.full(count, 1 / count), *np.eye(count)))
    expected = {
        "these weights": held_out(refit),
        "equal weights": equal,
        f"best single candidate ({model.feature_names[np.argmin(singles)]})": min(singles),
    }
    for label, value in expected.items():
        assert re.search(rf"{re.escape(label)} +(\S+)", summary)[1] == f"{value:.5g}"
    assert f"is {1 / np.sum(model.coef**2):.2f} of {count}" in summary


@pytest.mark.parametrize("λ", [0.3, [3, 0.3, 0.01]], ids=["fixed", "tuned"])
@pytest.mark.parametrize(
    ("rest", "splits", "loss"),
    [
        ("tune: cv", SPLITS, np.square),
        ("tune: cv(metric=mae, rule=1se)", SPLITS, np.abs),
        ("tune: rolling(3, gap=2)", list(TimeSeriesSplit(3, gap=2).split(y)), np.square),
        ("loss: absolute", SPLITS, np.abs),
    ],
    ids=["cv", "mae", "rolling", "absolute"],
)
def test_the_stack_its_average_and_its_best_candidate_are_scored_on_the_same_rows(rest, splits, loss, λ):
    spec = f"penalty: uniform_shrink(λ); constraint: simplex; {rest}"
    model = pensolve.fit(spec, A, y, weights=WEIGHTS, folds=FOLDS if splits is SPLITS else None, λ=λ)

    def refit(rows):
        return pensolve.fit(spec, A[rows], y[rows], weights=WEIGHTS[rows], params=model.params).coef

    assert_reports(model, splits, lambda weights: loss(y - A @ weights), refit)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_log_score_stack_reports_held_out_log_loss(classes):
    spec, table, chances = class_stack(classes)
    observed = chances[np.arange(60), :, np.unique(table.y, return_inverse=True)[1]]
    assert_reports(
        pensolve.fit(spec, table, weights=WEIGHTS, folds=FOLDS),
        SPLITS,
        lambda weights: -np.log(observed @ weights),
        lambda rows: pensolve.fit(spec, table[rows], weights=WEIGHTS[rows]).coef,
    )


@pytest.mark.parametrize(("level", "unit"), [(1e8, 1), (0, 1e-6)])
def test_the_report_follows_the_data_s_level_and_unit(level, unit):
    plain, moved = (
        pensolve.fit(STACK, A, y, λ=0.3),
        pensolve.fit(STACK, level + unit * A, level + unit * y, λ=0.3 * unit**2),
    )
    for figure in "stack", "equal_weights", "best_score":
        close(getattr(moved.stack, figure), getattr(plain.stack, figure) * unit**2, 1e-7)


def test_a_log_score_s_report_does_not_floor_a_candidate_that_is_far_off():
    logs = np.column_stack([np.full(60, -1.0), np.full(60, -1.0)])
    logs[0, 0] = logs[1:3, 1] = -5000
    report = pensolve.fit("loss: log_score(log=yes); constraint: simplex", logs).stack
    close(report.best_score, -logs[:, 0].mean())


def test_a_stack_too_small_to_hold_rows_out_is_still_fitted():
    model = pensolve.fit(STACK, A[:1], y[:1], λ=1)
    assert "Held-out" not in model.summary() and abs(model.coef.sum() - 1) < 1e-12


def test_floors_that_add_up_to_more_than_1_are_named():
    with pytest.raises(pensolve.SolveError, match=r"(?s)infeasible.*x0 >= 0\.7.*x1 >= 0\.4"):
        pensolve.fit("loss: log_score\nconstraint: simplex\nconstraint: x0 >= 0.7\nconstraint: x1 >= 0.4", np.exp(A))

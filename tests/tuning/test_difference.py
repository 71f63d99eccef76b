import numpy as np
import pytest
from builders import close, regression, row_weights

import pensolve


def tuned(spec, **options):
    return pensolve.fit(f"{spec}; λ = [0.01, 0.1, 1]", *regression(), **options)


def test_the_difference_is_paired_by_fold_and_weighted():
    y, weights = regression()[1], row_weights()
    first, second = (
        tuned(f"penalty: {name}(λ); tune: cv(4, rule=1se)", weights=weights).cv for name in ("mcp", "ridge")
    )
    totals = np.bincount(first.folds, weights)
    by_fold = (
        np.bincount(first.folds, weights * ((y - first.predictions) ** 2 - (y - second.predictions) ** 2)) / totals
    )
    mean = np.average(by_fold, weights=totals)
    found = first.difference(second)
    close(found.by_fold, by_fold)
    close([found.mean, found.se], [mean, np.sqrt(np.average((by_fold - mean) ** 2, weights=totals) / 3)])


def test_losses_can_be_compared_by_a_metric_that_they_share():
    huber, squared = (
        tuned(f"loss: {loss}; penalty: lasso(λ); tune: cv(metric=mae)").cv for loss in ("huber(1)", "squared")
    )
    close(huber.difference(squared).mean, huber.mean.min() - squared.mean.min())


@pytest.mark.parametrize(
    ("other", "options", "message"),
    [
        ("loss: huber(1); tune: cv(seed=1)", {}, "the folds differ"),
        ("loss: huber(1)", {"weights": row_weights()}, "the folds differ"),
        ("loss: huber(1); tune: cv(metric=mae)", {}, "the other by mae"),
        ("loss: huber(2)", {}, r"the other by huber\(2\) loss"),
        ("tune: bic", {}, "only folds can be paired"),
    ],
)
def test_scores_that_do_not_pair_are_refused(other, options, message):
    with pytest.raises(pensolve.PensolveError, match=message):
        tuned("loss: huber(1); penalty: lasso(λ)").cv.difference(tuned(f"{other}; penalty: lasso(λ)", **options).cv)

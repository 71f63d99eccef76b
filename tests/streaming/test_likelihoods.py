"""Logistic, Poisson, gamma and Tweedie losses give the same answers streamed as in memory."""

import numpy as np
import polars as pl
import pytest
from builders import close
from parts import agree, spec_for, write_parts

import pensolve

FEW = "penalty: lasso(λ); λ = [0.1, 0.02, 0.004]"
LOSSES = {
    "logistic": ("lapsed", "loss: logistic"),
    "the other class": ("lapsed", "loss: logistic(positive=no); offset: exposure"),
    "poisson": ("claims", "loss: poisson; offset: log(exposure)"),
    "gamma": ("cost", "loss: gamma"),
    "tweedie": ("claims", "loss: tweedie(1.4); offset: log(exposure)"),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_cross_validation(loss, table, folder):
    agree(spec_for(*LOSSES[loss], FEW, "tune: cv(3)"), folder, table)


@pytest.mark.parametrize(
    "lines",
    [
        "",
        "penalty: ridge(0.1); constraint: a + far == 0.2",
        f"{FEW}; tune: cv(3, by=home, metric=error_rate)",
        f"{FEW}; tune: rolling(3, time=month, metric=mse)",
        f"{FEW}; tune: aic",
        "penalty: lasso(0.05); relax: 0",
    ],
)
def test_other_specs(lines, table, folder):
    agree(spec_for(*LOSSES["logistic"], lines), folder, table)


@pytest.mark.parametrize("penalty", ["lasso(λ)", "ridge(λ)"])
def test_the_automatic_grid_and_its_path(penalty, table, tmp_path):
    spec = spec_for(*LOSSES["logistic"], f"penalty: {penalty}")
    streamed = pensolve.path(spec, pensolve.scan(write_parts(table, tmp_path, cuts=(0, 600))))
    loaded = pensolve.path(spec, table)
    close(streamed.lambdas, loaded.lambdas, 1e-6)
    close(streamed.coef_std, loaded.coef_std, 1e-6)


def test_proportions_no_intercept_and_gaps(table, tmp_path):
    row = pl.int_range(pl.len())
    shares = table.with_columns(pl.when(row % 7 > 0).then("a"), y=pl.col("cost") / (1 + pl.col("cost")))
    spec = f"features: a, b, region; loss: logistic; intercept: no; missing: mean; {FEW}; tune: cv(3)"
    streamed, _ = agree(spec, write_parts(shares, tmp_path), shares)
    assert streamed.classes is None


def test_a_wild_offset(table, tmp_path):
    wild = table.with_columns(exposure=30 * pl.col("exposure") - 200)
    agree(spec_for("claims", "loss: poisson; offset: exposure; penalty: ridge(0.1)"), write_parts(wild, tmp_path), wild)


def test_folds_share_their_passes(folder, passes):
    counts = []
    for k in 2, 8:
        pensolve.fit(spec_for(*LOSSES["logistic"], FEW, f"tune: cv({k})"), pensolve.scan(folder))
        counts.append(len(passes))
        passes.clear()
    assert counts[1] < 1.5 * counts[0]


def test_a_class_that_only_one_fold_has_stays_in_training(table, tmp_path):
    rare = table.with_columns(lapsed=(pl.col("third") == 0) & (pl.col("lapsed") == "yes"))
    spec = spec_for("lapsed", "loss: logistic", FEW, "tune: cv(folds=third)")
    streamed, _ = agree(spec, write_parts(rare, tmp_path), rare)
    assert "stayed in training" in streamed.training.notes[0]


@pytest.mark.parametrize(
    ("lines", "response", "culprit"),
    [
        ("loss: logistic", pl.col("a") > 0.1, "a"),
        ("loss: logistic", (pl.col("lapsed") == "yes") | (pl.col("region") == "island"), "region=island"),
        ("loss: logistic; penalty: lasso(0.01) on b, far; constraint: a >= 0", pl.col("a") > 0.1, "a"),
        ("loss: poisson", pl.col("claims") * (pl.col("region") != "west"), "region=west"),
    ],
)
def test_separation_is_an_error(lines, response, culprit, table, tmp_path):
    data = pensolve.scan(write_parts(table.with_columns(y=response), tmp_path))
    with pytest.raises(pensolve.SolveError, match=f"no finite solution.* of {culprit}"):
        pensolve.fit(spec_for("y", lines), data)


def test_what_nearly_separates_is_fitted(table, tmp_path):
    flipped = np.zeros(len(table), np.bool_)
    flipped[np.argsort(np.abs(table["a"].to_numpy()))[[6, 9]]] = True
    nearly = table.with_columns(y=(pl.col("a") > 0) ^ pl.Series(flipped))
    streamed, _ = agree("features: a; loss: logistic", write_parts(nearly, tmp_path), nearly)
    assert streamed.coef_std[0] > 30


def test_one_row_among_many_decides_whether_there_is_a_solution():
    x = np.random.default_rng(0).normal(size=200_000)
    flipped = np.arange(len(x)) == np.argmin(np.abs(x - 1e-3))
    assert pensolve.fit("loss: logistic", pensolve.scan(pl.LazyFrame({"x": x, "y": (x > 0) ^ flipped}))).coef[0] > 1000
    with pytest.raises(pensolve.SolveError, match="no finite solution"):
        pensolve.fit("loss: logistic", pensolve.scan(pl.LazyFrame({"x": x, "y": x > 0})))


def test_a_bound_stops_a_runaway(table, tmp_path):
    separable = table.with_columns(y=pl.col("a") > 0.1)
    streamed, _ = agree(
        "features: a; loss: logistic; constraint: a <= 200", write_parts(separable, tmp_path), separable
    )
    assert streamed.coef[0] == 200


def test_rows_that_come_in_another_order_on_a_later_pass_are_refused(table):
    shuffled = table.lazy().select(pl.all().gather(pl.int_range(pl.len()).shuffle()))
    with pytest.raises(pensolve.DataError, match="changed between two passes"):
        pensolve.fit(spec_for("lapsed", "loss: logistic", FEW, "tune: cv(3)"), pensolve.scan(shuffled))

"""Squared loss gives the same answers streamed as in memory, from a census and one pass."""

import numpy as np
import polars as pl
import pytest
from builders import STACK, close, ridge, stack
from parts import agree, spec_for, write_parts

import pensolve

LASSO = spec_for("amount", "penalty: lasso(λ)")
FEW = "λ = [0.3, 0.03, 0.003]"


@pytest.mark.parametrize(
    "lines",
    [
        "penalty: lasso(λ)",
        "penalty: ridge(λ); tune: cv(4, rule=1se, seed=7)",
        "penalty: elastic_net(λ, α); α = [0.2, 1]; offset: log(exposure)",
        "prior: laplace(s, noise=1); s = [0.01, 0.1]",
        "penalty: lasso(λ); constraint: a + far == 0.2 and between(-0.4, 0.6)",
        "constraint: l1_ball(t); t = [0.5, 1]; tune: cv(3)",
        "penalty: lasso(λ); relax: 0.3; " + FEW,
        "penalty: lasso(λ); tune: bic",
        "method: sparse_pls(k, η); k = [1, 2]; η = [0.1, 0.5]",
        "penalty: lasso(λ); tune: cv(5, by=home)",
        "penalty: lasso(λ); tune: cv(folds=third)",
        "penalty: lasso(λ); tune: rolling(4, gap=7, window=150)",
        "penalty: lasso(λ); tune: rolling(3, gap=1, time=month)",
        'levels region = "west", "moon", "north", "east", "island"; penalty: ridge(0.1)',
        "",
    ],
)
def test_a_census_and_one_pass_give_the_fit_in_memory(lines, table, folder, passes):
    agree(spec_for("amount", lines), folder, table)
    assert passes == ["Counting", "Summing"]


def test_every_backend_takes_the_sums(backend, table, folder):
    streamed, _ = agree(
        f"{LASSO}; {FEW}; constraint: nonnegative on b, far; tune: cv(3)", folder, table, backend=backend
    )
    assert streamed.backend == backend


def test_no_intercept(table, folder):
    agree("response: amount; features: a, b, region; penalty: lasso(λ); intercept: no", folder, table)


def test_mae_takes_one_more_pass(table, folder, passes):
    agree(f"{LASSO}; {FEW}; tune: cv(metric=mae)", folder, table)
    assert len(passes) == 3


def test_folds_do_not_depend_on_the_partitions(table, folder, tmp_path, small_blocks):
    table.write_parquet(tmp_path / "one.parquet", row_group_size=70)
    table.write_csv(tmp_path / "one.csv")
    for data in folder, tmp_path / "one.parquet", tmp_path / "one.csv", table.lazy():
        agree(f"{LASSO}; {FEW}", data, table)


def test_the_result_does_not_depend_on_the_threads(folder, small_blocks):
    one, three = (pensolve.fit(LASSO, pensolve.scan(folder), n_jobs=n_jobs) for n_jobs in (1, 3))
    assert np.array_equal(one.path.coef, three.path.coef)
    assert np.array_equal(one.cv.scores, three.cv.scores)


@pytest.mark.parametrize("missing", ["drop", "mean"])
@pytest.mark.parametrize("kind", ["parquet", "csv"])
def test_missing_values(missing, kind, table, tmp_path, passes):
    row = pl.int_range(pl.len())
    holed = table.with_columns(
        pl.when(row % 7 > 0).then("a"), pl.when(row >= 135).then("far"), pl.when(row % 11 > 0).then("region")
    )
    folder = write_parts(holed, tmp_path, kind)
    streamed, loaded = agree(f"{LASSO}; {FEW}; missing: {missing}; tune: cv(4)", folder, holed, 1e-6)
    assert len(passes) == {"drop": 2, "mean": 5}[missing]
    close(streamed.predict(holed), loaded.predict(holed), 1e-6)


def test_many_levels_stay_sparse_and_agree(table, tmp_path):
    row = pl.int_range(pl.len())
    wide = table.with_columns(pl.when(row % 7 > 0).then("a"), region=(row * 7919 % 120).cast(pl.String) + "x")
    agree(f"{LASSO}; λ = [0.1, 0.01]; missing: mean; tune: cv(3)", write_parts(wide, tmp_path), wide, 1e-6)


@pytest.mark.parametrize("strength", ["", "λ = 0.1"])
def test_a_stack_near_a_large_level(strength, tmp_path, passes):
    candidates, y = stack(600)
    table = pl.DataFrame(candidates + 1e9).with_columns(y=y + 1e9)
    streamed, loaded = agree(f"{STACK}; {strength}", write_parts(table, tmp_path), table)
    assert streamed.stack.best_candidate == loaded.stack.best_candidate
    for score in "stack", "equal_weights", "best_score":
        close(getattr(streamed.stack, score), getattr(loaded.stack, score), 1e-7)
    assert passes == ["Counting", "Summing"]


def test_rows_are_read_again_where_moments_lack_the_digits(tmp_path, passes):
    rng = np.random.default_rng(0)
    a, gap, noise = rng.normal(size=(3, 600))
    table = pl.DataFrame({"a": a, "twin": a + 1e-5 * gap, "y": gap + 0.1 * noise})
    model = pensolve.fit("", pensolve.scan(write_parts(table, tmp_path)))
    best = ridge(table.drop("y").to_numpy(), table["y"].to_numpy(), 0)[2]
    assert model.objective == pytest.approx(best, abs=1e-7 * model.training.null_loss)
    assert np.mean((model.predict(table) - table["y"].to_numpy()) ** 2) / 2 == pytest.approx(model.objective, rel=1e-9)
    assert len(passes) > 2


def test_an_almost_perfect_fit_keeps_its_tiny_errors(table, tmp_path):
    exact = table.with_columns(amount=pl.col("a") - pl.col("b") / 50 + 1e-7 * pl.col("amount"))
    spec = "response: amount; features: a, b; penalty: ridge(λ); λ = [1e-9, 1e-12]"
    streamed, loaded = agree(spec, write_parts(exact, tmp_path), exact, 1e-6)
    assert streamed.training.loss == pytest.approx(loaded.training.loss, rel=1e-6, abs=0)


def test_the_other_functions_stream_too(table, folder):
    data = pensolve.scan(folder)
    path, expected = pensolve.path(LASSO, data), pensolve.path(LASSO, table)
    close(path.coef_std, expected.coef_std, 1e-7)
    close(path.at(0.0123).coef_std, expected.at(0.0123).coef_std, 1e-7)
    assert pensolve.explain(LASSO, data) == pensolve.explain(LASSO, table)
    assert [entry.reason for entry in pensolve.compare(LASSO, data, λ=0.1)] == [None] * 3
    close(pensolve.to_osqp(LASSO, data, λ=0.1)[1], pensolve.to_osqp(LASSO, table, λ=0.1)[1])

"""What cannot stream is loaded if it fits, and otherwise refused at once."""

import numpy as np
import pytest
from builders import same_fit
from parts import spec_for

import pensolve
from pensolve import memory
from pensolve.streaming import obstacles

FEW = "penalty: ridge(λ); λ = [1, 0.1]"
CASES = {
    "cox loss needs": (spec_for("cost", "loss: cox(event=event); penalty: ridge(1)"), {}),
    "quantile loss needs": (spec_for("amount", "loss: quantile(0.3)"), {}),
    "loo makes": (f"response: amount; features: a, b; standardize: no; {FEW}; tune: loo", {}),
    "the AUC": (spec_for("lapsed", "loss: logistic", FEW, "tune: cv(3, metric=auc)"), {}),
    "y is passed as values": ("features: a, b", {"y": np.sin(np.arange(600))}),
}
AFTER_THE_CENSUS = {
    "cvxpy needs": (spec_for("lapsed", "loss: logistic; penalty: ridge(1)"), {"backend": "cvxpy"}),
    "norm balls": (spec_for("lapsed", "loss: logistic; constraint: l2_ball(0.1)"), {}),
    "over 100 folds": ("response: amount; features: a, b; tune: cv(101); " + FEW, {}),
}


@pytest.fixture
def events(table):
    return table.with_columns(event=table["claims"] > 0)


@pytest.fixture
def little_memory(monkeypatch):
    monkeypatch.setattr(memory, "available_bytes", lambda: 100_000)


@pytest.mark.parametrize("case", [*CASES, *AFTER_THE_CENSUS])
def test_it_is_loaded_if_it_fits(case, events):
    spec, options = (CASES | AFTER_THE_CENSUS)[case]
    same_fit(pensolve.fit(spec, pensolve.scan(events.lazy()), **options), pensolve.fit(spec, events, **options))


@pytest.mark.parametrize("case", [*CASES, *AFTER_THE_CENSUS])
def test_it_is_refused_with_the_reason_and_the_memory(case, events, little_memory, passes):
    spec, options = (CASES | AFTER_THE_CENSUS)[case]
    with pytest.raises(pensolve.DataError, match=f"{case}.*600 rows and 14 columns .* 0.202 MB .* 0.1 MB is available"):
        pensolve.fit(spec, pensolve.scan(events.lazy()), **options)
    assert passes == ["Counting"] * (case in AFTER_THE_CENSUS)


def test_too_many_features(folder, little_memory, monkeypatch, passes):
    monkeypatch.setattr(obstacles, "MOST_FEATURES", 3)
    with pytest.raises(pensolve.DataError, match="it has over 3 features"):
        pensolve.fit(spec_for("amount"), pensolve.scan(folder))
    assert not passes


def test_a_path_holds_nothing_out_so_its_tuning_rule_is_no_obstacle(folder, little_memory):
    assert len(pensolve.path(CASES["loo makes"][0], pensolve.scan(folder)).lambdas) == 2


def test_stability_and_cvxpy_exports_load(table, folder):
    spec = spec_for("claims", "loss: poisson; penalty: ridge(0.1)")
    streamed, loaded = (pensolve.stability(spec, data, resamples=3) for data in (pensolve.scan(folder), table))
    np.testing.assert_allclose(streamed.draws, loaded.draws)
    streamed, loaded = (pensolve.to_cvxpy(spec, data) for data in (pensolve.scan(folder), table))
    assert streamed.solve() == pytest.approx(loaded.solve())


def test_this_machine_has_some_memory():
    assert 2**26 < memory.available_bytes() < 2**50

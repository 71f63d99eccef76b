import re

import cvxpy as cp
import numpy as np
import pytest
from builders import close
from losses.outcomes import CLASSIFIERS, EFRON, KINDS, KINKED, SMOOTH, deviance, draw, matrix, mean_of

import pensolve

OPTIMIZED = [kind for kind in KINDS if kind not in ("pls", "relaxed")]


@pytest.mark.parametrize("loss", SMOOTH + KINKED)
def test_predictions_are_the_link_the_mean_or_the_likeliest_label(loss):
    new, offset = draw(loss, 9, seed=1), None if loss == "multinomial" else np.linspace(-1, 1, 9)
    spec, rows = f"loss: {loss}; penalty: ridge(0.1)", new.filter(like="x")
    model = pensolve.fit(spec, draw(loss), offset=None if offset is None else np.zeros(60))
    eta = matrix(new) @ model.coef + model.intercept + (0 if offset is None else offset)
    close(model.predict(rows, offset, type="link"), eta)
    if loss in CLASSIFIERS:
        assert list(model.predict(rows, offset)) == list(eta > 0 if eta.ndim == 1 else eta.argmax(axis=1))
    else:
        close(model.predict(rows, offset), mean_of(loss, eta))
    if loss in ("logistic", "multinomial"):
        both = np.column_stack([0 * eta, eta]) if eta.ndim == 1 else eta
        close(model.predict_proba(rows, offset), mean_of("multinomial", both))
    else:
        with pytest.raises(pensolve.PensolveError, match="no class probabilities"):
            model.predict_proba(rows, offset)


@pytest.mark.parametrize("loss", ["logistic", "multinomial"])
def test_probabilities_stay_probabilities_far_from_the_data(loss):
    chances = pensolve.fit(f"loss: {loss}; penalty: ridge(0.1)", draw(loss)).predict_proba(draw(loss) * 1e6)
    close(chances.max(axis=1), np.ones(60))
    close(chances.sum(axis=1), np.ones(60))


@pytest.mark.parametrize("kind", KINDS)
def test_a_path_predicts_as_its_models_do(kind):
    spec, table = KINDS[kind]
    fits = pensolve.path(spec, table, λ=[0.2, 0.05])
    for at, model in enumerate(map(fits.at, fits.lambdas)):
        close(fits.coef_std[at], model.coef_std, 1e-6)
        close(fits.predict(table, type="link")[:, at], model.predict(table, type="link"), 1e-6)
        if model.classes is not None:
            assert list(fits.predict(table)[:, at]) == list(model.predict(table))
        if model.classes is not None and kind != "hinge":
            close(fits.predict_proba(table)[:, at], model.predict_proba(table), 1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_a_loaded_model_predicts_and_summarizes_as_it_did(kind, tmp_path):
    spec, table = KINDS[kind]
    model = pensolve.fit(f"{spec}; tune: cv(2)", table, λ=[0.2, 0.05])
    model.save(tmp_path / "model.json")
    loaded = pensolve.load(tmp_path / "model.json")
    assert loaded.summary() == model.summary() and not re.search(r"\b(nan|inf|None)\b", model.summary())
    for name in "coef", "coef_std", "intercept", "classes", "components":
        np.testing.assert_array_equal(getattr(loaded, name), getattr(model, name), strict=True)
    for type in "response", "link":
        np.testing.assert_array_equal(loaded.predict(table, type=type), model.predict(table, type=type), strict=True)


@pytest.mark.parametrize("kind", ["logistic", "multinomial", "poisson", "two classes", "three classes"])
def test_a_dropped_row_gets_no_prediction_and_no_rows_get_none(kind):
    spec, table = KINDS[kind]
    model, gapped = pensolve.fit(f"{spec}; missing: drop", table, λ=0.1), table.copy()
    gapped.iloc[0, 0] = np.nan
    first, *others = model.predict(gapped)
    assert first is None or np.isnan(first)
    assert others == pytest.approx(list(model.predict(table)[1:]), rel=1e-12)
    assert model.predict(table[:0]).shape == (0,)


@pytest.mark.parametrize("loss", ["logistic", "multinomial", "poisson", "gamma", EFRON])
def test_the_summary_gives_the_share_of_deviance_explained(loss):
    table = draw(loss)
    model, null = (pensolve.fit(f"loss: {loss}; penalty: lasso({λ})", table) for λ in (0.05, 100))
    left, whole = (deviance(loss, table, fit.predict(table, type="link"), np.ones(60)) for fit in (model, null))
    assert f"explained is {1 - left / whole:.3f}" in model.summary()


@pytest.mark.parametrize("with_data", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_explain_names_the_backend_and_the_metric_that_a_fit_uses(kind, with_data):
    spec, table = KINDS[kind]
    spec += "; λ = [0.2, 0.05]; tune: cv(2)"
    text, model = pensolve.explain(spec, table if with_data else None), pensolve.fit(spec, table)
    assert re.search(r"(\w+) +chosen", text)[1] == model.backend
    assert f"metric={model.cv.metric}" in text and not re.search(r"[{}]|None", text)


@pytest.mark.parametrize("kind", OPTIMIZED)
def test_compare_finds_the_backends_agreeing_or_declining(kind):
    spec, table = KINDS[kind]
    entries, objective = pensolve.compare(spec, table, λ=0.05), pensolve.fit(spec, table, λ=0.05).objective
    solved = [entry.objective for entry in entries if not (entry.reason or "").startswith("declines")]
    assert len(solved) >= 2
    close(solved, [objective] * len(solved))


@pytest.mark.parametrize("kind", OPTIMIZED)
def test_a_solved_cvxpy_problem_leads_back_to_the_fit(kind):
    spec, table = KINDS[kind]
    problem, model = pensolve.to_cvxpy(spec, table, λ=0.05), pensolve.fit(spec, table, λ=0.05)
    problem.solve(cp.CLARABEL)
    close(problem.user_objective(), model.objective, 1e-6)
    close(np.append(*problem.coefficients()), np.append(model.coef, model.intercept), 1e-3)  # √(the gap)


@pytest.mark.parametrize("export", [pensolve.to_cvxpy, pensolve.to_osqp])
@pytest.mark.parametrize("kind", ["pls", "relaxed"])
def test_what_is_not_one_optimization_problem_is_not_exported(kind, export):
    with pytest.raises(pensolve.PensolveError, match=r"pls|relax"):
        export(*KINDS[kind], λ=0.05)

import re

import cvxpy as cp
import numpy as np
import osqp
import pytest
from builders import STACK, close, homes, regression

import pensolve
from pensolve_backends.external.osqp import Osqp
from pensolve_backends.losses.general import GeneralLoss
from pensolve_backends.problem import Solution

X, y = regression()
QUADRATIC = [
    "penalty: elastic_net(0.2, 0.5, toward={x1: 0.3})",
    f"{STACK}; λ = 0.3",
    "penalty: ridge(0.1); constraint: l1_ball(2) and x0 <= x1",
]


@pytest.mark.parametrize("data", [None, homes()], ids=["alone", "with data"])
def test_explain_spells_out_the_objective_and_the_defaults(data):
    text = pensolve.explain("penalty: elastic_net(λ, α) on all except age; α = 0.5; constraint: age >= 0", data)
    for part in "(1/Σw)", "λ·(α·Σ|bⱼ| + (1 − α)/2·Σbⱼ²)", "age >= 0", "standard deviation", "automatic grid":
        assert part in text
    assert "cv(k=10, rule=min, metric=mse, seed=0)" in text
    assert ("4 features: size, region=east" in text) == (data is not None)


def test_explain_shows_the_defaults_that_a_spec_implies():
    text = pensolve.explain(STACK)
    assert "there is no intercept" in text and "not standardized" in text
    assert '"region=east" == 0' in pensolve.explain("", homes())


@pytest.mark.parametrize("data", [(), (X, y)], ids=["alone", "with data"])
@pytest.mark.parametrize(
    ("spec", "verdicts"),
    [
        ("penalty: lasso(λ)", ["chosen", "takes", "takes"]),
        ("constraint: x0 <= x1", ["declines", "chosen", "takes"]),
        ("constraint: l2_ball(t)", ["declines", "declines", "chosen"]),
        ("penalty: lasso(1); backend: cvxpy", ["takes", "takes", "chosen"]),
    ],
)
def test_explain_gives_each_backend_s_verdict(spec, verdicts, data):
    assert re.findall(r"^ +(?:native|osqp|cvxpy) +(\w+)", pensolve.explain(spec, *data), re.MULTILINE) == verdicts


def test_explain_refuses_a_bad_value_without_data():
    with pytest.raises(pensolve.SpecError, match="between 0 and 1"):
        pensolve.explain("penalty: elastic_net(λ, α); α = [0.5, 2]")


@pytest.mark.parametrize("λ", [0.1, [1, 0.1]])
def test_compare_has_each_backend_s_objective_and_distance(λ):
    table = pensolve.compare("penalty: lasso(λ)", X, y, λ=λ)
    assert table.to_frame()["backend"].to_list() == ["native", "osqp", "cvxpy"]
    close([entry.objective for entry in table], [pensolve.fit("penalty: lasso(0.1)", X, y).objective] * 3)
    assert all(0 <= entry.objective_distance < 1e-12 and entry.coef_distance < 1e-9 for entry in table)


def test_compare_gives_the_reason_of_a_backend_that_declines_or_fails(monkeypatch):
    monkeypatch.setattr(Osqp, "solve", lambda _, problem: Solution(np.full((1, problem.size), np.nan)))
    table = pensolve.compare("constraint: l1_ball(1)", X, y)
    assert [entry.objective is None for entry in table] == [True, True, False]
    assert "native declines" in str(table) and "osqp failed" in str(table)


@pytest.mark.parametrize("shape", [(60, 6), (20, 70)], ids=["tall", "wide"])
@pytest.mark.parametrize("spec", [*QUADRATIC, "penalty: ridge(0.1); constraint: l2_ball(0.5)"])
def test_a_solved_cvxpy_problem_leads_back_to_the_fit(spec, shape):
    X, y = regression(*shape)
    problem, model = pensolve.to_cvxpy(spec, X, y), pensolve.fit(spec, X, y)
    assert isinstance(problem, cp.Problem)
    with pytest.raises(pensolve.SolveError, match="solve the problem first"):
        problem.coefficients()
    problem.solve(cp.CLARABEL, tol_gap_abs=1e-10, tol_gap_rel=1e-10)
    close(np.append(*problem.coefficients()), np.append(model.coef, model.intercept), 1e-5)  # √(the gap)
    close(problem.user_objective(), model.objective, 1e-8)


@pytest.mark.parametrize("shape", [(60, 6), (20, 70)], ids=["tall", "wide"])
@pytest.mark.parametrize("spec", QUADRATIC)
def test_a_solved_osqp_problem_leads_back_to_the_fit(spec, shape):
    X, y = regression(*shape)
    exported, model, solver = pensolve.to_osqp(spec, X, y), pensolve.fit(spec, X, y), osqp.OSQP()
    solver.setup(*exported, eps_abs=1e-11, eps_rel=1e-11, max_iter=10**5, verbose=False)
    found = exported.coefficients(solver.solve(raise_error=True).x)
    close(np.append(*found), np.append(model.coef, model.intercept), 1e-7)


@pytest.mark.parametrize("export", [pensolve.to_cvxpy, pensolve.to_osqp])
def test_an_export_needs_single_values(export):
    with pytest.raises(pensolve.SpecError, match="λ needs a single value"):
        export("penalty: lasso(λ)", X, y)


def test_osqp_cannot_export_a_quadratic_constraint():
    with pytest.raises(pensolve.BackendError, match="Use cvxpy"):
        pensolve.to_osqp("constraint: l2_ball(1)", X, y)


def test_explain_checks_all_of_many_candidates_but_fits_few_null_models(spy):
    losses = spy(GeneralLoss, "__init__")
    assert "3,000 candidates" in pensolve.explain("loss: huber(δ); δ = linspace(0.1, 2, 3000); tune: cv(metric=mae)")
    assert 0 < len(losses) <= 100
    with pytest.raises(pensolve.SpecError, match="not 0"):
        pensolve.explain("loss: huber(root^2); tune: cv(metric=mae)", root=np.arange(-1501, 1500))

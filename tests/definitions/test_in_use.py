"""A definition works wherever a built-in does."""

import pickle

import cvxpy as cp
import numpy as np
import pytest
from builders import close, regression, same_fit

import pensolve
from pensolve.definitions.registered import REGISTERED

BERHU = "define penalty berhu(b, λ, δ=1) = λ * sum(abs(b) + pos(abs(b) - δ)^2 / (2*δ))\n"
BRIDGE = "define penalty bridge(b, λ) = λ * sum(abs(b)^1.5)\n"


@pytest.fixture
def register():
    yield pensolve.penalty
    REGISTERED.clear()


def test_models_and_pickled_specs_outlive_the_files_that_they_used(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/berhu.pen").write_text(BERHU, encoding="utf-8")
    (tmp_path / "lib/all.pen").write_text('use "berhu.pen"; loss: hinge')
    (tmp_path / "spec.pen").write_text('use "lib/all.pen"; use "lib/berhu.pen"; penalty: berhu(0.1) on x1..x4')
    X, y = regression()
    spec, model = pickle.dumps(pensolve.parse(tmp_path / "spec.pen")), pensolve.fit(tmp_path / "spec.pen", X, y)
    model.save(tmp_path / "model.json")
    (tmp_path / "lib/berhu.pen").unlink()
    same_fit(model, pensolve.fit(f"{BERHU}penalty: berhu(0.1) on x1..x4", X, y))
    same_fit(model, pensolve.fit(pickle.loads(spec), X, y))
    assert pensolve.load(tmp_path / "model.json").summary() == model.summary()


def test_explain_says_what_a_definition_is_and_which_backend_takes_it():
    assert "separable and piecewise quadratic" in (text := pensolve.explain(f"{BERHU}penalty: berhu(λ)"))
    assert "native  chosen" in text
    assert "native  declines: bridge is not" in (text := pensolve.explain(f"{BRIDGE}penalty: bridge(λ)"))
    assert "cvxpy   chosen" in text


def test_a_grid_spans_the_movement_of_a_fit_that_is_never_empty():
    X, y = regression()
    path = pensolve.path(f"{BRIDGE}penalty: bridge(λ)", X, y)
    close(path.coef[-1], pensolve.fit("loss: squared", X, y).coef, 0.01)
    assert 0 < np.abs(path.coef[0]).max() < 0.01 * np.abs(path.coef[-1]).max()


def test_a_python_function_of_known_atoms_runs_on_native(register):
    @register
    def mine(b, strength, delta=1):
        return strength * cp.sum(cp.abs(b) + cp.square(cp.pos(cp.abs(b) - delta)) / (2 * delta))

    own = pensolve.fit("penalty: mine(λ); tune: cv(3)", *regression(), backend="native")
    same_fit(own, pensolve.fit(f"{BERHU}penalty: berhu(λ); tune: cv(3)", *regression()))


def test_any_other_convex_function_runs_on_cvxpy(register):
    @register
    def mine(b, strength):
        return strength * cp.norm1(np.eye(b.size) @ b)

    own, lasso = (pensolve.fit(f"penalty: {name}(0.3)", *regression()) for name in ("mine", "lasso"))
    same_fit(own, lasso, 1e-6)
    assert own.backend == "cvxpy"
    assert np.array_equal(own.coef == 0, lasso.coef == 0)


def test_a_python_function_must_be_convex(register):
    @register
    def mine(b):
        return cp.geo_mean(b)

    with pytest.raises(pensolve.SpecError, match="is concave"):
        pensolve.fit("penalty: mine", *regression())


def test_a_shape_is_the_penalty_on_one_coefficient():
    b = np.array([-3, -0.5, 0, 2])
    close(pensolve.penalty_shape(f"{BERHU}penalty: berhu(λ) on age", b, λ=2).value, [10, 1, 0, 5])
    shape = pensolve.penalty_shape(f"{BRIDGE}penalty: bridge(2) + mcp(1, 2)", b)
    close(shape.value, 2 * np.abs(b) ** 1.5 + [1, 0.4375, 0, 1])
    (panel,) = shape.plot().axes
    pensolve.penalty_shape("penalty: lasso(1)").plot(ax=panel)
    close(panel.lines[0].get_ydata(), shape.value)
    assert [text.get_text() for text in panel.get_legend().get_texts()] == ["bridge(2) + mcp(1, 2)", "lasso(1)"]


@pytest.mark.parametrize(
    ("spec", "b", "message"),
    [
        ("penalty: fused(1)", None, "compares coefficients"),
        ("penalty: lasso(λ)", None, "needs a single value"),
        ("loss: squared", None, "no penalty"),
        ("penalty: lasso(1)", "wide", "finite number"),
    ],
)
def test_what_has_no_shape_is_refused(spec, b, message):
    with pytest.raises(pensolve.SpecError, match=message):
        pensolve.penalty_shape(spec, b)


def test_the_1se_rule_takes_a_smaller_value_of_an_argument_that_divides_the_penalty():
    X, y = regression()
    rest = "C = logspace(1, 1000, 20); tune: cv(rule=1se)"
    own = pensolve.fit(f"define penalty own(b, C) = sum(abs(b)) / C; penalty: own(C); {rest}", X, y)
    assert own.params == pensolve.fit(f"penalty: lasso(1/C); {rest}", X, y).params
    assert own.cv.lambda_1se < own.cv.lambda_min

import pytest
from builders import homes, marked, regression

import pensolve
from pensolve import SpecError


def refusal(spec, data=None, **options):
    with pytest.raises(SpecError) as caught:
        pensolve.fit(spec, homes() if data is None else data, **options)
    return caught.value


def test_an_error_shows_file_line_caret_and_suggestion(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "claims.pen").write_text("# claims\nresponse: y\n\npenalty: laso(λ)\n", encoding="utf-8")
    error = refusal("claims.pen")
    assert (error.line, error.column) == (4, 10)
    assert str(error).splitlines() == [
        "claims.pen:4:10: unknown penalty 'laso'",
        "    penalty: laso(λ)",
        "             ^^^^",
        "Did you mean 'lasso'?",
    ]


@pytest.mark.parametrize(
    ("spec", "wrong", "meant"),
    [
        ("penlaty: lasso(1)", "penlaty", "penalty"),
        ("loss: sqared", "sqared", "squared"),
        ("constraint: simplx", "simplx", "simplex"),
        ("features: size, agee", "agee", "age"),
        ("penalty: lasso(1) on regoin", "regoin", "region"),
        ("constraint: sise >= 0", "sise", "size"),
        ("penalty: lasso(1, factor={age: 0})", "factor", "factors"),
        ("penalty: lasso(λ); lamda = 0.1", "lamda", "lambda"),
        ("missing: dorp", "dorp", "drop"),
        ("backend: ospq", "ospq", "osqp"),
        ('features: start_with("s")', "start_with", "starts_with"),
    ],
)
def test_a_misspelling_is_marked_and_corrected(spec, wrong, meant):
    error = refusal(f"# first line\n{spec}")
    assert (error.line, marked(error)) == (2, wrong)
    assert f"Did you mean '{meant}'?" in str(error)


@pytest.mark.parametrize(
    ("spec", "wrong", "says"),
    [
        ("penalty: lasso(0.1", "(", "never closed"),
        ("loss: squared; loss: squared", "loss", "twice"),
        ("penalty: lasso(λ); λ = 1; lambda = 2", "lambda", "twice"),
        ("penalty: lasso(λ); λ = -0.5", "λ", "not -0.5"),
        ("penalty: lasso(1/0)", "1/0", "finite"),
        ("penalty: elastic_net(0.1, 2)", "2", "between 0 and 1"),
        ("penalty: elastic_net(0.1)", "elastic_net(0.1)", "needs its argument α"),
        ("penalty: elastic_net(λ, α)", "α", "needs a value"),
        ("penalty: lasso(a) + ridge(b)", "b", "Only one strength"),
        ("penalty: uniform_shrink(1, 2)", "2", "too many"),
        ("penalty: lasso(1) - ridge(1)", "ridge(1)", "subtracted"),
        ("penalty: 2*lasso(1)", "2*lasso(1)", "inside the brackets"),
        ("penalty: simplex", "simplex", "after 'constraint:'"),
        ("penalty: lasso(λ^2)", "λ^2", "multiple of λ"),
        ("penalty: lasso(λ); λ = 0.1, 1", "0.1, 1", "square brackets"),
        ("penalty: lasso(λ); λ = logspace(-3, 0, 5)", "logspace(-3, 0, 5)", "not exponents"),
        ("penalty: lasso(λ); λ = linspace(0, 1, 1e9)", "1e9", "at most"),
        ("penalty: lasso(1, factors={age: -1})", "{age: -1}", "at least 0"),
        ("penalty: lasso(1, factors={age: 2}) on size", "age", "not among"),
        ("penalty: lasso(1, factors=f)", "f", "number for each feature"),
        ('penalty: lasso(len("abc"))', "len", "not a function"),
        ("constraint: age > 0", "age > 0", ">="),
        ("constraint: age * size <= 1", "age * size", "not linear"),
        ("constraint: region >= 0", "region", "3 coefficients"),
        ("constraint: between(2, 1)", "between(2, 1)", "no number"),
        ("constraint: l1_ball(-1)", "-1", "at least 0"),
        ("constraint: increasing on region", "increasing on region", "needs an order"),
        ("constraint: simplex on size, age", "simplex on size, age", "intercept"),
        ("features: size, age; missing: mean; constraint: simplex", "simplex", "missing: mean"),
        ("features: age..size", "age..size", "write size..age"),
        ("features: size, y", "size, y", "is the response"),
        ("features: size except size", "size except size", "selects no"),
        ("group a = b; group b = a; penalty: lasso(1) on a", "a", "contains itself"),
        ("penalty: lasso(1); relax = 0.5", "relax", "write 'relax: …'"),
        ("penalty: lasso(λ); tune: cv(1)", "1", "at least 2"),
        ("penalty: lasso(λ); tune: cv(rule=best)", "best", "min, 1se"),
    ],
)
def test_a_mistake_is_marked_and_explained(spec, wrong, says):
    error = refusal(spec)
    assert marked(error) == wrong
    assert says in str(error)


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"lamda": 0.1}, "used nowhere"),
        ({"λ": 0.1, "params": {"lambda": 0.2}}, "twice"),
        ({"λ": "large"}, "must be a number"),
        ({"λ": float("nan")}, "must be a number"),
        ({"λ": []}, "must be a number"),
        ({"λ": [1, -1]}, "not -1"),
    ],
)
def test_bad_values_from_python_are_refused(options, says):
    assert says in str(refusal("penalty: lasso(λ)", **options))


def test_a_very_long_line_is_cut_around_the_mistake():
    error = refusal("features: " + "size, " * 500 + "agee" + ", size" * 500)
    assert marked(error) == "agee"
    assert len(str(error)) < 400


def test_control_characters_in_a_name_are_spelled_out():
    assert "\x1b" not in str(refusal('features: "\x1b[2Jage"'))


def test_a_spec_that_cannot_be_read_says_why(tmp_path):
    (binary := tmp_path / "binary.pen").write_bytes(b"response: \x81\x8d")
    assert "not text" in str(refusal(binary))
    assert "cannot read" in str(refusal(tmp_path / "absent.pen"))
    assert "first argument" in str(refusal(regression()[0]))

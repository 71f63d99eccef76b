import pytest
from builders import marked, regression

import pensolve
from pensolve import SolveError, SpecError
from pensolve.fitting.fitter import Fitter


def refusal(spec):
    with pytest.raises(SpecError) as caught:
        pensolve.fit(spec, *regression())
    return caught.value


@pytest.mark.parametrize(
    ("body", "part", "problem"),
    [
        ("norm1(b) + sum(sqrt(abs(b)))", "sqrt(abs(b))", "breaks the rules"),
        ("norm1(b) - norm2(b)", "- norm2(b)", "is concave"),
        ("sum(min(abs(b), 1))", "min(abs(b), 1)", "breaks the rules"),
        ("sum(b^3)", "b^3", "cannot be negative"),
        ("norm1(b) * norm2(b)", "norm1(b) * norm2(b)", "both vary"),
        ("sum(abs(b)^1e9)", "abs(b)^1e9", "exponent"),
        ("sum(abs(b) * log(0 - λ))", "log(0 - λ)", "not a finite number"),
        ("abs(b)", "abs(b)", "must be one number"),
        ("sum(b + diff(b))", "b + diff(b)", "differ in length"),
        ("norm1(c)", "c", "unknown name"),
        ("nrm1(b)", "nrm1", "norm1"),
        ("own(b, λ)", "own(b, λ)", "calls itself"),
    ],
)
def test_the_error_points_at_the_part_at_fault(body, part, problem):
    error = refusal(f"define penalty own(b, λ) = {body}\npenalty: own(1)")
    assert marked(error) == part
    assert problem in str(error)


@pytest.mark.parametrize("strength", ["0.1", "λ"])
def test_every_candidate_is_checked_before_any_solving(strength, spy):
    solved = spy(Fitter, "solve")
    spec = f"define penalty own(b, λ, α) = λ * (norm1(b) + (1 - α) * sum(b^2))\npenalty: own({strength}, α)"
    error = refusal(f"{spec}\nα = [0, 0.5, 2]")
    assert "α = 2" in str(error)
    assert marked(error) == "(1 - α) * sum(b^2)"
    assert not solved


def test_a_loss_is_checked_against_the_response():
    assert marked(refusal("define loss own(y, f) = 1 + y * exp(f)\nloss: own")) == "y * exp(f)"
    assert "no least value" in str(refusal("define loss own(y, f) = y - f\nloss: own"))


def test_separation_along_what_a_definition_leaves_free_is_reported():
    X, spec = regression()[0], "define penalty own(b) = sum(pos(b)^1.5); penalty: own; loss: logistic"
    with pytest.raises(SolveError, match="no finite solution"):
        pensolve.fit(spec, X, X[:, 0] < X[:, 0].mean())


@pytest.mark.parametrize(("body", "limit"), [("{0}(b) + {0}(b) + {0}(b) + {0}(b)", "5,000 parts"), ("{0}(b)", "deep")])
def test_calls_cannot_expand_without_limit(body, limit):
    lines = [f"define penalty p{at + 1}(b) = {body.format(f'p{at}')}" for at in range(40)]
    assert limit in str(refusal("\n".join(["define penalty p0(b) = norm1(b)", *lines])))


def test_built_in_and_repeated_names_are_refused():
    assert "built in" in str(refusal("define penalty Lasso(b) = norm1(b)"))
    assert "defined twice" in str(refusal("define penalty a(b) = norm1(b); define loss A(y, f) = abs(y - f)"))


def test_files_that_use_each_other_or_are_missing_are_refused(tmp_path):
    (tmp_path / "a.pen").write_text('use "b.pen"')
    assert "not a .pen file that exists" in str(refusal(tmp_path / "a.pen"))
    (tmp_path / "b.pen").write_text('use "./a.pen"')
    assert "uses itself" in str(refusal(tmp_path / "a.pen"))


def test_a_chain_of_files_has_a_limit(tmp_path):
    for at in range(102):
        (tmp_path / f"{at}.pen").write_text(f'use "{at + 1}.pen"')
    assert "at most 100 files" in str(refusal(tmp_path / "0.pen"))

"""A statement or an argument takes effect, or the user hears that it did not."""

import re

import numpy as np
import polars as pl
import pytest
from builders import close, homes

import pensolve
from pensolve import PensolveWarning

LASSO = "penalty: lasso(λ); λ = [1, 0.1]"
HOMES = homes().assign(part=np.arange(60) % 3)
ONES = np.ones(60)
CLASSES = homes().assign(y=np.arange(60) % 2)


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize(
    ("tune", "same"),
    [("aic", "cv"), ("bic", "cv"), ("loo(metric=mae)", "cv(metric=mae)"), ("rolling(4, rule=1se)", "cv(rule=1se)")],
)
def test_folds_that_are_passed_override_any_rule_and_say_so(tune, same, streams):
    data = pensolve.scan(pl.from_pandas(HOMES).lazy()) if streams else HOMES
    with pytest.warns(PensolveWarning, match=f"in place of 'tune: {tune[:3]}"):
        cv = pensolve.fit(f"{LASSO}; tune: {tune}", data, folds="part").cv
    expected = pensolve.fit(f"{LASSO}; tune: {same}", HOMES, folds="part").cv
    assert (cv.scheme, cv.metric, cv.rule) == ("cv", expected.metric, expected.rule)
    close(cv.scores, expected.scores, 1e-7)


@pytest.mark.parametrize(
    ("spec", "data", "says"),
    [
        ("constraint: increasing on age", HOMES, "'increasing on age' has no effect"),
        ("constraint: decreasing on age", HOMES, "age >= 0"),
        ("penalty: fused(1) on age", HOMES, "covers 1 feature"),
        ("penalty: smooth(1) on size, age", HOMES, "runs of 3 coefficients"),
        ("categorical: region, Y", CLASSES, "squared loss reads it as a number"),
        ("loss: logistic; levels y = 1, 0", CLASSES, "positive=label"),
    ],
)
def test_a_statement_that_does_nothing_draws_a_warning(spec, data, says):
    with pytest.warns(PensolveWarning, match=says):
        pensolve.fit(spec, data)


@pytest.mark.parametrize("form", [lambda table: table, lambda table: pensolve.scan(pl.from_pandas(table).lazy())])
@pytest.mark.parametrize("call", [pensolve.fit, pensolve.path, pensolve.compare, pensolve.explain])
def test_every_call_gives_that_warning_once(call, form):
    with pytest.warns(PensolveWarning) as warned:
        call(f"{LASSO}; constraint: increasing on age", form(HOMES))
    assert sum("has no effect" in str(warning.message) for warning in warned) == 1


@pytest.mark.parametrize(
    "spec",
    ["loss: logistic; categorical: y", "categorical: all except size, age", "constraint: increasing on size, age"],
)
def test_statements_that_do_what_they_say_draw_none(spec):
    assert not pensolve.fit(spec, CLASSES).warnings


def test_compare_says_that_it_leaves_out_relax():
    with pytest.warns(PensolveWarning, match="without 'relax'"):
        pensolve.compare("penalty: lasso(0.1); relax: 0", HOMES)


@pytest.mark.parametrize(
    "arguments",
    [{"y": "size", "weights": "part"}, {"offset": "part"}, {"offset": "age"}, {"weights": ONES, "offset": ONES}],
)
def test_explain_shows_the_same_arguments_with_and_without_data(arguments):
    spec = "response: y; offset: log(age); features: region"
    with_data, without = (
        re.findall(r"^  (y|w|offset|ηᵢ)  +(.*)", pensolve.explain(spec, data, **arguments), re.MULTILINE)
        for data in (HOMES, None)
    )
    assert len(without) == 4
    assert without == with_data


def test_explain_without_data_refuses_an_offset_that_the_loss_cannot_take():
    with pytest.raises(pensolve.SpecError, match="takes no offset"):
        pensolve.explain("loss: multinomial", offset="age")

import re

import numpy as np
from builders import EXAMPLES, close, homes, regression

import pensolve


def test_the_summary_reports_the_model_s_own_numbers():
    model = pensolve.fit(EXAMPLES / "diabetes.pen", EXAMPLES / "diabetes.csv")
    text, y = model.summary(), np.loadtxt(EXAMPLES / "diabetes.csv", delimiter=",", skiprows=1)[:, -1]
    trained, held_out = (
        1 - np.mean((y - fitted) ** 2) / y.var()
        for fitted in (model.predict(EXAMPLES / "diabetes.csv"), model.cv.predictions)
    )
    for part in "442 rows", "10-fold", "lasso(λ)", "Certified optimal", "native", f"{trained:.3f}", f"{held_out:.3f}":
        assert part in text
    for name, value in zip(["(intercept)", *model.feature_names], [model.intercept, *model.coef], strict=True):
        if value:
            close(float(re.search(rf"^ *{re.escape(name)} +(\S+)", text, re.MULTILINE)[1]), value, 1e-5)
        else:
            assert re.search(rf"exactly 0:.*\b{name}\b", text)


def test_a_large_model_has_a_short_summary():
    text = pensolve.fit("penalty: ridge(1)", *regression(20, 500)).summary()
    assert len(text.splitlines()) < 50
    assert "500 of 500 features in use" in text


def test_control_characters_in_a_column_s_name_are_spelled_out():
    text = pensolve.fit("", homes().rename(columns={"age": "\x1b[2Jage"})).summary()
    assert "\\x1b[2Jage" in text and "\x1b" not in text

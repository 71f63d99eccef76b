import numpy as np
from builders import STACK, close, homes, stack
from losses.outcomes import KINDS

import pensolve


def test_a_model_s_frame_has_the_intercept_and_each_feature():
    model = pensolve.fit("penalty: lasso(0.1)", homes())
    rows = zip(model.feature_names, model.coef, model.coef_std, strict=True)
    assert model.to_frame().columns == ["feature", "coef", "coef_std"]
    assert model.to_frame().rows() == [("(intercept)", model.intercept, None), *rows]


def test_a_model_without_an_intercept_has_no_row_for_one():
    model = pensolve.fit(STACK, *stack(), λ=1)
    assert model.to_frame()["feature"].to_list() == model.feature_names


def test_a_multinomial_frame_has_a_row_for_each_feature_and_class():
    model = pensolve.fit(*KINDS["multinomial"], λ=0.05)
    table = model.to_frame().pivot("class", index="feature", values="coef")
    assert table.columns[1:] == list(model.classes)
    close(table[:, 1:], np.vstack([model.intercept, model.coef]), 0)

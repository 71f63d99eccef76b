import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, TimeSeriesSplit, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

import pensolve
from pensolve.sklearn import StackingClassifier

SPEC = "loss: log_score; penalty: uniform_shrink(λ); constraint: simplex"
ESTIMATORS = [("logit", LogisticRegression()), ("bayes", GaussianNB())]


def sample(classes):
    return make_classification(150, 6, n_informative=4, n_classes=classes, flip_y=0.1, random_state=0)


def out_of_fold(X, y):
    return [cross_val_predict(estimator, X, y, method="predict_proba") for _, estimator in ESTIMATORS]


def test_weights_for_two_classes_are_those_of_a_fit_to_cross_val_predict():
    X, y = sample(2)
    direct = pensolve.fit(SPEC, np.column_stack([own[:, 1] for own in out_of_fold(X, y)]), y)
    assert_allclose(StackingClassifier(ESTIMATORS).fit(X, y).weights_, direct.coef, atol=1e-9)


def test_weights_for_three_classes_are_those_of_a_fit_to_cross_val_predict():
    X, y = sample(3)
    stack, probabilities = StackingClassifier(ESTIMATORS).fit(X, y), out_of_fold(X, y)
    direct = pensolve.fit(f"{SPEC}; group a = x0..x2; group b = x3..x5", np.hstack(probabilities), y)
    assert_array_equal(stack.oof_predictions_, np.stack(probabilities, axis=1))
    assert_array_equal(stack.weights_, direct.coef)
    refitted = np.hstack([estimator.predict_proba(X) for estimator in stack.estimators_])
    assert_allclose(stack.predict_proba(X), direct.predict_proba(refitted), rtol=1e-12)


def test_a_memorizing_estimator_gets_no_undue_weight():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 5))
    y = X[:, 0] > rng.logistic(size=len(X))
    stack = StackingClassifier([ESTIMATORS[0], ("1-NN", KNeighborsClassifier(1))]).fit(X, y)
    assert stack.named_estimators_["1-NN"].score(X, y) == 1
    assert stack.weights_[1] < 0.1


@pytest.mark.parametrize(
    "labels", [[False, True], [-1.0, 1.0], ["10", "9", "NA"], np.array(["", "a", "b"], object), [-7, 3, 2**60]]
)
def test_labels_of_any_type_come_back_as_they_were(labels):
    labels = np.asarray(labels)
    X, codes = sample(len(labels))
    by_label, by_code = (StackingClassifier(ESTIMATORS, params={"λ": 0.1}).fit(X, y) for y in (labels[codes], codes))
    assert_array_equal(by_label.classes_, labels, strict=True)
    assert_array_equal(by_label.predict(X), labels[by_code.predict(X)], strict=True)


def test_a_row_whose_class_its_training_fold_lacks_is_left_out():
    X, y = sample(2)
    y[:3] = -1
    stack = StackingClassifier(ESTIMATORS, cv=KFold(5), params={"λ": 0.01}).fit(X, y)
    assert not stack.oof_predictions_[:30, :, 0].any()
    assert stack.model_.training.rows_left_out == 3
    observed = stack.oof_predictions_[np.arange(3, len(y)), :, y[3:] + 1]
    assert_allclose(stack.weights_, pensolve.fit(SPEC, observed, λ=0.01).coef, rtol=1e-12)
    assert stack.predict_proba(X)[:, 0].all()


def test_a_split_that_trains_on_one_class_is_left_out():
    X, y = sample(2)
    y[:25] = 0
    assert StackingClassifier(ESTIMATORS, cv=TimeSeriesSplit(5)).fit(X, y).oof_rows_.tolist() == list(range(50, 150))


def test_an_estimator_without_probabilities_is_refused():
    with pytest.raises(ValueError, match=r"'svm' has no predict_proba.*CalibratedClassifierCV"):
        StackingClassifier([*ESTIMATORS, ("svm", LinearSVC())]).fit(*sample(2))


@pytest.mark.parametrize("loss", ["squared", "log_score(log=yes)"])
def test_a_loss_that_does_not_read_probabilities_is_refused(loss):
    with pytest.raises(pensolve.SpecError, match="loss: log_score"):
        StackingClassifier(ESTIMATORS, f"loss: {loss}; constraint: simplex").fit(*sample(2))


@pytest.mark.parametrize("classes", [2, 3])
def test_the_spec_knows_estimators_by_name(classes):
    spec = "loss: log_score; group both = logit, bayes; constraint: simplex on both and logit == 0.25"
    assert_allclose(StackingClassifier(ESTIMATORS, spec).fit(*sample(classes)).weights_, [0.25, 0.75], rtol=1e-9)

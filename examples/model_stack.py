"""Why a stack's weights must come from out-of-fold predictions.

On its own training rows, a model that memorizes looks perfect and takes all the weight.
The data are simulated (Friedman's first regression problem). Needs scikit-learn.
"""

import numpy as np
from sklearn.datasets import make_friedman1
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_squared_error
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsRegressor

import pensolve
from pensolve.sklearn import StackingRegressor

X, y = make_friedman1(2300, noise=2, random_state=0)
X_train, X_test, y_train, y_test = train_test_split(X, y, train_size=300, random_state=0)
estimators = {
    "ridge": Ridge(),
    "boosting": GradientBoostingRegressor(n_estimators=60, random_state=0),
    "10 neighbours": KNeighborsRegressor(10),
    "1 neighbour": KNeighborsRegressor(1),
}
stack = StackingRegressor(list(estimators.items())).fit(X_train, y_train)
print(stack.model_.summary())


def predictions(rows):
    return np.column_stack([estimator.predict(rows) for estimator in stack.estimators_])


in_sample = pensolve.fit("constraint: simplex", predictions(X_train), y_train)
in_sample_error = mean_squared_error(y_test, in_sample.predict(predictions(X_test)))
stack_error = mean_squared_error(y_test, stack.predict(X_test))

print(f"\n{'weights fitted':<16}{'in sample':>10}{'out of fold':>13}")
for name, wrong, right in zip(estimators, in_sample.coef, stack.weights_, strict=True):
    print(f"{name:<16}{wrong:>10.2f}{right:>13.2f}")
print(f"{'MSE on new rows':<16}{in_sample_error:>10.2f}{stack_error:>13.2f}")

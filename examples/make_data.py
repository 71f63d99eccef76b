"""Write diabetes.csv and diabetes_oof.csv: python examples/make_data.py [FOLDER]

The data are those of Efron, Hastie, Johnstone and Tibshirani (2004), as shipped with scikit-learn.
"""

import sys
from pathlib import Path

import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor

REGRESSORS = {
    "linear": LinearRegression(),
    "knn": make_pipeline(StandardScaler(), KNeighborsRegressor(15)),
    "svr": make_pipeline(StandardScaler(), SVR(C=50)),
    "forest": RandomForestRegressor(200, min_samples_leaf=5, max_features=0.5, random_state=0),
    "boosting": GradientBoostingRegressor(learning_rate=0.05, max_depth=2, random_state=0),
    "tree": DecisionTreeRegressor(max_depth=3, random_state=0),
}


def write_csv(file, names, columns):
    np.savetxt(file, np.column_stack(columns), fmt="%.10g", delimiter=",", header=",".join(names), comments="")


def main():
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent
    folder.mkdir(parents=True, exist_ok=True)

    diabetes = load_diabetes(scaled=False)
    X, y = diabetes.data, diabetes.target
    write_csv(folder / "diabetes.csv", [*diabetes.feature_names, "y"], [X, y])

    folds = KFold(5, shuffle=True, random_state=0)
    held_out = [cross_val_predict(regressor, X, y, cv=folds).round(3) for regressor in REGRESSORS.values()]
    write_csv(folder / "diabetes_oof.csv", [*REGRESSORS, "y"], [*held_out, y])


if __name__ == "__main__":
    main()

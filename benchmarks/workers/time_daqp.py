"""Time DAQP on a stack, together with forming the Gram matrix; each λ starts from the last one's active set."""

import daqp
import numpy as np
from protocol import load_job, serve_rows

INEQUALITY, EQUALITY = 0, 5

job = load_job()
rows, columns = job.X.shape


def fit_path():
    gram, identity = job.X.T @ job.X / rows, np.eye(columns)
    # The penalty's linear term is constant on the simplex, so only the Hessian changes with λ.
    linear = -job.y @ job.X / rows
    # DAQP reads the leading limits as bounds on the variables, and the last as that of the sum.
    lower, upper = np.append(np.zeros(columns), 1), np.append(np.full(columns, np.inf), 1)
    sense = np.array([INEQUALITY] * columns + [EQUALITY], dtype=np.intc)
    model, path = daqp.Model(), []
    for strength in job.lambdas:
        hessian = gram + strength * identity
        if path:
            model.update(H=hessian)
        else:
            model.setup(hessian, linear, np.ones((1, columns)), upper, lower, sense)
        weights, _, status, _ = model.solve()
        if status < 0:
            raise RuntimeError(f"DAQP's exit flag is {status} at λ = {strength:g}")
        path.append(weights.copy())
    return path


serve_rows("daqp", job, fit_path)

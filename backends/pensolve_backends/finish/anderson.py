"""Anderson's extrapolation of a linearly converging iteration."""

import numpy as np

from pensolve_backends.arrays import Floats

# Keeps the small least-squares problem solvable once the steps have become parallel.
RIDGE = 1e-12


def limit(results: Floats, steps: Floats) -> Floats:
    """Return the affine combination of an iteration's results whose steps most nearly cancel.

    Both arrays are iterations × coordinates, with any further axes in front.
    """
    changes = steps[..., :-1, :] - steps[..., -1:, :]
    gram = changes @ changes.mT
    gram += (RIDGE * gram + np.finfo(float).tiny) * np.eye(gram.shape[-1])
    shares = np.linalg.solve(gram, -changes @ steps[..., -1:, :].mT)
    return np.asarray(results[..., -1, :] + (shares.mT @ (results[..., :-1, :] - results[..., -1:, :]))[..., 0, :])

"""What cannot be fitted from sums over blocks of rows."""

import numpy as np

from pensolve import memory
from pensolve.data.roles import Inputs
from pensolve.fitting.fitter import Fitter
from pensolve.fitting.sample import SquaredSample
from pensolve.language.spec import Spec
from pensolve.streaming.opening import CannotStream
from pensolve.streaming.partitions import Partitions
from pensolve_backends.data.moments import Moments
from pensolve_backends.losses.squared import SquaredLoss
from pensolve_backends.native import Native

# Past this, one matrix of sums takes 200 MB, and a pass costs far more than it would on a working set.
MOST_FEATURES = 5000
MOST_FOLDS = 100
# The total, the blocks' sums on their way to it, and each fold's solver.
COPIES_OF_SUMS = 6


def require_streamable(spec: Spec, inputs: Inputs, partitions: Partitions, *, tunes: bool) -> None:
    """What shows without reading a row."""
    if not spec.family.streams:
        raise CannotStream(f"{spec.family.name} loss needs all the rows at once")
    if tunes and spec.tune.word.name == "loo" and inputs.folds is None:
        raise CannotStream("loo makes a fold of every row")
    if tunes and spec.tune.option("metric") == "auc":
        raise CannotStream("the AUC sorts all the held-out rows")
    if reason := partitions.unpaired(inputs):
        raise CannotStream(reason)


def require_few_features(count: int) -> None:
    if count > MOST_FEATURES:
        raise CannotStream(f"it has over {MOST_FEATURES:,} features")


def require_room_for_sums(folds: int, features: int) -> None:
    if folds > MOST_FOLDS:
        raise CannotStream(f"it has over {MOST_FOLDS} folds")
    if (size := COPIES_OF_SUMS * folds * features**2 * 8) > memory.available_bytes():
        raise CannotStream(f"the sums of {features:,} features in {folds} folds would take {memory.in_words(size)}")


def require_native(fitter: Fitter) -> None:
    """Other libraries can take squared loss as its moments, but a likelihood only as its rows."""
    binding = fitter.binding
    if binding.spec.family.is_squared:
        return
    if fitter.request.name not in ("auto", "native"):
        raise CannotStream(f"{fitter.request.name} needs all the rows of a {binding.spec.family.name} loss")
    zeros = np.zeros(binding.selector.size + 1)
    loss = SquaredLoss(Moments(1, zeros, zeros, np.eye(len(zeros))), None, intercept=True)
    for values in binding.names.paths_without_data():
        problem = fitter.problem(SquaredSample(loss, loss.marginals, 1, 1), fitter.paths(values)[0])
        if reason := Native().declines(problem):
            raise CannotStream(f"only native streams a {binding.spec.family.name} loss, and {reason}")

"""From a linear predictor to means, probabilities and labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

from pensolve.data.response import Class
from pensolve.errors import PensolveError
from pensolve_backends.arrays import Floats

TYPES = ("response", "link")


@dataclass(frozen=True)
class Outcome:
    """What a model predicts. η always has a last axis of outputs; for a mixture, it holds log probabilities."""

    loss: str
    link: str
    classes: tuple[Class, ...] | None
    positive: int

    @property
    def outputs(self) -> int:
        return len(self.classes) if self.classes and self.link in ("softmax", "mixture") else 1

    def mean(self, eta: Floats) -> Floats:
        """Return the mean or, with an output for each class, their probabilities. The hinge has only its score."""
        with np.errstate(over="ignore"):
            inverse = {"log": np.exp, "mixture": np.exp, "logit": expit, "softmax": lambda eta: softmax(eta, axis=-1)}
            return squeezed(inverse.get(self.link, np.asarray)(eta))

    def probabilities(self, eta: Floats) -> Floats:
        if self.link == "logit":
            both: Floats = expit(np.concatenate([-eta, eta], axis=-1))
            return both if self.positive else both[..., ::-1]
        if eta.shape[-1] == 1:
            raise PensolveError(f"a model with {self.loss} loss gives no class probabilities")
        return self.mean(eta)

    def class_numbers(self, eta: Floats) -> NDArray[np.intp]:
        if eta.shape[-1] > 1:
            return np.asarray(eta.argmax(axis=-1))
        return np.where(eta[..., 0] > 0, self.positive, 1 - self.positive)

    def predict(self, eta: Floats, type: str) -> NDArray[Any]:
        """Return labels for classes, with None for a row that could not be predicted; otherwise the mean."""
        if type not in TYPES:
            raise PensolveError(f"type is 'response' or 'link', not {type!r}. For probabilities, use predict_proba.")
        if type == "link":
            return squeezed(eta)
        if self.classes is None:
            return self.mean(eta)
        labels, unknown = np.array(self.classes)[self.class_numbers(eta)], np.isnan(eta).any(axis=-1)
        return np.where(unknown, np.array(None), labels) if unknown.any() else labels


def squeezed(values: Floats) -> Floats:
    """Drop the outputs axis where there is one output."""
    return values[..., 0] if values.shape[-1] == 1 else values

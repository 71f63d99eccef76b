"""A likelihood of a linear predictor, as a function of the coefficients, summed over blocks of rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import iadd

import numpy as np

from pensolve_backends.arrays import Floats, Indices
from pensolve_backends.data.design import Root
from pensolve_backends.losses.likelihood import Likelihood
from pensolve_backends.losses.predictor import Predictor
from pensolve_backends.losses.rowwise import RowWise
from pensolve_backends.threads import blocks, in_parallel
from pensolve_backends.units import Units

# Enough rows for NumPy's work on a block to outweigh the calls, which threads cannot make at the same time.
# Several outputs need fewer, down to what a Hessian's product needs to outweigh its sum with the others.
BLOCK_ROWS, FEWEST_ROWS = 8192, 2048
PREDICTOR_CELLS = 2**22
# A sample with this many rows for each coefficient has much the shape of the whole Hessian.
FLOOR_ROWS = 8
# With fewer rows, Newton's time goes on solving its models, and not on gradients.
ROUGH_ROWS = 2000


@dataclass(frozen=True)
class Summed:
    """Implements `Curved`, in solver units."""

    likelihood: Likelihood
    predictor: Predictor
    units: Units

    @property
    def gauge(self) -> int:
        """How many intercepts are held to a sum of 0, since the likelihood cannot tell a common shift of them."""
        outputs = self.predictor.outputs
        return outputs if self.predictor.ones and outputs > 1 else 0

    def evaluate(self, coef: Floats) -> tuple[Floats, Floats]:
        def of_part(likelihood: Likelihood, predictor: Predictor) -> list[Floats]:
            values, gradients = [], []
            for points in blocks(len(coef), PREDICTOR_CELLS // predictor.offset.size):
                found, slopes = likelihood.evaluate(predictor(coef[points]))
                values.append(found)
                gradients.append(predictor.adjoint(slopes))
            return [np.concatenate(values, dtype=float), gradients[0] if len(gradients) == 1 else np.vstack(gradients)]

        values, gradients = self._sum(of_part)
        if self.gauge:
            total = coef[:, -self.gauge :].sum(axis=1)
            values += total**2 / 2
            gradients[:, -self.gauge :] += total[:, None]
        return values, gradients

    def hessian(self, coef: Floats, columns: Indices) -> Floats:
        def of_part(likelihood: Likelihood, predictor: Predictor) -> list[Floats]:
            return [likelihood.hessian(predictor(coef[None])[0], predictor, columns).astype(float, copy=False)]

        (hessian,), intercepts = self._sum(of_part), np.flatnonzero(columns >= len(coef) - self.gauge)
        hessian[np.ix_(intercepts, intercepts)] += 1
        return hessian

    def hessian_floor(self, coef: Floats, columns: Indices) -> tuple[Floats, Floats]:
        """Return the middle point's Hessian on a sample of rows, and what a steady likelihood keeps of it at each."""
        rows = slice(None, None, max(1, self.predictor.offset.shape[1] // (FLOOR_ROWS * len(columns))))
        sample = (
            self.likelihood.take(rows)
            if rows.step > 1
            and self.predictor.features <= FLOOR_ROWS * len(columns)
            and not self.predictor.design.is_sparse
            else None
        )
        part = Summed(sample, self.predictor.take(rows), self.units) if sample else self
        eta, middle = part.predictor(coef), len(coef) // 2
        eta -= eta[middle].copy()
        spans = eta.max(axis=(1, 2), initial=0) - eta.min(axis=(1, 2), initial=0)
        return part.hessian(coef[middle], columns), np.exp(-spans)

    @cached_property
    def rough(self) -> "Summed | None":
        """The same loss in single precision, which takes under half the time; if it has enough rows to gain."""
        design = self.predictor.design
        height, width = design.matrix.shape
        if design.is_sparse or height < max(2 * width, ROUGH_ROWS):
            return None
        with np.errstate(over="ignore"):  # what overflows here is left to the exact loss
            if not (likelihood := self.likelihood.take(slice(None), np.float32)):
                return None
            predictor = Predictor(design.in_single(), self.predictor.offset.astype(np.float32), self.predictor.ones)
        return Summed(likelihood, predictor, self.units)

    def root(self, coef: Floats, columns: Indices, damping: float) -> Root:
        assert isinstance(self.likelihood, RowWise)
        curvatures = self.likelihood.row_curvatures(self.predictor(coef[None])[0]) / self.units.objective
        return self.predictor.root(columns, curvatures + damping * self.likelihood.shares / self.units.predictor**2)

    @cached_property
    def _parts(self) -> list[tuple[Likelihood, Predictor]]:
        matrix = self.predictor.design.matrix
        rows = blocks(matrix.shape[0], max(BLOCK_ROWS // self.predictor.outputs, FEWEST_ROWS))
        divisible = isinstance(matrix, np.ndarray) and len(rows) > 1
        parts = [(self.likelihood.take(part, matrix.dtype), part) for part in rows if divisible]
        return [(part, self.predictor.take(at)) for part, at in parts if part] or [(self.likelihood, self.predictor)]

    def _sum(self, of_part: Callable[[Likelihood, Predictor], list[Floats]]) -> list[Floats]:
        def quietly(part: tuple[Likelihood, Predictor]) -> list[Floats]:
            with np.errstate(all="ignore"):  # a trial step may overflow, and is then rejected
                return [np.multiply(total, 1 / self.units.objective, out=total) for total in of_part(*part)]

        with np.errstate(all="ignore"):
            return reduce(lambda a, b: list(map(iadd, a, b)), in_parallel(quietly, self._parts))

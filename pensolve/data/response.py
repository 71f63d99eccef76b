"""The response, in the form that its loss reads."""

from dataclasses import dataclass, replace

import numpy as np

from pensolve_backends.arrays import Floats, Indices, Mask

Class = str | int | float | bool


def as_classes(labels: list[Class]) -> tuple[Class, ...]:
    """Whole numbers too long for an array or a table to hold are taken as text."""
    return tuple(map(str, labels) if np.array(labels).dtype == object else labels)


@dataclass(frozen=True)
class Response:
    """`values` are numbers, or 0 and 1, ±1 or class numbers; for a log score, the log of each row's largest density.

    With classes, `codes` gives each row's place among them, and `positive` the place of the one that η favours.
    """

    values: Floats
    classes: tuple[Class, ...] | None = None
    codes: Indices | None = None
    positive: int = 1
    event: Mask | None = None

    def take(self, rows: Indices | slice) -> "Response":
        codes = None if self.codes is None else self.codes[rows]
        event = None if self.event is None else self.event[rows]
        return replace(self, values=self.values[rows], codes=codes, event=event)

    @property
    def strata(self) -> Indices | None:
        """What folds should share out evenly: classes, or events."""
        return self.codes if self.event is None else self.event.astype(np.int64)

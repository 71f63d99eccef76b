"""What a job asks of its data, and the answers for rows that are in memory."""

from dataclasses import dataclass
from typing import Protocol

from pensolve.binding.terms import Binding
from pensolve.data.dataset import Dataset
from pensolve.data.description import Description
from pensolve.fitting.sample import Sample
from pensolve.fitting.samples import Samples
from pensolve.tuning.holdout import Split
from pensolve.tuning.loaded_split import LoadedSplit


class Source(Protocol):
    @property
    def description(self) -> Description: ...

    def all_rows(self, binding: Binding) -> Sample: ...

    def split(self, binding: Binding) -> Split:
        """Deal the rows into the folds of the spec's tuning rule."""


@dataclass(frozen=True)
class Loaded:
    """Implements `Source`."""

    dataset: Dataset

    @property
    def description(self) -> Description:
        return self.dataset.description

    def all_rows(self, binding: Binding) -> Sample:
        return Samples(self.dataset, binding).whole

    def split(self, binding: Binding) -> Split:
        return LoadedSplit(self.dataset, binding)

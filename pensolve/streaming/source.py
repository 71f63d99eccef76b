"""Streamed data, as a job sees it."""

from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from pensolve.binding.terms import Binding
from pensolve.data.description import Description
from pensolve.data.domains import refuse_only_zeros
from pensolve.data.roles import Inputs
from pensolve.fitting.sample import Sample
from pensolve.fitting.samples import refuse_tiny
from pensolve.language.spec import Spec
from pensolve.streaming.census import Census, take_census
from pensolve.streaming.dealing import Labeller, make_deal
from pensolve.streaming.merging import merged
from pensolve.streaming.obstacles import require_room_for_sums, require_streamable
from pensolve.streaming.partitions import Partitions
from pensolve.streaming.plan import make_plan
from pensolve.streaming.reader import Reader, Subset, Summary
from pensolve.streaming.rounds import Rounds
from pensolve.streaming.samples import make_sample
from pensolve.streaming.split import StreamedSplit
from pensolve.tuning.folds import DEFAULT_FOLDS
from pensolve.tuning.holdout import Split


@dataclass(frozen=True)
class Streamed:
    """Implements `Source`. Each of its two methods makes one pass."""

    partitions: Partitions
    census: Census

    @staticmethod
    def of(spec: Spec, inputs: Inputs, partitions: Partitions, *, tunes: bool) -> "Streamed":
        """Take the census, or raise `CannotStream`. The rows can be split only if the caller `tunes`."""
        require_streamable(spec, inputs, partitions, tunes=tunes)
        census = take_census(make_plan(spec, inputs, partitions), partitions, tunes=tunes)
        folds = (
            len(census.parts["folds"].weights) if "folds" in census.parts else spec.tune.option("k") or DEFAULT_FOLDS
        )
        require_room_for_sums(folds if tunes else 1, len(census.description.encoding.feature_names))
        return Streamed(partitions, census)

    @property
    def description(self) -> Description:
        return self.census.description

    def all_rows(self, binding: Binding) -> Sample:
        return self._summarized(binding, None)[1]

    def split(self, binding: Binding) -> Split:
        deal = make_deal(binding.spec.tune, self.census)
        rounds, whole, summaries = self._summarized(binding, deal.label)
        outcome = self.description.outcome
        return StreamedSplit(binding, outcome, rounds, whole, deal, summaries, has_gaps=self.census.has_gaps)

    def _summarized(self, binding: Binding, label: Labeller | None) -> tuple[Rounds, Sample, dict[int, Summary]]:
        """Return what makes further passes, the sample of all the rows, and each cell's sums."""
        census, encoding, is_squared = self.census, self.description.encoding, binding.spec.family.is_squared
        rows = {key: sum(counts.values()) for key, counts in census.counts.items()}
        reader = Reader(census.plan, encoding, census.classes, rows, is_squared and binding.weights_sum_to_one, label)
        means = None
        if encoding.means is not None:
            means = np.zeros(encoding.starts[-1])
            means[encoding.starts[encoding.numeric]] = encoding.means
        found = self.partitions.total(partial(reader.summaries, means), "Summing", census.plan.wanted)
        assert found is not None
        summaries, orders = found
        total: Summary = reduce(merged, summaries.values())
        refuse_tiny(total.moments.marginals, is_squared, self.description)
        if not total.moments.marginals.means[-1]:
            refuse_only_zeros(binding.spec, census.plan.blank.parts["y"])
        rounds = Rounds(self.partitions, replace(reader, orders=orders))
        return rounds, make_sample(binding, rounds, Subset(means=means), total), summaries

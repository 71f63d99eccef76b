"""One call's spec, data and options, bound together."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from pensolve.binding.hyperparameters import Hyperparameters, resolve_hyperparameters
from pensolve.binding.idle import warn_of_idle_statements
from pensolve.binding.terms import Binding
from pensolve.data.dataset import Dataset, load_dataset
from pensolve.data.roles import Inputs
from pensolve.errors import SpecError
from pensolve.fitting.assembly import Assembler
from pensolve.fitting.backends import BackendLike, requested_backend
from pensolve.fitting.fitted import Method
from pensolve.fitting.fitter import Fitter
from pensolve.fitting.pls import PartialLeastSquares
from pensolve.fitting.relaxed import Relaxed
from pensolve.fitting.sample import Sample
from pensolve.language.arithmetic import Values
from pensolve.language.columns import Selector
from pensolve.language.names import english, greek
from pensolve.language.spec import Spec
from pensolve.language.statements import SpecLike, parse
from pensolve.memory import refusing_exhaustion
from pensolve.results.coef_path import CoefPath
from pensolve.source import Loaded, Source
from pensolve.streaming.opening import CannotStream, opened
from pensolve.tuning.grid import Axis
from pensolve_backends.threads import threads


@contextmanager
def working(n_jobs: int | None) -> Iterator[None]:
    """Hold a call to its threads, and report running out of memory as an error of pensolve's."""
    with threads(n_jobs), refusing_exhaustion():
        yield


def read_spec(
    spec: SpecLike, params: Mapping[str, Any] | None, keywords: Mapping[str, Any]
) -> tuple[Spec, Hyperparameters]:
    parsed, passed = parse(spec), {}
    if not (isinstance(params, Mapping | None) and all(isinstance(name, str) for name in params or ())):
        raise SpecError(f"params must be a dict from names to values, not {params!r}")
    for name, value in [*(params or {}).items(), *keywords.items()]:
        if english(name) in passed:
            raise SpecError(f"{greek(english(name))} is passed twice")
        passed[english(name)] = value
    return parsed, resolve_hyperparameters(parsed, {name: value for name, value in passed.items() if value is not None})


@dataclass(frozen=True)
class Job:
    source: Source
    fitter: Fitter
    n_jobs: int | None = None
    progress: bool | None = None

    @staticmethod
    def bind(
        spec: Spec,
        names: Hyperparameters,
        inputs: Inputs,
        backend: BackendLike,
        n_jobs: int | None = None,
        progress: bool | None = None,
        *,
        tunes: bool = True,
    ) -> "Job":
        """Unless the caller `tunes`, it will hold no rows out."""
        request = requested_backend(spec, backend)

        def on(source: Source) -> Job:
            encoding = source.description.encoding
            candidates = encoding.candidates.members if encoding.candidates else {}
            groups = {name: group for name, group in spec.groups.items() if name not in candidates}
            binding = Binding(spec, names, Selector(encoding.lookup, groups), encoding)
            return Job(source, Fitter(binding, request), n_jobs, progress)

        def accepted(job: Job) -> Job:
            warn_of_idle_statements(job.binding, job.source.description)
            return job

        if not isinstance(data := opened(inputs, progress), Inputs):
            from pensolve.streaming.obstacles import require_native
            from pensolve.streaming.source import Streamed

            tunes = tunes and bool(names.varying or any(use.word.sums_to_one for use in spec.uses))
            try:
                job = on(Streamed.of(spec, inputs, data, tunes=tunes))
                require_native(job.fitter)
                return accepted(job)
            except CannotStream as obstacle:
                reason = str(obstacle)
            data = data.loaded(inputs, reason)
        return accepted(on(Loaded(load_dataset(spec, data))))

    @property
    def dataset(self) -> Dataset:
        """The rows themselves, for the work that never streams."""
        assert isinstance(self.source, Loaded)
        return self.source.dataset

    @property
    def binding(self) -> Binding:
        return self.fitter.binding

    @property
    def names(self) -> Hyperparameters:
        return self.binding.names

    @property
    def method(self) -> Method:
        spec = self.binding.spec
        return PartialLeastSquares(self.fitter) if spec.method else Relaxed(self.fitter) if spec.relax else self.fitter

    def all_rows(self) -> Sample:
        return self.source.all_rows(self.binding)

    def path_values(self, sample: Sample) -> Values:
        """Return the hyperparameters' values, with an array for the one that varies, if any does."""
        if len(varying := self.names.varying) > 1:
            advice = "Give all but one a single value, or use fit to tune them together."
            raise SpecError(f"only one name can vary here, but {' and '.join(map(greek, varying))} do", advice=advice)
        if self.names.unset is None:
            return {**self.names.fixed, **self.names.candidates}
        axis = Axis(self.fitter, sample, self.names.unset, self.names.fixed)
        return {**self.names.fixed, axis.name: np.sort(axis.values(axis.grid().strengths))[::-1]}

    def path(self) -> CoefPath:
        name = next(iter(self.names.varying or self.names.in_path_order(self.names.fixed)), None)
        if name is None:
            raise SpecError("a path needs a hyperparameter to vary", advice="Write lasso(λ), say, or use fit.")
        sample = self.all_rows()
        values = self.path_values(sample)
        fitted = self.method.fit(sample, {**values, name: np.atleast_1d(values[name])})
        return self.assembler(sample).path(fitted, name, complete=True)

    def assembler(self, sample: Sample) -> Assembler:
        return Assembler(self.source.description, self.fitter, self.method, sample, self.n_jobs)

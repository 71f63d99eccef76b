"""Make models and paths from fits on all rows."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from pensolve.binding.formulas import formula_sections
from pensolve.data.description import Description
from pensolve.errors import SolveError, SpecError
from pensolve.fitting.failures import where
from pensolve.fitting.fitted import Fitted, Method
from pensolve.fitting.fitter import Fitter
from pensolve.fitting.sample import Sample, SquaredSample
from pensolve.language.arithmetic import values_at
from pensolve.language.candidates import distinct_candidates
from pensolve.language.names import greek
from pensolve.results.bayes import describe_prior
from pensolve.results.coef_path import CoefPath
from pensolve.results.model import Formula, Model, Training
from pensolve.results.outcome import squeezed
from pensolve_backends.threads import threads


@dataclass(frozen=True)
class Assembler:
    """Calling it fits one more model, which is how a path solves at a new value."""

    data: Description
    fitter: Fitter
    method: Method
    sample: Sample
    n_jobs: int | None

    def __call__(self, values: dict[str, float]) -> Model:
        single = {name: distinct_candidates(value, greek(name)) for name, value in values.items()}
        if several := [name for name, numbers in single.items() if len(numbers) > 1]:
            raise SpecError(f"{greek(several[0])} must be one number here")
        with threads(self.n_jobs):
            return self.model(self.method.fit(self.sample, {name: value[0] for name, value in single.items()}), 0, [])

    def path(self, fitted: Fitted, name: str, *, complete: bool) -> CoefPath:
        """Points without a fit are an error if the path must be complete, and are otherwise left out."""
        kept = slice(None) if (exists := fitted.exists).all() else exists
        if complete and kept is exists:
            _require_fit(fitted, int(exists.argmin()))
        return CoefPath(
            name=name,
            lambdas=np.array(fitted.values[name])[kept],
            coef=squeezed(fitted.coef[kept]),
            intercept=squeezed(fitted.intercept[kept]),
            objective=fitted.objective[kept],
            backends=list(compress(fitted.backends, exists.tolist())),
            params={other: value for other, value in values_at(fitted.values, 0).items() if other != name},
            encoding=self.data.encoding,
            outcome=self.data.outcome,
            scales=self.fitter.scales(self.sample),
            refit=self,
        )

    def model(self, fitted: Fitted, point: int, notes: list[str]) -> Model:
        _require_fit(fitted, point)
        data, binding, values = self.data, self.fitter.binding, values_at(fitted.values, point)
        spec, coef, intercept = binding.spec, fitted.coef[[point]], fitted.intercept[[point]]
        (lack,), null = self.sample.lack_of_fit(binding.loss_arguments(values), coef, intercept)
        statements = (spec.loss, spec.method, *spec.penalties, *spec.constraint)
        terms = [term.span.one_line or "squared" for term in statements if term]
        training = Training(
            response=data.response_name,
            terms=[f"{terms[0]} loss", *terms[1:], *([f"relax: {spec.relax.span.text}"] if spec.relax else [])],
            rows=data.rows,
            rows_left_out=data.rows_given - data.rows,
            has_intercept=binding.intercept,
            standardized=binding.standardize,
            loss=float(lack),
            null_loss=float(null),
            prior=self._prior(values, lack),
            notes=notes,
        )
        sections = formula_sections(binding, data, None)
        return Model(
            spec=spec.text,
            coef=squeezed(coef[0]),
            coef_std=squeezed(coef[0] * self.fitter.scales(self.sample)[:, None]),
            intercept=intercept[0] if intercept.size > 1 else float(intercept[0, 0]),
            params=values,
            objective=float(fitted.objective[point]),
            backend=fitted.backends[point],
            certificate=fitted.details.certificate(point),
            encoding=data.encoding,
            outcome=data.outcome,
            training=training,
            components=fitted.details.components(point),
            formulas=tuple(Formula(heading, *row) for heading, rows in sections.items() for row in rows),
        )

    def _prior(self, values: dict[str, float], lack: float) -> str | None:
        binding = self.fitter.binding
        spec = binding.spec
        plain = all(use.word.is_elastic_net for use in spec.penalty) and not (spec.prior or spec.relax)
        if not (plain and spec.family.is_likelihood):
            return None
        penalties = self.fitter.penalty_terms(self.sample, values)
        noise = float(np.sqrt(2 * lack)) if isinstance(self.sample, SquaredSample) else None
        prior = describe_prior(penalties, self.sample.total_weight, noise, standardized=binding.standardize)
        return prior and f"{'Within the constraints, the' if spec.constraint else 'The'} penalty amounts to {prior}."


def _require_fit(fitted: Fitted, point: int) -> None:
    if not fitted.exists[point]:
        raise SolveError(
            f"the relax refit does not exist{where(fitted.values, point)}: without the penalty, the features kept "
            "outnumber the rows or separate the outcomes.\nUse a stronger penalty, or relax: 1."
        )

"""The text of `explain`: the formulas, how hyperparameters get their values, and why a backend was chosen."""

import math

from pensolve.binding.formulas import formula_sections
from pensolve.binding.hyperparameters import Hyperparameters
from pensolve.binding.terms import Binding
from pensolve.data.description import Description
from pensolve.data.roles import Inputs
from pensolve.errors import BackendError
from pensolve.fitting.backends import NOT_AN_OPTIMIZATION, all_backends, choose_backends
from pensolve.fitting.fitter import Fitter
from pensolve.fitting.sample import Sample
from pensolve.inspection.stand_ins import AnyFeatures, any_rows, with_arguments
from pensolve.language.names import greek
from pensolve.language.spec import BackendName, Spec
from pensolve.text import aligned
from pensolve.tuning.folds import DEFAULT_FOLDS
from pensolve.tuning.grid import POINTS
from pensolve_backends.problem import Problem

# Making a loss fits its null model, so of many candidates, only this many are tried that far. A fit tries them all.
MOST_PROBLEMS = 100


def explain_without_data(spec: Spec, names: Hyperparameters, inputs: Inputs, request: BackendName) -> str:
    binding = Binding(with_arguments(spec, inputs), names, AnyFeatures(), None)
    return explain_fit(Fitter(binding, request), any_rows(binding), None)


def explain_fit(fitter: Fitter, sample: Sample, data: Description | None) -> str:
    binding = fitter.binding
    paths = [path for values in binding.names.paths_without_data() for path in fitter.paths(values)]
    stride = math.ceil(len(paths) / MOST_PROBLEMS)
    for later, path in zip(reversed(range(len(paths))), paths, strict=True):  # lowering checks every candidate
        if later % stride:
            binding.loss_arguments(path)
            fitter.terms(sample, path)
        else:
            problem = fitter.problem(sample, path)
    sections = formula_sections(binding, data, problem) | {
        "Hyperparameters": _hyperparameters(binding),
        "Backends": _backends(fitter.request, problem, binding.spec),
    }
    return "\n\n".join(
        "\n  ".join([title, *aligned(rows, "<" * len(rows[0]))]) for title, rows in sections.items() if rows
    )


def _hyperparameters(binding: Binding) -> list[list[str]]:
    names, tune = binding.names, binding.spec.tune
    rows = [[greek(name), f"{value:g}"] for name, value in names.fixed.items()]
    rows += [
        [greek(name), f"{len(at):,} candidates, from {at[0]:g} to {at[-1]:g}"] for name, at in names.candidates.items()
    ]
    if names.unset:
        rows.append([greek(names.unset), f"the automatic grid of {POINTS} values, which follows the data"])
    if names.varying:
        defaults = {"k": None if tune.option("folds") else DEFAULT_FOLDS, "metric": binding.metric}
        options = {argument.name: tune.option(argument.name) for argument in tune.word.arguments}
        spelled = {
            name: defaults.get(name) if value is None else getattr(value, "text", value)
            for name, value in options.items()
        }
        arguments = ", ".join(f"{name}={value}" for name, value in spelled.items() if value is not None)
        rows.append(["tuned by", f"{tune.word.formula}: {tune.word.name}" + f"({arguments})" * bool(arguments)])
    return rows


def _backends(request: BackendName, problem: Problem, spec: Spec) -> list[list[str]]:
    if spec.method:
        return [["native", f"chosen: {NOT_AN_OPTIMIZATION}, so the others decline"]]
    try:
        chosen, *fallbacks = (backend.name for backend in choose_backends(request, problem))
    except BackendError:
        chosen, fallbacks = "", []
    rows = []
    for backend in all_backends(request):
        if reason := backend.declines(problem):
            verdict = f"{'was asked for, but ' * (backend.name == request.name)}declines: {reason}"
        elif backend.name == chosen:
            verdict = "chosen: " + ("the fastest that takes this problem" if request.name == "auto" else "asked for")
        else:
            verdict = "takes it too" + (", and takes over if that fails" * (backend.name in fallbacks))
        rows.append([backend.name, verdict])
    return rows

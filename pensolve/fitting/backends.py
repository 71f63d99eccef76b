"""Choose backends by asking each whether it declines."""

from pensolve.errors import BackendError, SpecError, suggestion
from pensolve.language.spec import BackendName, Spec, parse
from pensolve_backends.external.cvxpy import Cvxpy
from pensolve_backends.external.osqp import Osqp
from pensolve_backends.native import Native
from pensolve_backends.problem import Backend, Problem


def requested_backend(spec: Spec, passed: str | None) -> BackendName:
    if passed is None:
        return spec.backend
    try:
        return parse(f"backend: {passed}").backend
    except SpecError:
        advice = suggestion(str(passed), ["auto", *(backend.name for backend in all_backends(BackendName()))])
        raise BackendError(f"there is no backend {passed!r}. {advice}") from None


def all_backends(request: BackendName) -> list[Backend]:
    """Return every backend, fastest first."""
    return [Native(), Osqp(), Cvxpy(request.solver)]


def choose_backends(request: BackendName, problem: Problem) -> list[Backend]:
    """Return the backends to try, in order."""
    if request.name == "auto":
        return [backend for backend in all_backends(request) if backend.declines(problem) is None]
    backend = next(backend for backend in all_backends(request) if backend.name == request.name)
    if reason := backend.declines(problem):
        able = " or ".join(other.name for other in choose_backends(BackendName(), problem))
        raise BackendError(f"{backend.name} declines this problem: {reason}.\nUse {able}, or leave the choice to auto.")
    return [backend]

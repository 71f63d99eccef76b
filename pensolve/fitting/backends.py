"""Choose backends by asking each whether it declines."""

from pensolve.errors import BackendError, SpecError, suggestion
from pensolve.language.spec import BackendName, Spec
from pensolve.language.statements import parse
from pensolve_backends.external.cvxpy import Cvxpy
from pensolve_backends.external.osqp import Osqp
from pensolve_backends.native import Native
from pensolve_backends.problem import Backend, Problem

NOT_AN_OPTIMIZATION = "PLS is an algorithm, and not an optimization problem"


def requested_backend(spec: Spec, passed: str | None) -> BackendName:
    try:
        request = spec.backend if passed is None else parse(f"backend: {passed}").backend
    except SpecError:
        advice = suggestion(str(passed), ["auto", *(backend.name for backend in all_backends(BackendName()))])
        raise BackendError(f"there is no backend {passed!r}. {advice}") from None
    if spec.method and request.name not in ("auto", "native"):
        raise BackendError(f"{request.name} declines this problem: {NOT_AN_OPTIMIZATION}.\nUse native.")
    return request


def all_backends(request: BackendName) -> list[Backend]:
    """Return every backend, fastest first."""
    return [Native(), Osqp(), Cvxpy(request.solver)]


def choose_backends(request: BackendName, problem: Problem) -> list[Backend]:
    """Return the backends to try, in order."""
    if request.name == "auto":
        able = [backend for backend in all_backends(request) if backend.declines(problem) is None]
        # On a loss with a kink, OSQP is slow and often fails, so it goes last.
        return sorted(able, key=lambda backend: problem.loss.has_kink and isinstance(backend, Osqp))
    backend = next(backend for backend in all_backends(request) if backend.name == request.name)
    if reason := backend.declines(problem):
        others = " or ".join(other.name for other in choose_backends(BackendName(), problem))
        raise BackendError(f"{backend.name} declines this problem: {reason}.\nUse {others}, or auto.")
    return [backend]

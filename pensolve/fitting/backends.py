"""Choose backends by asking each whether it declines."""

from pkgutil import resolve_name

from pensolve.errors import BackendError, SpecError, suggestion
from pensolve.fitting.plugins import Plugin, Solver, installed_names
from pensolve.language.spec import BackendName, Spec
from pensolve.language.statements import parse
from pensolve.language.vocabulary import BACKENDS, BUILT_IN_BACKENDS
from pensolve_backends.external.cvxpy import Cvxpy
from pensolve_backends.problem import Backend, Problem

BackendLike = str | Solver | type[Solver] | None
OWN = [resolve_name(address) for address in BUILT_IN_BACKENDS.values()]
NOT_AN_OPTIMIZATION = "PLS is an algorithm, and not an optimization problem"


def requested_backend(spec: Spec, passed: object) -> BackendName:
    """`passed` is a name, an object with `declines` and `solve`, or None to follow the spec."""
    if hasattr(passed, "declines") and hasattr(passed, "solve"):
        request = BackendName(str(getattr(passed, "name", type(passed).__name__)), given=passed)
        if request.name in BACKENDS:
            raise BackendError(f"a backend that is passed in needs a name of its own, not {request.name}")
    else:
        try:
            request = spec.backend if passed is None else parse(f"backend: {passed}").backend
        except SpecError:
            advice = suggestion(str(passed), [*BACKENDS, *installed_names()])
            raise BackendError(f"there is no backend {passed!r}. {advice}") from None
    if spec.method and request.name not in ("auto", "native"):
        raise BackendError(f"{request.name} declines this problem: {NOT_AN_OPTIMIZATION}.\nUse native.")
    return request


def all_backends(request: BackendName) -> list[Backend]:
    """Return our own backends, fastest first, and then those installed or passed."""
    others = [Plugin(name) for name in installed_names() if name not in (*BACKENDS, request.name)]
    return [*_own_backends(request), *others, *_plugin(request)]


def choose_backends(request: BackendName, problem: Problem) -> list[Backend]:
    """Return the backends to try, in order. Other people's are used only when asked for."""
    own = _own_backends(request)
    if request.name == "auto":
        if not (able := [backend for backend in own if backend.declines(problem) is None]):
            reasons = "".join(f"\n  {backend.name}: {backend.declines(problem)}" for backend in own)
            raise BackendError(f"no backend takes this problem:{reasons}")
        # On a loss with a kink, OSQP is slow and often fails, so it goes last.
        return sorted(able, key=lambda backend: problem.loss.has_kink and backend.name == "osqp")
    backend = next(backend for backend in (*_plugin(request), *own) if backend.name == request.name)
    if reason := backend.declines(problem):
        others = " or ".join(other.name for other in choose_backends(BackendName(), problem))
        raise BackendError(f"{backend.name} declines this problem: {reason}.\nUse {others}, or auto.")
    return [*backend.in_order(problem)] if isinstance(backend, Cvxpy) else [backend]


def _own_backends(request: BackendName) -> list[Backend]:
    return [kind(request.solver) if kind is Cvxpy else kind() for kind in OWN]


def _plugin(request: BackendName) -> list[Backend]:
    return [] if request.name in BACKENDS else [Plugin(request.name, request.given)]

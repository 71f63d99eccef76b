"""Read a response, and check that it lies in its loss's domain."""

from typing import NamedTuple

import numpy as np

from pensolve.data.cells import checked_numbers, complete_labels
from pensolve.data.encoding import recode
from pensolve.data.response import Class, Response, as_classes
from pensolve.data.roles import Role, Roles
from pensolve.data.table import Labels
from pensolve.errors import SpecError, suggestion
from pensolve.language.spec import Spec
from pensolve.text import listed, number_label
from pensolve_backends.arrays import Mask

# More classes than this, mostly of one row each, is a measurement or an identifier.
MANY_CLASSES = 20
OUT_OF_RANGE = "{:g} is out of range"


class Classes(NamedTuple):
    """The sorted classes, as values and as their labels. `positive` is the place of the one that η favours."""

    values: tuple[Class, ...]
    labels: tuple[str, ...]
    positive: int


def holds_labels(spec: Spec) -> bool:
    return spec.family.domain in ("binary", "signs", "classes", "densities")


def read_whole_response(spec: Spec, roles: Roles) -> Response:
    """Read the response of all the data, which is where its classes come from."""
    if (role := roles.parts.get("y")) is None:
        return Response(np.zeros(len(roles.table.rows)))
    classes = None
    if holds_labels(spec):
        levels, as_text = complete_labels(role).levels, role.table.is_typed_text(role.column)
        classes = find_classes(spec, role, levels, len(role.table.rows), as_text=as_text)
    response = read_response(spec, roles, classes)
    if not response.values.any():
        refuse_only_zeros(spec, role)
    return response


def read_response(spec: Spec, roles: Roles, classes: Classes | None) -> Response:
    domain, name, role = spec.family.domain, spec.family.name, roles.parts["y"]
    if classes:
        codes, place = recode(complete_labels(role), classes.labels), classes.positive
        values = {"binary": codes == place, "signs": np.where(codes == place, 1, -1)}.get(domain, codes)
        return Response(values.astype(float), classes.values, codes, place)
    values = checked_numbers(role)
    if domain in ("counts", "times"):
        role.refuse(values < 0, OUT_OF_RANGE, f"{name} loss needs a response of at least 0.", values)
    if domain == "amounts":
        role.refuse(
            values <= 0, OUT_OF_RANGE, f"{name} loss needs a response above 0. With zeros, use tweedie(p).", values
        )
    return Response(values, event=_read_events(roles.parts["event"]) if domain == "times" else None)


def refuse_only_zeros(spec: Spec, role: Role) -> None:
    """For a response that is 0 in every row."""
    if spec.family.domain == "counts":
        raise role.table.fault("every value is 0", "The fit would run to −∞.", role.column)


def _read_events(role: Role) -> Mask:
    values = checked_numbers(role)
    role.refuse(~np.isin(values, (0, 1)), OUT_OF_RANGE, "An event is 1, and a censored time is 0.", values)
    if not values.any():
        raise role.table.fault("no row has an event", "A Cox model needs at least one.", role.column)
    return np.asarray(values == 1)


def find_classes(spec: Spec, role: Role, levels: tuple[str, ...], rows: int, *, as_text: bool) -> Classes | None:
    """Return the classes that a response's levels stand for, or None if they are proportions."""
    domain, found, positive = spec.family.domain, _typed(levels, as_text=as_text), spec.loss.option("positive")
    order = np.argsort(np.array(found), kind="stable").tolist()
    classes = as_classes([found[at] for at in order])
    shares = all(not isinstance(value, str) and 0 <= value <= 1 for value in classes)
    if domain == "binary" and shares and positive is None and any(isinstance(value, float) for value in classes):
        return None

    shown = listed([str(value) for value in classes])
    if len(classes) == 1:
        raise role.table.fault(f"there is only one class, {shown}", "A classifier needs two or more.", role.column)
    if len(classes) > 2 and domain in ("binary", "signs"):
        advice = "Use multinomial loss for more classes. Proportions, for logistic loss, must lie between 0 and 1."
        raise role.table.fault(f"{spec.family.name} loss needs two classes, not {shown}", advice, role.column)
    if len(classes) > max(MANY_CLASSES, rows / 2):
        advice = f"{spec.family.name} loss takes a response only if it holds classes."
        raise role.table.fault(f"most values are unique: {shown}", advice, role.column)

    place, names = 1, tuple(levels[at] for at in order)
    if positive is not None:
        place = int(recode(Labels(np.zeros(1, np.int64), (positive,), False), names)[0])
    if place < 0:
        span = spec.loss.arguments["positive"].span
        raise SpecError(f"the response has no class {positive!r}", span, suggestion(positive, names))
    return Classes(classes, names, place)


def _typed(levels: tuple[str, ...], *, as_text: bool) -> list[Class]:
    """Return the levels as the numbers or truth values that they spell, if all do and none would change."""
    if not as_text and {level.lower() for level in levels} <= {"true", "false"} and len(levels) <= 2:
        return [level.lower() == "true" for level in levels]
    try:
        numbers = [int(level) if level.lstrip("-").isdecimal() else float(level) for level in levels]
    except ValueError:
        return list(levels)
    padded = any(isinstance(n, int) and number_label(n) != text for n, text in zip(numbers, levels, strict=True))
    return list(levels) if as_text or padded or len(set(numbers)) < len(numbers) else list(numbers)

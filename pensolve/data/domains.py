"""Read a response, and check that it lies in its loss's domain."""

import numpy as np

from pensolve.data.cells import checked_numbers, complete_labels
from pensolve.data.encoding import recode
from pensolve.data.response import Class, Response
from pensolve.data.roles import Role, Roles
from pensolve.data.table import Labels
from pensolve.errors import SpecError, suggestion
from pensolve.language.spec import Spec
from pensolve.text import listed, number_label
from pensolve_backends.arrays import Mask

# More classes than this, mostly of one row each, is a measurement or an identifier.
MANY_CLASSES = 20
OUT_OF_RANGE = "{:g} is out of range"


def holds_labels(spec: Spec) -> bool:
    return spec.family.domain in ("binary", "signs", "classes", "densities")


def read_response(spec: Spec, roles: Roles) -> Response:
    domain, name = spec.family.domain, spec.family.name
    if "y" not in roles.parts:
        return Response(np.zeros(len(roles.table.rows)))
    role = roles.parts["y"]
    if holds_labels(spec):
        return _read_classes(spec, role)
    values = checked_numbers(role)
    if domain in ("counts", "times"):
        role.refuse(values < 0, OUT_OF_RANGE, f"{name} loss needs a response of at least 0.", values)
    if domain == "amounts":
        role.refuse(
            values <= 0, OUT_OF_RANGE, f"{name} loss needs a response above 0. With zeros, use tweedie(p).", values
        )
    if domain == "counts" and not values.any():
        raise role.table.fault("every value is 0", "The fit would run to −∞.", role.column)
    return Response(values, event=_read_events(roles.parts["event"]) if domain == "times" else None)


def _read_events(role: Role) -> Mask:
    values = checked_numbers(role)
    role.refuse(~np.isin(values, (0, 1)), OUT_OF_RANGE, "An event is 1, and a censored time is 0.", values)
    if not values.any():
        raise role.table.fault("no row has an event", "A Cox model needs at least one.", role.column)
    return np.asarray(values == 1)


def _read_classes(spec: Spec, role: Role) -> Response:
    domain, labels = spec.family.domain, complete_labels(role)
    found = _typed(labels, as_text=role.table.is_typed_text(role.column))
    classes, positive = tuple(sorted(found)), spec.loss.option("positive")
    codes = np.argsort(np.argsort(np.array(found), kind="stable"))[labels.codes]
    shares = not isinstance(classes[0], str) and classes[0] >= 0 and classes[-1] <= 1  # type: ignore[operator]
    if domain == "binary" and shares and positive is None and any(isinstance(value, float) for value in classes):
        return Response(checked_numbers(role))

    shown = listed([str(value) for value in classes])
    if len(classes) == 1:
        raise role.table.fault(f"there is only one class, {shown}", "A classifier needs two or more.", role.column)
    if len(classes) > 2 and domain in ("binary", "signs"):
        advice = "Use multinomial loss for more classes. Proportions, for logistic loss, must lie between 0 and 1."
        raise role.table.fault(f"{spec.family.name} loss needs two classes, not {shown}", advice, role.column)
    if len(classes) > max(MANY_CLASSES, len(codes) / 2):
        advice = f"{spec.family.name} loss takes a response only if it holds classes."
        raise role.table.fault(f"most values are unique: {shown}", advice, role.column)

    place = 1
    if positive is not None:
        names = [labels.levels[found.index(value)] for value in classes]
        if (place := int(recode(Labels(np.zeros(1, np.int64), (positive,), False), names)[0])) < 0:
            span = spec.loss.arguments["positive"].span
            raise SpecError(f"the response has no class {positive!r}", span, suggestion(positive, names))
    values = {"binary": codes == place, "signs": np.where(codes == place, 1, -1)}.get(domain, codes)
    return Response(values.astype(float), classes, codes, place)


def _typed(labels: Labels, *, as_text: bool) -> list[Class]:
    """Return the levels as the numbers or truth values that they spell, if all do and none would change."""
    if not as_text and {level.lower() for level in labels.levels} <= {"true", "false"} and len(labels.levels) <= 2:
        return [level.lower() == "true" for level in labels.levels]
    try:
        numbers = [int(level) if level.lstrip("-").isdecimal() else float(level) for level in labels.levels]
    except ValueError:
        return list(labels.levels)
    padded = any(isinstance(n, int) and number_label(n) != text for n, text in zip(numbers, labels.levels, strict=True))
    return list(labels.levels) if as_text or padded or len(set(numbers)) < len(numbers) else list(numbers)

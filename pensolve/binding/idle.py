"""Warn of statements that are valid, but do nothing on this data."""

from pensolve.binding.terms import Binding
from pensolve.data.description import Description
from pensolve.data.domains import holds_labels
from pensolve.errors import warn
from pensolve.language.columns import folded
from pensolve.text import counted
from pensolve_grammar import syntax


def warn_of_idle_statements(binding: Binding, data: Description) -> None:
    _warn_of_lone_features(binding)
    if "y" in data.parts:
        _warn_of_declared_response(binding, data.parts["y"])


def _warn_of_lone_features(binding: Binding) -> None:
    for bound in binding.uses:
        word, count = bound.use.word, len(bound.columns)
        if count < word.fewest_features:
            warn(
                f"'{bound.use.span.one_line}' has no effect: it compares runs of {word.fewest_features} coefficients, "
                f"and covers {counted(count, 'feature')}. A numeric column has one coefficient: bound it, as in "
                "'age >= 0', or declare the column categorical."
            )


def _warn_of_declared_response(binding: Binding, response: str) -> None:
    spec = binding.spec
    items = spec.categorical.include if isinstance(spec.categorical, syntax.Items) else (spec.categorical,)
    categorical = [item.text for item in items if isinstance(item, syntax.Name | syntax.String)]
    if not holds_labels(spec) and folded(response) in map(folded, [*categorical, *spec.levels]):
        warn(
            f"the response {response!r} is declared categorical, but {spec.family.name} loss reads it as a number. "
            "For classes, use logistic or multinomial loss."
        )
    elif folded(response) in map(folded, spec.levels):
        warn(
            f"'levels' has no effect on the response {response!r}, whose classes are sorted. "
            "To choose the positive class, write logistic(positive=label)."
        )

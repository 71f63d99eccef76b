"""A spec, as it stands before any data."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from pensolve.language.calls import Use
from pensolve.language.losses import LOSSES, Loss
from pensolve.language.vocabulary import TUNING_RULES
from pensolve_backends.arrays import Floats
from pensolve_grammar import syntax

Label = syntax.Name | syntax.String
NOWHERE = syntax.Span(syntax.Source(""), 0, 0)
DEFAULT_LOSS = Use(LOSSES["squared"], {}, None, NOWHERE)
DEFAULT_TUNING = Use(TUNING_RULES["cv"], {}, None, NOWHERE)


@dataclass(frozen=True)
class Offset:
    column: Label
    log: bool


@dataclass(frozen=True)
class BackendName:
    """`given` is a backend that was passed as an object."""

    name: str = "auto"
    solver: str | None = None
    given: Any = None


@dataclass(frozen=True)
class Given:
    """A hyperparameter's candidates, largest first, and where its name stands."""

    values: Floats
    span: syntax.Span


@dataclass(frozen=True, eq=False, repr=False)
class Spec:
    """The result of `pensolve.parse`. A field is None where the default depends on the data.

    `used` holds the files that its definitions came from, so that a pickle needs none of them.
    """

    text: str
    used: tuple[syntax.Source, ...] = ()
    response: Label | None = None
    features: syntax.Node | None = None
    weights: Label | None = None
    offset: Offset | None = None
    categorical: syntax.Node | None = None
    missing: str = "error"
    loss: Use = DEFAULT_LOSS
    penalty: tuple[Use, ...] = ()
    prior: Use | None = None
    constraint: tuple[Use | syntax.Comparison, ...] = ()
    intercept: bool | None = None
    standardize: bool | None = None
    relax: Use | None = None
    method: Use | None = None
    tune: Use = DEFAULT_TUNING
    backend: BackendName = BackendName()
    given: dict[str, Given] = field(default_factory=dict)
    groups: dict[str, syntax.Declaration] = field(default_factory=dict)
    levels: dict[str, syntax.Declaration] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"pensolve.parse({self.text!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        from pensolve.language.statements import assemble

        return assemble, (syntax.Source(self.text), self.used)

    @cached_property
    def family(self) -> Loss:
        assert isinstance(self.loss.word, Loss)
        return self.loss.word

    @cached_property
    def penalties(self) -> tuple[Use, ...]:
        return (*self.penalty, self.prior) if self.prior else self.penalty

    @cached_property
    def uses(self) -> list[Use]:
        """The penalties, and the constraints that are words."""
        return [use for use in self.penalties + self.constraint if isinstance(use, Use)]

    @cached_property
    def relations(self) -> list[syntax.Comparison]:
        return [relation for relation in self.constraint if isinstance(relation, syntax.Comparison)]

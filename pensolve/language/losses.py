"""The vocabulary of losses."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from pensolve.data.response import Response
from pensolve.language.arguments import Choice, Column, Level, Real, Switch
from pensolve.language.word import Word, by_name
from pensolve_backends.arrays import Floats
from pensolve_backends.losses.likelihood import Likelihood
from pensolve_backends.losses.multinomial import Multinomial
from pensolve_backends.losses.rowwise import Family, Logistic, LogScore, RowWise, Tweedie
from pensolve_backends.losses.tables import Tabled

Domain = Literal["numbers", "counts", "amounts", "binary", "signs", "classes", "times", "densities"]
Link = Literal["identity", "log", "logit", "sign", "softmax", "mixture"]
Form = Literal["smooth", "table", "kinked", "mixture", "defined"]


@dataclass(frozen=True, kw_only=True)
class Loss(Word):
    """`build` takes the response, the row weights and the arguments. The first of `metrics` is the default.

    `form` says how backends get the loss. One that `ignores_shift` cannot tell a constant added to η. One that
    `streams` is a smooth sum over rows with one η each, so it can be fitted a block of rows at a time.
    """

    build: Callable[..., Likelihood]
    domain: Domain = "numbers"
    link: Link = "identity"
    metrics: tuple[str, ...]
    is_likelihood: bool = True
    takes_intercept: bool = True
    takes_offset: bool = True
    ignores_shift: bool = False
    is_squared: bool = False
    streams: bool = False
    form: Form = "smooth"


def _rows(family: Callable[..., Family]) -> Callable[..., Likelihood]:
    return lambda response, weights, *arguments: RowWise(family(*arguments), response.values, weights / weights.sum())


def _multinomial(response: Response, weights: Floats) -> Likelihood:
    return Multinomial(response.values.astype(np.int64), weights / weights.sum(), len(response.classes or ()))


def _log_score(response: Response, weights: Floats, log: bool) -> Likelihood:
    shares = weights / weights.sum()
    return RowWise(LogScore(), response.values, shares, constant=-float(shares @ response.values))


def _cox(response: Response, weights: Floats, event: object, ties: str) -> Likelihood:
    from pensolve_backends.losses.cox import Cox  # it has a kernel, which parsing and predicting should not load

    assert response.event is not None
    return Cox(response.values, response.event, weights, efron=ties == "efron")


OF_MEANS = ("mse", "mae")
OF_CLASSES = ("error_rate", "auc")
POSITIVE = Level("positive")

LOSSES = by_name(
    Loss(
        "squared",
        "(yᵢ − ηᵢ)²/2",
        build=_rows(Tabled.squared),
        metrics=(*OF_MEANS, "deviance", "loss"),
        is_squared=True,
        streams=True,
        help="Least squares, for the mean",
    ),
    Loss(
        "logistic",
        "(log(1 + e^ηᵢ) − yᵢηᵢ)",
        (POSITIVE,),
        build=_rows(lambda positive: Logistic()),
        domain="binary",
        link="logit",
        metrics=("deviance", *OF_CLASSES, *OF_MEANS),
        streams=True,
        help="Two classes, or proportions",
    ),
    Loss(
        "multinomial",
        "(log Σₖ e^ηᵢₖ − ηᵢ of the row's class)",
        build=_multinomial,
        domain="classes",
        link="softmax",
        metrics=("deviance", *OF_CLASSES, *OF_MEANS),
        takes_offset=False,
        help="Several classes, with coefficients for each",
    ),
    Loss(
        "poisson",
        "(e^ηᵢ − yᵢηᵢ)",
        build=_rows(lambda: Tweedie(1)),
        domain="counts",
        link="log",
        metrics=("deviance", *OF_MEANS),
        streams=True,
        help="Counts, or rates with an offset",
    ),
    Loss(
        "gamma",
        "(yᵢe^−ηᵢ + ηᵢ)",
        build=_rows(lambda: Tweedie(2)),
        domain="amounts",
        link="log",
        metrics=("deviance", *OF_MEANS),
        streams=True,
        help="Positive amounts whose spread grows with their mean",
    ),
    Loss(
        "tweedie",
        "(yᵢe^((1 − {p})ηᵢ)/({p} − 1) + e^((2 − {p})ηᵢ)/(2 − {p}))",
        (Real("p", low=1, high=2, strict=True),),
        build=_rows(Tweedie),
        domain="counts",
        link="log",
        metrics=("deviance", *OF_MEANS),
        streams=True,
        help="Amounts that are often exactly 0",
    ),
    Loss(
        "huber",
        "(rᵢ²/2 if |rᵢ| ≤ {δ}, else {δ}·(|rᵢ| − {δ}/2)), with r = y − η",
        (Real("δ", strict=True),),
        build=_rows(Tabled.huber),
        form="table",
        metrics=("loss", *OF_MEANS),
        is_likelihood=False,
        help="Least squares that resists outliers",
    ),
    Loss(
        "quantile",
        "max({τ}·rᵢ, ({τ} − 1)·rᵢ), with r = y − η",
        (Real("τ", high=1, strict=True),),
        build=_rows(lambda level: Tabled.kinked(level - 1, level)),
        form="kinked",
        metrics=("loss", *OF_MEANS),
        is_likelihood=False,
        help="The τ quantile of the response",
    ),
    Loss(
        "absolute",
        "|yᵢ − ηᵢ|",
        build=_rows(lambda: Tabled.kinked(-1, 1)),
        form="kinked",
        metrics=("loss", *OF_MEANS),
        is_likelihood=False,
        help="The median of the response",
    ),
    Loss(
        "hinge",
        "max(0, 1 − yᵢηᵢ), with y = ±1",
        (POSITIVE,),
        build=_rows(lambda positive: Tabled.kinked(0, 1, margin=True)),
        form="kinked",
        domain="signs",
        link="sign",
        metrics=("loss", *OF_CLASSES),
        is_likelihood=False,
        help="A linear support vector machine, with no probabilities",
    ),
    Loss(
        "cox",
        "{event}ᵢ·(log Σ wₖe^ηₖ over the rows k at risk − ηᵢ), with {ties} as the rule for tied times",
        (Column("event", required=True), Choice("ties", "efron", ("efron", "breslow"))),
        build=_cox,
        domain="times",
        link="log",
        metrics=("deviance",),
        ignores_shift=True,
        takes_intercept=False,
        help="Survival times with censoring",
    ),
    Loss(
        "log_score",
        "(−log ηᵢ), where x holds each candidate's density or probability of the outcome",
        (Switch("log"),),
        build=_log_score,
        form="mixture",
        domain="densities",
        link="mixture",
        metrics=("loss", "deviance", *OF_CLASSES, *OF_MEANS),
        takes_intercept=False,
        takes_offset=False,
        help="A mixture of densities or probabilities; needs `simplex`",
    ),
)

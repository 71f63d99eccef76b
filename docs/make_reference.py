"""Write reference.md from the tables that the parser reads: python docs/make_reference.py"""

from collections.abc import Iterable
from pathlib import Path

from pensolve.language.arguments import Argument, Choice, Column, Level, PerFeature, Real, Switch, Whole
from pensolve.language.calls import KINDS, signature
from pensolve.language.losses import LOSSES
from pensolve.language.statements import REPEATABLE, SETTINGS
from pensolve.language.vocabulary import BACKENDS, RELAX
from pensolve.language.word import Word

PAGE = Path(__file__).with_name("reference.md")
ESCAPED_BAR = r"\|"
INTRODUCTION = """\
# Reference

Every setting and built-in word of the spec language. [Language](language.md) explains the syntax, COLUMNS, declarations
and the symbols in the formulas. `python docs/make_reference.py` writes this page from the tables that the parser reads.
"""
# What each setting takes and means, unless it takes the words of one of the tables.
PLAIN_SETTINGS = {
    "response": "A column: the outcome. By default, `y`",
    "features": "COLUMNS: the predictors. By default, all that have no other role",
    "weights": "A column of row weights",
    "offset": "A column, or `log(column)`, that is added to η",
    "categorical": "COLUMNS to read as categories",
    "missing": "`error` (the default), `drop` or `mean`",
    "intercept": "`yes` or `no`",
    "standardize": "`yes` or `no`",
    "relax": f"γ {RELAX.arguments[0].range}, for {RELAX.formula.format(γ='γ')}",
    "backend": f"{', '.join(f'`{name}`' for name in BACKENDS)} or `cvxpy(SOLVER)`",
}
TITLES = {
    "loss": "Losses",
    "penalty": "Penalties",
    "prior": "Priors",
    "constraint": "Constraints",
    "method": "Methods",
    "tune": "Tuning rules",
}


def page() -> str:
    settings = ([f"`{key}:`", setting(key), "Yes" * (key in REPEATABLE)] for key in SETTINGS)
    parts = [INTRODUCTION, section("Settings", ["Key", "Takes", "May repeat"], settings)]
    for kind, words in KINDS.items():
        parts.append(section(TITLES[kind], ["Word", "Purpose", "Formula", "Arguments"], map(row, words.values())))
    metrics = ([f"`{name}`", ", ".join(f"`{metric}`" for metric in loss.metrics)] for name, loss in LOSSES.items())
    return "\n".join([*parts, section("Metrics", ["Loss", "Metrics, the default first"], metrics)])


def section(title: str, header: list[str], rows: Iterable[list[str]]) -> str:
    first, *rest = (f"| {' | '.join(cell.replace('|', ESCAPED_BAR) for cell in cells)} |" for cells in [header, *rows])
    return "\n".join([f"## {title}", "", first, "|---" * len(header) + "|", *rest, ""])


def setting(key: str) -> str:
    if key not in KINDS:
        return PLAIN_SETTINGS[key]
    title = TITLES[key].lower()
    joined = {"penalty": ", joined by `+`", "constraint": " and linear relations, joined by `and`"}.get(key)
    return f"{'Any' if joined else 'One'} of the [{title}](#{title.replace(' ', '-')}){joined or ''}"


def row(word: Word) -> list[str]:
    formula = word.formula.format_map({argument.name: argument.name for argument in word.arguments})
    arguments = "<br>".join(f"`{argument.name}`: {described(argument)}" for argument in word.arguments)
    return [f"`{signature(word)}`", word.help, formula, arguments]


def described(argument: Argument) -> str:
    match argument:
        case PerFeature():
            return f"a number for each feature, {argument.default:g} if not listed"
        case Real(candidates=(first, *_, last)):
            return f"{argument.range}; an unset name gets {first:g} to {last:g}"
        case Real():
            takes = argument.range + "; an unset name gets the automatic grid" * (argument.strength or argument.radius)
        case Whole():
            takes = f"a whole number of at least {argument.low}"
        case Choice():
            takes = " or ".join(f"`{word}`" for word in argument.words)
        case Switch():
            return "`yes` or `no`; by default no"
        case Level():
            takes = "a class"
        case Column():
            takes = "a column"
    return takes if argument.default is None else f"{takes}; by default {argument.default}"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")

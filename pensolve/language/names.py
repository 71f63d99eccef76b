"""Hyperparameter and argument names, in which a Greek letter and its English name are one."""

import unicodedata
from collections.abc import Mapping

_LETTERS = "αβγδεζηθικλμνξοπρστυφχψω"
_ENGLISH = {letter: unicodedata.name(letter).split()[-1].lower() for letter in _LETTERS} | {"λ": "lambda"}
_TO_ENGLISH = str.maketrans(_ENGLISH)
_GREEK = {english: letter for letter, english in _ENGLISH.items()}


def english(name: str) -> str:
    """Return the one spelling under which a name is stored. Python's `lambda_` is `lambda`."""
    return "lambda" if name == "lambda_" else unicodedata.normalize("NFKC", name).translate(_TO_ENGLISH)


def greek(name: str) -> str:
    """Return the spelling in which a stored name is shown."""
    return _GREEK.get(name, name)


def spelled(values: Mapping[str, float], digits: int = 6) -> str:
    return ", ".join(f"{greek(name)} = {value:.{digits}g}" for name, value in values.items())

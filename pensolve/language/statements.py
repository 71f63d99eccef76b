"""Read a spec's statements against the vocabulary."""

import os
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from pensolve.definitions.library import defined_words, read_spec_file, statements_of, used_sources
from pensolve.definitions.registered import REGISTERED
from pensolve.definitions.words import on_two_classes
from pensolve.errors import SpecError, suggestion
from pensolve.language.arguments import Choice, Column, Switch
from pensolve.language.calls import KINDS, Use, Words, read_use
from pensolve.language.candidates import MOST_WRITTEN, read_candidates
from pensolve.language.combinations import check_combinations
from pensolve.language.names import english
from pensolve.language.spec import BackendName, Given, Label, Offset, Spec
from pensolve.language.vocabulary import BACKENDS, RELAX
from pensolve.language.word import Word
from pensolve_grammar import syntax

Readers = dict[str, Callable[[syntax.Node], Any]]
SpecLike = Spec | str | os.PathLike[str]


def parse(spec: SpecLike) -> Spec:
    """Read a spec from its text, or from a path (a string counts as one if it ends in `.pen`)."""
    return spec if isinstance(spec, Spec) else parse_text(*read_source(spec))


def read_source(spec: str | os.PathLike[str]) -> tuple[str, str | None]:
    """Return a spec's text, and its file if it has one."""
    if not isinstance(spec, str | os.PathLike):
        raise SpecError(
            f"a spec is text or a file's path, not {type(spec).__name__}", advice="It is the first argument."
        )
    if isinstance(spec, str) and not (spec.lower().endswith(".pen") and "\n" not in spec and "#" not in spec):
        return spec, None
    text = read_spec_file(os.fspath(spec)).text
    if not text.strip():
        raise SpecError(f"the spec {os.fspath(spec)} is empty", advice="For least squares, write 'loss: squared'.")
    return text, os.fspath(spec)


def parse_text(text: str, file: str | None) -> Spec:
    source = syntax.Source(text, file)
    return assemble(source, used_sources(source))


def assemble(source: syntax.Source, used: tuple[syntax.Source, ...], *, classifies: bool = False) -> Spec:
    """If the caller `classifies`, a defined loss reads two classes, and otherwise a number."""
    return _assembled(source, used, tuple(REGISTERED.items()), classifies)


@lru_cache(maxsize=64)
def _assembled(
    source: syntax.Source, used: tuple[syntax.Source, ...], registered: tuple[tuple[str, Word], ...], classifies: bool
) -> Spec:
    defined = defined_words([*used, source])
    defined["penalty"] = dict(registered) | defined["penalty"]
    if classifies:
        defined["loss"] = {name: on_two_classes(word) for name, word in defined["loss"].items()}
    words = {kind: {**built_in, **defined.get(kind, {})} for kind, built_in in KINDS.items()}
    readers = _readers(words)
    fields: dict[str, Any] = {"penalty": [], "constraint": [], "given": {}, "groups": {}, "levels": {}}
    written = 0
    for statement in statements_of(source):
        match statement:
            case syntax.Setting():
                _add_setting(fields, statement, readers)
            case syntax.Assignment(name=name):
                if name.text.lower() in SETTINGS and not isinstance(statement.value, syntax.Number | syntax.Sequence):
                    raise SpecError(f"{name.text} takes ':' and not '='", name.span, f"Write '{name.text}: …'.")
                values = read_candidates(statement.value)
                if (written := written + len(values)) > MOST_WRITTEN:
                    raise SpecError(f"a spec may list at most {MOST_WRITTEN:,} candidates in all", name.span)
                _put(fields["given"], english(name.text), Given(values, name.span), name)
            case syntax.Declaration(keyword=keyword, name=name):
                kind = Choice("a declaration", None, ("group", "levels")).read(keyword)
                _put(fields["groups" if kind == "group" else kind], name.text, statement, name)
    fields.update({key: tuple(fields[key]) for key in REPEATABLE})
    check_combinations(spec := Spec(source.text, used, **fields))
    return spec


def _add_setting(fields: dict[str, Any], setting: syntax.Setting, readers: Readers) -> None:
    key = setting.key.text.lower()
    if key not in SETTINGS:
        raise SpecError(f"unknown key {setting.key.text!r}", setting.key.span, suggestion(key, SETTINGS))
    value = readers[key](setting.value)
    if key in REPEATABLE:
        fields[key] += value
    else:
        _put(fields, key, value, setting.key)


def _put(table: dict[str, Any], key: str, value: object, name: Label) -> None:
    if key in table:
        raise SpecError(f"{name.text} is given twice", name.span, "Keep one of the two.")
    table[key] = value


def _penalties(node: syntax.Node, words: Words) -> list[Use]:
    if isinstance(node, syntax.Name) and node.text.lower() == "none":
        return []
    if not isinstance(node, syntax.Sum):
        return [read_use(node, "penalty", words)]
    if "-" in node.operators:
        advice = 'Penalties only add up. Quote a column whose name holds a hyphen, as in "HLA-A".'
        raise SpecError("a penalty cannot be subtracted", node.operands[node.operators.index("-") + 1].span, advice)
    return [use for operand in node.operands for use in _penalties(operand, words)]


def _constraints(node: syntax.Node) -> list[Use | syntax.Comparison]:
    if isinstance(node, syntax.Conjunction):
        return [constraint for operand in node.operands for constraint in _constraints(operand)]
    if isinstance(node, syntax.Name) and node.text.lower() == "none":
        return []
    if not isinstance(node, syntax.Comparison):
        return [read_use(node, "constraint")]
    if strict := {"<", ">"}.intersection(node.operators):
        advice = f"The best fit may lie on the boundary itself: write {min(strict)}=."
        raise SpecError("a constraint cannot be a strict inequality", node.span, advice)
    return [node]


def _offset(node: syntax.Node) -> Offset:
    if isinstance(node, syntax.Call) and node.name.text.lower() == "log" and len(node.arguments) == 1:
        return Offset(Column("log").read(node.arguments[0]), log=True)
    return Offset(Column("offset").read(node), log=False)


def _backend(node: syntax.Node) -> BackendName:
    match node:
        case syntax.Call(arguments=(syntax.Name(text=solver) | syntax.String(text=solver),)):
            return BackendName(Choice("a backend with a solver", None, ("cvxpy",)).read(node.name), solver.upper())
        case _ if node.span.text.lower() in BACKENDS:
            return BackendName(node.span.text.lower())
        case _:
            from pensolve.fitting.plugins import installed_names

            return BackendName(Choice("backend", None, (*BACKENDS, *installed_names())).read(node))


def _readers(words: Words) -> Readers:
    """Return what reads each key's value. `words` has the spec's own losses and penalties too."""
    return {
        "response": Column("response").read,
        "features": lambda node: node,
        "weights": Column("weights").read,
        "offset": _offset,
        "categorical": lambda node: node,
        "missing": Choice("missing", None, ("error", "drop", "mean")).read,
        "loss": lambda node: read_use(node, "loss", words),
        "penalty": lambda node: _penalties(node, words),
        "prior": lambda node: read_use(node, "prior"),
        "constraint": _constraints,
        "intercept": Switch("intercept").read,
        "standardize": Switch("standardize").read,
        "relax": lambda node: Use(RELAX, {"γ": node}, None, node.span),
        "method": lambda node: read_use(node, "method"),
        "tune": lambda node: read_use(node, "tune"),
        "backend": _backend,
    }


SETTINGS, REPEATABLE = tuple(_readers(KINDS)), ("penalty", "constraint")

"""The definitions that a spec can see: its own, those in the files that it uses, and those registered from Python."""

import os
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path

import pensolve_grammar
from pensolve.decoding import NOT_TEXT, read_text
from pensolve.definitions.atoms import WRITTEN
from pensolve.definitions.reading import Definition, read_definition
from pensolve.definitions.words import as_word
from pensolve.errors import SpecError, did_you_mean, place
from pensolve.language.calls import KINDS
from pensolve.language.names import english
from pensolve.language.word import Word
from pensolve_grammar import syntax
from pensolve_grammar.parser import MAX_CHARACTERS

MOST_FILES, MOST_PARTS_IN_ALL = 100, 200_000
WIDEST_CHARACTER = 4


@lru_cache(maxsize=64)
def statements_of(source: syntax.Source) -> tuple[syntax.Statement, ...]:
    try:
        return pensolve_grammar.parse(source.text, source.file)
    except pensolve_grammar.SyntaxFault as fault:
        raise SpecError(fault.message, fault.span, fault.advice) from None


def read_spec_file(path: str, span: syntax.Span | None = None) -> syntax.Source:
    try:
        if Path(path).stat().st_size > WIDEST_CHARACTER * MAX_CHARACTERS:
            raise SpecError(f"{path} is too long: a spec may have at most {MAX_CHARACTERS:,} characters", span)
        return syntax.Source(read_text(path), path)
    except UnicodeError:
        raise SpecError(f"{path} {NOT_TEXT}", span, "Save it with the UTF-8 encoding.") from None
    except (OSError, ValueError) as error:
        raise SpecError(f"cannot read the spec {path}: {getattr(error, 'strerror', error)}", span) from None


def used_sources(source: syntax.Source) -> tuple[syntax.Source, ...]:
    """Return each file that a spec uses, directly or not, once."""
    found: dict[str, syntax.Source] = {}

    def follow(user: syntax.Source, chain: tuple[str, ...]) -> None:
        for statement in statements_of(user):
            if not isinstance(statement, syntax.Directive):
                continue
            _require(statement.keyword, "use")
            span, path = statement.argument.span, Path(user.file or "").parent / statement.argument.text
            if path.suffix.lower() != ".pen" or not os.path.isfile(path):  # noqa: PTH113  (it refuses no name)
                raise SpecError(f"{path} is not a .pen file that exists", span, "The path is relative to the spec.")
            if (real := os.path.realpath(path)) in chain:
                raise SpecError(f"{path} uses itself, directly or through other files", span)
            if real not in found:
                if len(found) == MOST_FILES:
                    raise SpecError(f"a spec may use at most {MOST_FILES} files", span)
                found[real] = read_spec_file(str(path), span)
                if sum(len(used.text) for used in found.values()) > MAX_CHARACTERS:
                    raise SpecError(f"the files in use may have at most {MAX_CHARACTERS:,} characters in all", span)
                follow(found[real], (*chain, real))

    follow(source, (os.path.realpath(source.file),) if source.file else ())
    return tuple(found.values())


def defined_words(sources: Iterable[syntax.Source]) -> dict[str, dict[str, Word]]:
    """Return the words that some specs define, by kind and by name in lower case."""
    known: dict[str, syntax.Definition] = {}
    for statement in (found for source in sources for found in statements_of(source)):
        if isinstance(statement, syntax.Definition):
            _require(statement.keyword, "define")
            name = statement.signature.name
            if first := known.get(name.text.lower()):
                raise SpecError(f"{name.text} is defined twice", name.span, f"The other is at {place(first.span)}.")
            refuse_built_in(name.text, name.span)
            known[name.text.lower()] = statement
    words: dict[str, dict[str, Word]] = {"penalty": {}, "loss": {}}
    parts = 0
    for key, statement in known.items():
        definition = read_definition(statement, known)
        if (parts := parts + definition.parts) > MOST_PARTS_IN_ALL:
            message = f"written out, a spec's definitions may have {MOST_PARTS_IN_ALL:,} parts in all"
            raise SpecError(message, statement.signature.span)
        words[definition.kind][key] = as_word(definition, _formula(definition, statement.body))
    return words


def refuse_built_in(name: str, span: syntax.Span | None = None) -> None:
    if name.lower() in {"none", *KINDS["penalty"], *KINDS["loss"], *(atom for atom, _ in WRITTEN)}:
        raise SpecError(
            f"{name} is built in, so it cannot be defined", span, f"Choose another name, such as my_{name}."
        )


def _formula(definition: Definition, body: syntax.Node) -> str:
    """Return the body's text with a slot for each argument, and with the inputs under their usual symbols."""
    symbols = ("b",) if definition.kind == "penalty" else ("yᵢ", "ηᵢ")
    slots: Mapping[str, str] = dict(zip(definition.inputs, symbols, strict=True)) | {
        english(name): f"{{{position}}}" for position, name in enumerate(definition.defaults)
    }
    text, pieces, done = body.span.source.text, [], body.span.start
    for name in (node for node in syntax.walk(body) if isinstance(node, syntax.Name)):
        pieces += [re.sub("#.*", "", text[done : name.span.start]), slots[english(name.text)]]
        done = name.span.end
    return f"({' '.join(''.join([*pieces, re.sub('#.*', '', text[done : body.span.end])]).split())})"


def _require(keyword: syntax.Name, expected: str) -> None:
    if keyword.text.lower() != expected:
        advice = did_you_mean(keyword.text, [expected]) or f"Did you mean '{keyword.text}: …'?"
        raise SpecError(f"expected ':' or '=' after {keyword.text!r}", keyword.span, advice)

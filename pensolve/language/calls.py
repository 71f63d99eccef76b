"""Match a call in a spec to its word in the vocabulary."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pensolve.errors import SpecError, suggestion
from pensolve.language import vocabulary
from pensolve.language.arguments import Real
from pensolve.language.losses import LOSSES
from pensolve.language.names import english
from pensolve.language.word import Word
from pensolve_grammar import syntax

Words = Mapping[str, Mapping[str, Word]]
KINDS: Words = {
    "loss": LOSSES,
    "penalty": vocabulary.PENALTIES,
    "prior": vocabulary.PRIORS,
    "constraint": vocabulary.CONSTRAINTS,
    "method": vocabulary.METHODS,
    "tune": vocabulary.TUNING_RULES,
}


@dataclass(frozen=True)
class Use:
    """A word as the spec uses it: the arguments written, by name, and the columns after `on`."""

    word: Word
    arguments: Mapping[str, syntax.Node]
    columns: syntax.Node | None
    span: syntax.Span

    def option(self, name: str) -> Any:
        """Return the value of an argument that involves no hyperparameter, or its default."""
        return self._options.get(name)

    @cached_property
    def _options(self) -> dict[str, Any]:
        return {
            argument.name: argument.read(self.arguments[argument.name])
            if argument.name in self.arguments
            else argument.default
            for argument in self.word.arguments
            if not isinstance(argument, Real)
        }

    @cached_property
    def expressions(self) -> list[tuple[Real, syntax.Node]]:
        """The written arguments that may involve hyperparameters."""
        written = (argument for argument in self.word.arguments if argument.name in self.arguments)
        return [(argument, self.arguments[argument.name]) for argument in written if isinstance(argument, Real)]


def read_use(node: syntax.Node, kind: str, words: Words = KINDS) -> Use:
    """Read `word`, `word(arguments)` or either followed by `on columns`."""
    subject, columns = (node.subject, node.columns) if isinstance(node, syntax.On) else (node, None)
    name, given = (subject.name, subject.arguments) if isinstance(subject, syntax.Call) else (subject, ())
    noun = "tuning rule" if kind == "tune" else kind
    if not isinstance(name, syntax.Name):
        raise SpecError(f"expected one {noun} here", node.span, _advice_on_form(node, kind))
    word = words[kind].get(name.text.lower())
    if word is None:
        home = next((other for other, own in words.items() if name.text.lower() in own), None)
        advice = f"It belongs after '{home}:'." if home else suggestion(name.text, words[kind])
        raise SpecError(f"unknown {noun} {name.text!r}", name.span, advice)
    if columns and kind in ("loss", "method", "tune"):
        raise SpecError(f"{word.name} does not take 'on'", columns.span)
    use = Use(word, _match(word, given, subject.span), columns, node.span)
    for argument in use.arguments:
        use.option(argument)
    return use


def _match(word: Word, given: tuple[syntax.Node, ...], span: syntax.Span) -> dict[str, syntax.Node]:
    by_name = {english(argument.name.lower()): argument.name for argument in word.arguments}
    usage = f"Write {signature(word)}."
    matched: dict[str, syntax.Node] = {}
    for position, node in enumerate(given):
        if isinstance(node, syntax.Pair):
            name, value = by_name.get(english(node.key.text.lower())), node.value
            if name is None:
                advice = suggestion(node.key.text, by_name) or usage
                raise SpecError(f"{word.name} has no argument {node.key.text!r}", node.key.span, advice)
        elif position >= len(word.arguments):
            raise SpecError(f"too many arguments for {word.name}", node.span, usage)
        elif position and isinstance(given[position - 1], syntax.Pair):
            raise SpecError("an argument without a name cannot follow one with a name", node.span, usage)
        else:
            name, value = word.arguments[position].name, node
        if name in matched:
            raise SpecError(f"{name} is given twice", node.span)
        matched[name] = value
    for argument in word.arguments:
        if argument.required and argument.name not in matched:
            raise SpecError(f"{word.name} needs its argument {argument.name}", span, usage)
    return matched


def signature(word: Word) -> str:
    """Return the shortest way to call a word."""
    required = [argument.name for argument in word.arguments if argument.required]
    return f"{word.name}({', '.join(required)})" if required else word.name


def _advice_on_form(node: syntax.Node, kind: str) -> str:
    if isinstance(node, syntax.Product):
        return "A multiplier goes inside the brackets, as in lasso(2*λ)."
    joiner = {"penalty": "Join penalties with '+'. ", "constraint": "Join constraints with 'and'. "}.get(kind, "")
    return f"{joiner}The choices are {', '.join(map(signature, KINDS[kind].values()))}."

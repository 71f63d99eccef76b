"""Resolve a spec's column lists against a list of names."""

import unicodedata
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from pensolve.errors import SpecError, suggestion
from pensolve_backends.arrays import Indices, Mask
from pensolve_grammar import syntax

PATTERNS = {"starts_with": str.startswith, "ends_with": str.endswith}
DEEPEST_GROUP = 50


def folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


class Names:
    """Names in order. A `bundle` is one more name for a run of them, as a categorical is for its levels."""

    def __init__(self, names: Sequence[str], noun: str, bundles: Mapping[str, range] | None = None) -> None:
        self.names, self.noun, self.bundles = names, noun, bundles or {}

    def find(self, name: str) -> range | None:
        """Match a name exactly, or else ignoring case and outer spaces, if that leaves one match."""
        if name in self._exact:
            return self._exact[name]
        matches = self._loose.get(folded(name), [])
        return self._exact[matches[0]] if len(matches) == 1 else None

    def require(self, name: str, span: syntax.Span | None) -> range:
        if (found := self.find(name)) is not None:
            return found
        if matches := self._loose.get(folded(name)):
            raise SpecError(f"{name!r} could be {' or '.join(map(repr, matches))}", span, "Write it exactly.")
        raise SpecError(f"there is no {self.noun} {name!r}", span, suggestion(name, self._exact))

    @cached_property
    def _exact(self) -> dict[str, range]:
        return {name: range(index, index + 1) for index, name in enumerate(self.names)} | dict(self.bundles)

    @cached_property
    def _loose(self) -> dict[str, list[str]]:
        loose: dict[str, list[str]] = {}
        for name in self._exact:
            loose.setdefault(folded(name), []).append(name)
        return loose


class Selector:
    """`all`, ranges and patterns take only the names that are `eligible`; a name written out is always taken."""

    def __init__(self, names: Names, groups: Mapping[str, syntax.Declaration], eligible: Mask | None = None) -> None:
        self.names, self.size = names, len(names.names)
        self._eligible = np.ones(self.size, np.bool_) if eligible is None else eligible
        self.groups, self._group_names = list(groups.values()), Names(list(groups), "group")
        self._resolved: dict[int, Indices] = {}
        self._resolving: list[int] = []

    def select(self, node: syntax.Node | None) -> Indices:
        """Return positions in the order written, without repeats. No list at all means `all`."""
        if node is None:
            return self._eligible.nonzero()[0]
        if not (chosen := self._positions(node)).size:
            raise SpecError(f"this selects no {self.names.noun}", node.span)
        return chosen

    def _positions(self, node: syntax.Node) -> Indices:
        match node:
            case syntax.All():
                return self.select(None)
            case syntax.Name() | syntax.String():
                return self._named(node)
            case syntax.Range(first=first, last=last):
                start, stop = (self.names.require(end.text, end.span) for end in (first, last))
                if stop.start < start.start:
                    advice = f"A range follows the order of the file: write {last.span.text}..{first.span.text}."
                    raise SpecError(f"{last.text!r} comes before {first.text!r}", node.span, advice)
                return start.start + np.flatnonzero(self._eligible[start.start : stop.stop])
            case syntax.Call():
                return self._matching(node)
            case syntax.Items():
                chosen = np.concatenate([self._positions(item) for item in node.include])
                chosen = chosen[np.sort(np.unique(chosen, return_index=True)[1])]
                excluded = np.concatenate([chosen[:0], *map(self._positions, node.exclude)])
                return chosen[~np.isin(chosen, excluded)]
        advice = f'If it is one name, quote it: "{node.span.text}".'
        raise SpecError(f"expected {self.names.noun}s here", node.span, advice)

    def _named(self, name: syntax.Name | syntax.String) -> Indices:
        group = self._group_names.find(name.text)
        column = self.names.find(name.text)
        if group is not None and column is not None:
            exact = self._group_names.names[group.start] == name.text
            if exact == (name.text in self.names.bundles or self.names.names[column.start] == name.text):
                raise SpecError(f"{name.text!r} is both a group and a column", name.span, "Rename the group.")
            group = group if exact else None
        if group is None:
            found = self.names.require(name.text, name.span)
            return np.arange(found.start, found.stop)
        if group.start in self._resolving or len(self._resolving) > DEEPEST_GROUP:
            raise SpecError(f"the group {name.text!r} contains itself, or is over {DEEPEST_GROUP} deep", name.span)
        if group.start not in self._resolved:
            self._resolving.append(group.start)
            self._resolved[group.start] = self.select(self.groups[group.start].value)
            self._resolving.pop()
        return self._resolved[group.start]

    def _matching(self, call: syntax.Call) -> Indices:
        test = PATTERNS.get(call.name.text.lower())
        if test is None:
            raise SpecError(
                f"unknown selector {call.name.text!r}", call.name.span, suggestion(call.name.text, PATTERNS)
            )
        if len(call.arguments) != 1 or not isinstance(part := call.arguments[0], syntax.Name | syntax.String):
            raise SpecError(f"{call.name.text} takes one piece of quoted text", call.span)
        for fold in (str, folded):
            matched = np.array([test(fold(name), fold(part.text)) for name in self.names.names])
            for name, members in self.names.bundles.items():
                if test(fold(name), fold(part.text)):
                    matched[members.start : members.stop] = True
                elif test is str.endswith:  # the end of a level's name is not the end of its column's
                    matched[members.start : members.stop] = False
            if matched.any():
                return np.flatnonzero(matched & self._eligible)
        raise SpecError(f"no {self.names.noun} {call.name.text.lower().replace('_', ' ')} {part.text!r}", call.span)

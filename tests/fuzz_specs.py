"""Specs drawn from the vocabulary with careless arguments, and then mistyped."""

import random
import re

import pensolve
from pensolve.definitions.atoms import WRITTEN
from pensolve.language.arguments import Choice, Column, PerFeature, Real, Switch
from pensolve.language.calls import KINDS
from pensolve.language.statements import SETTINGS

NUMBERS = ["0.1", "0.5", "1", "2", "3", "1.5"]
EXTREMES = ["0", "-1", "1e308", "1e999", "-1e999", "1e-320", "inf", "(0/0)", "(1/0)", "1e18", "9" * 400, "1e-9", "4096"]
NAMES = ["λ", "lambda", "α", "t", "k", "γ", "µ", "e\u0301", "g", "y", "b", "none", "sum", "1se"]
COLUMNS = ["a", "b", "g", '"a b"', '""', '"{0}"', "a..c", "all", 'starts_with("a")', "a, b", "all except a", "2019"]
OPTIONS = ["yes", "mean", "cvxpy(SCS)"]
SCRAPS = [*"()[]{},;:=+-*/^#\"'“”.<>≤−\n\r\t \0\ufeff\u2028\ud800²٣\\%", "..", "==", " on ", " and ", " except ", "all"]
LIBRARY = "define penalty shared(b, λ) = λ * sum(b^2)\n"


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick, self.care, self.names = self.random.choice, self.random.choice([0.6, 0.9, 0.98]), set()

    def slips(self):
        return self.random.random() > self.care

    def several(self, write, separator, most=3):
        return separator.join(write() for _ in range(self.random.randint(not self.slips(), most)))

    def number(self):
        return self.pick(EXTREMES if self.slips() else NUMBERS)

    def value(self):
        if self.slips():
            return self.expression([self.number(), *NAMES[:3]], ["sqrt", "exp", "log"])
        if self.random.random() < 0.6:
            return self.number()
        self.names.add(name := self.pick(NAMES if self.slips() else ["λ", "α"]))
        return name

    def expression(self, leaves, functions, depth=2):
        def part():
            return self.expression(leaves, functions, depth - 1)

        if not depth or self.random.random() < 0.2:
            return self.pick(leaves) if self.random.random() < 0.75 else self.number()
        if self.random.random() < 0.5:
            name = self.pick(functions)
            counts = [count for atom, count in WRITTEN if atom == name]
            return f"{name}({', '.join(part() for _ in range(self.pick(counts or [1, 2])))})"
        return self.pick([f"({part()} {self.pick('++-*/^')} {part()})", f"{self.number()}*{part()}", f"{part()}^2"])

    def argument(self, argument):
        if self.slips():
            return self.pick([self.candidates(), *COLUMNS, *NAMES])
        match argument:
            case PerFeature():
                return "{" + self.several(lambda: f"{self.pick(COLUMNS[:4])}: {self.value()}", ", ") + "}"
            case Real():
                return self.value()
            case Switch():
                return self.pick(["yes", "no"])
            case Choice():
                return self.pick(argument.words)
            case Column():
                return self.pick(COLUMNS[:4])
        return self.pick(["2", "5", self.number()])

    def use(self, kind):
        name, word = self.pick(list(KINDS[kind].items()))
        given = [own for own in word.arguments if self.random.random() < (0.95 if own.default is None else 0.4)]
        call = f"{name}({', '.join(f'{own.name}={self.argument(own)}' for own in given)})" if given else name
        return call + f" on {self.pick(COLUMNS)}" * (kind in ("penalty", "constraint") and self.random.random() < 0.3)

    def candidates(self):
        spaced = f"{self.pick(['logspace', 'linspace'])}({self.number()}, {self.number()}, "
        spaced += f"{self.pick(['3', self.number()])})"
        return self.pick([self.number(), self.number(), f"[{self.several(self.number, ', ')}]", spaced])

    def relation(self):
        sides = (self.expression(["a", "b", "sum(a..c)", self.value()], ["sum", "exp"], 1) for _ in range(2))
        return f" {self.pick(['<=', '>=', '==', '='])} ".join(sides)

    def definition(self):
        atoms = [*(name for name, _ in WRITTEN), "shared", "mine"][: -1 if not self.slips() else None]
        used = 'use "library.pen"\n'
        if self.random.random() < 0.4:
            body = self.expression(["(y - f)", "(y - f)", "f", "y", "δ"], atoms, self.pick([1, 2, 3]))
            return f"{used}define loss own(y, f, δ={self.number()}) = {body}\nloss: own({self.value()})"
        body = self.expression(["b", "b", "abs(b)", "δ"], atoms, self.pick([1, 2, 3]))
        body = self.pick([f"λ * sum({body})", f"λ * sum({body})", body])
        return f"{used}define penalty mine(b, λ, δ={self.number()}) = {body}\npenalty: mine({self.value()})"

    def statement(self):
        kind = self.pick(list(KINDS))
        return self.pick(
            [
                lambda: f"{kind}: {self.use(kind)}",
                lambda: "penalty: " + self.several(lambda: self.use("penalty"), " + "),
                lambda: "constraint: " + self.several(self.relation, " and ", 2),
                lambda: f"{self.pick(list(SETTINGS))}: {self.pick([*COLUMNS, *OPTIONS, self.value()])}",
                lambda: f"{self.pick(['group', 'levels'])} {self.pick(['g', 'h', 'a'])} = {self.pick(COLUMNS)}",
                self.definition,
                self.definition,
            ]
        )()

    def mistyped(self, text):
        tokens = re.findall(r"\w+|\W", text) or [""]
        at, other = self.random.randrange(len(tokens)), self.pick([*SCRAPS, *NAMES, *EXTREMES, *tokens])
        many, stretch = self.pick([2, 30, 99, 400]), "".join(tokens[at : at + self.pick([1, 2, 3, 4])])
        opening, closing = self.pick([("(", ")"), ("[", "]"), ("abs(", ")"), ("-", ""), ("2^", ""), ("1*", "/1")])
        nested = opening * many + tokens[at] + closing * many
        tokens[at] = self.pick(["", other, tokens[at] + other, stretch * many + tokens[at], nested])
        return "".join(tokens)

    def spec(self):
        lines = [self.statement() for _ in range(self.pick([1, 1, 2, 3]))]
        lines += [f"{name} = {self.candidates()}" for name in sorted(self.names) if name != "λ" or self.slips()]
        self.random.shuffle(lines)
        text = self.pick(["\n", "; "]).join(lines)
        while self.random.random() < 0.3:
            text = self.mistyped(text)
        return text


def attempt(seed, folder):
    if not (library := folder / "library.pen").exists():
        library.write_text(LIBRARY, encoding="utf-8")
    text = Writer(seed).spec().replace("library.pen", library.as_posix())
    pensolve.explain(pensolve.parse(text))

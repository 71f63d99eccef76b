"""Seeded random definitions and structured penalties, each written out a second time, by hand, for CVXPY."""

import re
import warnings
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import cvxpy as cp
import numpy as np
from draws import add_penalty, spread
from draws_general import LOSSES, SHAPES, GeneralDraw, draw_general
from scipy.stats import norm

import pensolve

# Each is the text of a function of each entry of u, and that function, given two numbers near 1.
ENTRYWISE = [
    ("abs(u)", lambda u, a, c: cp.abs(u)),
    ("u^2", lambda u, a, c: cp.square(u)),
    ("pos(u) + {a} * neg(u)", lambda u, a, c: cp.pos(u) + a * cp.neg(u)),
    ("pos(abs(u) - {a})", lambda u, a, c: cp.pos(cp.abs(u) - a)),
    ("abs(u) + pos(abs(u) - {a})^2 / (2*{a})", lambda u, a, c: cp.abs(u) + cp.pos(cp.abs(u) - a) ** 2 / (2 * a)),
    ("huber(u, {a})", lambda u, a, c: cp.huber(u, a) / 2),
    ("max(abs(u), {c} * u^2)", lambda u, a, c: cp.maximum(cp.abs(u), c * cp.square(u))),
    ("abs(u - {a}) - min(u, -{c} * u)", lambda u, a, c: cp.abs(u - a) - cp.minimum(u, -c * u)),
    ("abs(u)^1.5", lambda u, a, c: cp.abs(u) ** 1.5),
    ("u^4 + abs(u)", lambda u, a, c: cp.square(cp.square(u)) + cp.abs(u)),
    ("exp(u) + exp(-{a} * u)", lambda u, a, c: cp.exp(u) + cp.exp(-a * u)),
    ("softplus(u) + softplus(-u)", lambda u, a, c: cp.logistic(u) + cp.logistic(-u)),
    ("sqrt({a}^2 + u^2)", lambda u, a, c: cp.norm(cp.vstack([u, np.full(u.size, a)]), axis=0)),
]
PIECEWISE = 8
WHOLE = [
    ("norm1(u)", lambda u, a, c: cp.norm1(u)),
    ("norm2(u)", lambda u, a, c: cp.norm2(u)),
    ("norm_inf(u)", lambda u, a, c: cp.norm_inf(u)),
    ("sum_largest(abs(u), 2)", lambda u, a, c: cp.sum_largest(cp.abs(u), min(u.size, 2))),
    ("max(u) - min(u) + norm1(u)", lambda u, a, c: cp.max(u) - cp.min(u) + cp.norm1(u)),
    ("norm1(u)^2", lambda u, a, c: cp.square(cp.norm1(u))),
    ("max(norm2(u), {a} * norm1(u))", lambda u, a, c: cp.maximum(cp.norm2(u), a * cp.norm1(u))),
    ("sum((u - mean(u))^2) + abs(sum(u))", lambda u, a, c: cp.sum_squares(u - cp.mean(u)) + cp.abs(cp.sum(u))),
]
# Of the residual r, in units of its spread.
DEFINED_LOSSES = [
    ("0.8 * pos(r)^2 + 0.2 * neg(r)^2", lambda r: 0.8 * cp.pos(r) ** 2 + 0.2 * cp.neg(r) ** 2),
    ("pos(abs(r) - 0.3)", lambda r: cp.pos(cp.abs(r) - 0.3)),
    ("pos(abs(r) - 0.3)^2", lambda r: cp.pos(cp.abs(r) - 0.3) ** 2),
    ("abs(r)^1.5", lambda r: cp.abs(r) ** 1.5),
    ("softplus(r) + softplus(-r)", lambda r: cp.logistic(r) + cp.logistic(-r)),
]
ROWS = {
    "squared": lambda y, eta, _: cp.square(y - eta) / 2,
    "logistic": lambda y, eta, _: cp.logistic(eta) - cp.multiply(y, eta),
    "poisson": lambda y, eta, _: cp.exp(eta) - cp.multiply(y, eta),
    "gamma": lambda y, eta, _: cp.multiply(y, cp.exp(-eta)) + eta,
    "tweedie": lambda y, eta, p: cp.multiply(y, cp.exp((1 - p) * eta)) / (p - 1) + cp.exp((2 - p) * eta) / (2 - p),
    "huber": lambda y, eta, d: d * d * cp.huber((y - eta) / d) / 2,
    "quantile": lambda y, eta, t: cp.maximum(t * (y - eta), (t - 1) * (y - eta)),
    "hinge": lambda y, eta, _: cp.pos(1 - cp.multiply(2 * y - 1, eta)),
}
KINDS = ("table", "definition", "definition", "groups", "slope", "fused", "smooth")


@dataclass
class StructuredDraw:
    """`depth` is about the null model's loss. `own_loss` maps the residuals to the rows' losses."""

    base: GeneralDraw
    depth: float
    terms: list
    own_loss: object = None

    def fit(self, **options):
        base = self.base
        return pensolve.fit(base.spec, base.data, base.y, weights=base.weights, offset=base.offset, **options)

    def objective(self, coef, intercept):
        base, columns = self.base, coef.reshape(len(coef), -1)
        penalty = sum(term(cp.Constant(columns)).value for term in self.terms)
        if self.own_loss is None:
            return base.value(coef, intercept) + penalty
        residuals = base.y - (base.X.astype(np.longdouble) @ columns + intercept)[:, 0] - self._offset
        loss = np.average(self.own_loss(cp.Constant(residuals.astype(float))).value, weights=base.weights)
        return loss + penalty + sum(term(coef.ravel(), np) for term in base.penalties)

    @property
    def _offset(self):
        return 0 if self.base.offset is None else self.base.offset

    def reference(self):
        """The objective at a feasible answer from CVXPY alone, or +∞."""
        base, outputs = self.base, 3 if self.base.loss == "multinomial" else 1
        centre = np.average(base.X, 0, base.weights) * (base.intercept or base.loss == "cox")
        sizes = np.sqrt(np.average((base.X - centre) ** 2, 0, base.weights))
        step = spread(base.y, base.weights) if base.loss in ("squared", "huber", "quantile") else 1
        unit = step / np.where(np.ptp(base.X, axis=0) > 0, sizes, np.abs(base.X[0]) + (base.X[0] == 0))
        u, level = cp.Variable((len(unit), outputs)), cp.Variable((1, outputs)) * step * base.intercept
        coef, eta = cp.multiply(unit[:, None], u), ((base.X - centre) * unit) @ u + np.ones((len(base.y), 1)) @ level
        total = self._rows(eta) @ base.weights / base.weights.sum() + sum(term(coef) for term in self.terms)
        total += sum(term(coef[:, k], cp) for term in base.penalties for k in range(outputs))
        limits = [excess(coef[:, 0], cp) / size(unit) <= 0 for excess, size in base.limits]
        try:
            with warnings.catch_warnings(action="ignore"):
                problem = cp.Problem(cp.Minimize(total / self.depth), limits)
                problem.solve(cp.CLARABEL, tol_gap_abs=1e-11, tol_gap_rel=1e-11, tol_feas=1e-11)
        except cp.SolverError:
            return np.inf
        if u.value is None or any(np.max(limit.violation()) > 1e-10 for limit in limits):
            return np.inf
        # Under a great multiplier, even so small a violation gains more than the promise allows, so it is paid for.
        gained = self.depth * sum(np.sum(limit.dual_value * limit.violation()) for limit in limits)
        return self.objective(coef.value, level.value[0] - centre @ coef.value * base.intercept) + gained

    def _rows(self, eta):
        base = self.base
        if base.loss == "multinomial":
            return cp.log_sum_exp(eta, axis=1) - eta[np.arange(len(base.y)), base.y.astype(int)]
        eta = eta[:, 0] + self._offset
        if base.loss == "cox":
            logs = eta + np.log(base.weights)
            return cp.multiply(base.event, cp.hstack([cp.log_sum_exp(logs[base.y >= t]) for t in base.y]) - eta)
        return self.own_loss(base.y - eta) if self.own_loss else ROWS[base.loss](base.y, eta, base.parameter)


def draw_structured(seed, losses=("squared", "squared", "defined", *LOSSES), shapes=SHAPES[:4], kinds=KINDS):
    terms, is_defined = [], losses[seed % len(losses)] == "defined"
    built_in = ["quantile" if loss == "defined" else loss for loss in losses]
    base, depth = draw_general(seed, built_in, shapes, partial(_add_term, terms, kinds))
    if not is_defined:
        return StructuredDraw(base, depth, terms)
    (text, function), size = DEFINED_LOSSES[seed // len(losses) % len(DEFINED_LOSSES)], float(4 * depth)
    defined = f"define loss own(y, f) = {size!r} * ({text.replace('r', f'((y - f) / {size!r})')})"
    base = replace(base, lines=[defined, "loss: own", *base.lines[1:]])
    return StructuredDraw(base, depth, terms, lambda r: size * function(r / size))


def _add_term(terms, kinds, found, rng, s, natural, root_depth, stack, everywhere):
    kind, first = rng.choice(kinds), int(rng.integers(2)) * (not everywhere)
    if terms and (kind == "groups" or rng.random() < 0.4):
        add_penalty(found, rng, s, natural, root_depth, stack, everywhere)
        return
    count, scope = len(s) - first, f"x{first}..x{len(s) - 1}"
    scale = np.ones(count) if kind in ("fused", "smooth") else s[first:]
    size = float(np.median(scale * natural[first:]))
    cost = float(10 ** rng.uniform(-3, rng.choice([0, 0, 3])) * root_depth**2)
    strength, function = cost / size, None
    if kind == "groups":
        groups = list(pairwise(np.unique([0, *rng.integers(count, size=count // 2), count])))
        found.lines += [f"group g{a} = x{first + a}..x{first + b - 1}" for a, b in groups]
        word, function = "group_lasso", lambda u: sum(np.sqrt(b - a) * cp.norm(u[a:b], "fro") for a, b in groups)
    elif kind == "slope":
        word, each = "slope", lambda u: cp.dotsort(cp.abs(u), norm.isf(0.05 * np.arange(1, count + 1) / count))
    elif kind == "fused":
        word, each = "fused", lambda u: cp.norm1(cp.diff(u))
    elif kind == "smooth":
        word, strength, each = "smooth", cost / size**2, lambda u: cp.sum_squares(cp.diff(u, 2)) / 2
    else:
        word, strength, (text, each) = f"own{len(terms)}", cost, draw_body(rng, kind == "table")
        found.lines.append(f"define penalty body{len(terms)}(u) = {text}")
        found.lines.append(f"define penalty {word}(b, λ) = λ * body{len(terms)}(b / {size!r})")
    found.lines.append(f"penalty: {word}({strength!r}) on {scope}")

    def term(coef):
        u = cp.multiply(scale[:, None] / size, coef[first:])
        return cost * (function(u) if function else sum(each(u[:, k]) for k in range(u.shape[1])))

    terms.append(term)


def draw_body(rng, is_table):
    """Return a convex function of the vector u, as text and for CVXPY."""
    texts, functions = [], []
    for position in range(rng.integers(1, 4)):
        a, c, weight = np.round(10 ** rng.uniform(-1, 0.3, 3), 3).tolist()
        if is_table or rng.random() < 0.5:
            text, function = ENTRYWISE[rng.integers(PIECEWISE if is_table else len(ENTRYWISE))]
            name, total = [("sum", cp.sum), ("mean", cp.mean), ("max", cp.max)][rng.integers(2 if is_table else 3)]
        else:
            (text, function), name, total = WHOLE[rng.integers(len(WHOLE))], "", lambda value: value
        differenced = position > 0 and rng.random() < 0.25
        text = re.sub(r"\bu\b", "diff(u)" if differenced else "u", text.format(a=a, c=c))
        texts.append(f"{weight} * {name}({text})")
        functions.append(partial(_part, weight, total, partial(function, a=a, c=c), differenced))
    return " + ".join(texts), lambda u: sum(function(u) for function in functions)


def _part(weight, total, function, differenced, u):
    return weight * total(function(cp.diff(u) if differenced else u))

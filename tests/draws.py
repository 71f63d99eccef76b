"""Seeded random specs on awkward data, each with its objective written out apart from pensolve's code."""

from dataclasses import dataclass, field

import cvxpy as cp
import numpy as np
import scipy.sparse as sp


@dataclass
class Draw:
    """`penalties` and `limits` (each at most 0) take β and either numpy or cvxpy's functions."""

    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    intercept: bool
    sparse: bool
    lines: list = field(default_factory=list)
    penalties: list = field(default_factory=list)
    limits: list = field(default_factory=list)

    @property
    def spec(self):
        return "\n".join(self.lines)

    @property
    def data(self):
        return sp.csc_matrix(self.X) if self.sparse else self.X

    @property
    def null_loss(self):
        return spread(self.y, self.weights) ** 2 / 2

    def _design(self):
        X, y = self.X.astype(np.longdouble), self.y.astype(np.longdouble)
        share = self.weights / self.weights.sum()
        for _ in range(2 * self.intercept):
            X, y = X - share @ X, y - share @ y
        return X * np.sqrt(share)[:, None], y * np.sqrt(share)

    def objective(self, coef):
        X, y = self._design()
        return float(np.sum((y - X @ coef) ** 2) / 2 + sum(penalty(coef, np) for penalty in self.penalties))

    def violation(self, coef):
        """The worst constraint, as a share of the size of its terms."""
        shares = (np.max(excess(coef, np) / np.maximum(size(coef), 1e-300)) for excess, size in self.limits)
        return max(shares, default=0)

    def worst_violation(self, coef):
        return max(self.violation(column) for column in coef.reshape(len(coef), -1).T)

    def reference(self):
        """A solution from CVXPY alone, or None."""
        X, y = (part.astype(float) for part in self._design())
        unit = np.linalg.norm(y) or 1
        scale = unit / np.where(X.any(axis=0), np.linalg.norm(X, axis=0), 1)
        u = cp.Variable(X.shape[1])
        coef = cp.multiply(scale, u)
        total = cp.sum_squares(y / unit - (X * scale / unit) @ u) / 2
        total += sum(penalty(coef, cp) for penalty in self.penalties) / unit**2
        limits = [excess(coef, cp) / np.max(size(scale)) <= 0 for excess, size in self.limits]
        try:
            cp.Problem(cp.Minimize(total), limits).solve(cp.CLARABEL, tol_gap_abs=1e-11, tol_gap_rel=1e-11)
        except cp.SolverError:
            return None
        return coef.value


def spread(values, weights):
    shifted = values - values[0]
    return np.sqrt(np.average((shifted - np.average(shifted, 0, weights)) ** 2, 0, weights))


def draw(seed, awkward=True):
    rng = np.random.default_rng(seed)

    def chance(share):
        return awkward and rng.random() < share

    n, p = [(30, 4), (60, 12), (200, 30), (15, 40), (40, 200), (3, 5)][rng.integers(6 if awkward else 3)]
    X = rng.normal(size=(n, p)) + rng.choice([0, 1, 10 if awkward else 2]) * rng.normal(size=(n, 1))
    sparse = rng.random() < 0.2
    if sparse:
        X *= rng.random((n, p)) < 0.4
    if chance(0.15):
        X = np.round(X)
    truth = rng.normal(size=p) * (rng.random(p) < 0.5)
    y = X @ truth + rng.normal(size=n) * (1e-6 if chance(0.1) else 1) + 1e-3 * np.arange(n)
    stack = rng.random() < 0.25
    if stack:
        X = X + y[:, None] * rng.uniform(0.7, 1, p)
        level, unit = 10.0 ** rng.integers(8) * chance(0.3), 10.0 ** (rng.integers(-8, 9) * chance(0.5))
        X, y = (X + level) * unit, (y + level) * unit
    intercept, standardize = (rng.random(2) < (0.15 if stack else 0.75)).tolist()
    if not stack:
        if chance(0.2):
            X[:, 0] += 10.0 ** rng.integers(2, 10)
        if chance(0.4):
            X = X * 10.0 ** rng.uniform(-8, 8, rng.choice([1, p]))
        if chance(0.3):
            y = (y + 100 * chance(0.3)) * 10.0 ** rng.uniform(-8, 8)
    if chance(0.2):
        X[:, 1] = X[:, 2]
    if chance(0.15):
        X[:, 3] = X[0, 3]
    weights = 10.0 ** rng.uniform(-1, 1, n) ** (3 if chance(0.3) else 1) if rng.random() < 0.4 else np.ones(n)
    found = Draw(X, y, weights, intercept, sparse)
    found.lines += [f"intercept: {'yes' if intercept else 'no'}", f"standardize: {'yes' if standardize else 'no'}"]

    sd, sd_y = spread(X, weights), spread(y, weights)
    s = np.where(sd > 0, sd, 1) if standardize else np.ones(p)
    natural = np.full(p, 1 / p) if stack else sd_y / np.where(sd > 0, sd, np.abs(X[0]) + (X[0] == 0))
    for _ in range(rng.choice([0, 1, 1, 1, 2])):
        add_penalty(found, rng, s, natural, sd_y, stack)
    # Every constraint is made to hold at this point, so the problem is feasible.
    inside = natural.copy() if stack else natural * np.abs(rng.normal(size=p)) * 0.3
    if stack:
        found.lines.append("constraint: simplex")
        found.limits += [(lambda b, f: -b, np.abs), *_equation(np.ones(p), 1.0)]
    for _ in range(rng.choice([0, 0, 1, 2])):
        add_constraint(found, rng, s, inside)
    return found


def _scope(rng, p):
    first, last = (0, p - 1) if rng.random() < 0.6 else sorted(rng.choice(p, 2, replace=False))
    return slice(first, last + 1), f"x{first}..x{last}"


def add_penalty(found, rng, s, natural, sd_y, stack, everywhere=False):
    at, scope = (slice(0, len(s)), "all") if everywhere else _scope(rng, len(s))
    size, share = np.median((s * natural)[at]), 10 ** rng.uniform(-4, 0.5)
    if stack and rng.random() < 0.6:
        strength = float(share * sd_y**2)
        found.lines.append(f"penalty: uniform_shrink({strength!r})")
        found.penalties.append(lambda b, f: strength / 2 * f.sum((b - 1 / len(s)) ** 2))
        return
    l1, l2 = (share * sd_y**2 / size ** np.array([1, 2]) * [[1, 0], [0, 1], [1, 1]][rng.integers(3)]).tolist()
    factors, target, extras = np.ones(len(s)), np.zeros(len(s)), ""
    if rng.random() < 0.3:
        factors[at.start], target[at.stop - 1] = rng.choice([0, 3]), natural[at.stop - 1]
        extras = f", factors={{x{at.start}: {factors[at.start]}}}, toward={{x{at.stop - 1}: {target[at.stop - 1]}}}"
    for name, strength in ("lasso", l1), ("ridge", l2):
        if strength:
            found.lines.append(f"penalty: {name}({strength!r}{extras}) on {scope}")

    def penalty(b, f):
        z = f.multiply(s[at] / size, b[at] - target[at])
        return l1 * size * factors[at] @ f.abs(z) + l2 * size**2 / 2 * factors[at] @ z**2

    found.penalties.append(penalty)


def _equation(row, level):
    def size(b):
        return max(np.max(np.abs(row * b)), abs(level))

    return [(lambda b, f: row @ b - level, size), (lambda b, f: level - row @ b, size)]


def add_constraint(found, rng, s, inside):
    at, scope = _scope(rng, len(s))
    kind = rng.choice(["nonnegative", "between", "sum", "relation", "l1_ball", "l2_ball"])
    if kind == "nonnegative":
        found.lines.append(f"constraint: nonnegative on {scope}")
        found.limits.append((lambda b, f: -b[at], lambda b: np.abs(b[at])))
    elif kind == "between":
        cap = float(1.5 * inside[at].max())
        found.lines.append(f"constraint: between({-cap!r}, {cap!r}) on {scope}")
        found.limits.append((lambda b, f: f.abs(b[at]) - cap, lambda b: cap))
    elif kind == "sum":
        row, level = np.zeros(len(s)), float(inside[at].sum())
        row[at] = 1
        found.lines.append(f"constraint: sum({scope}) == {level!r}")
        found.limits += _equation(row, level)
    elif kind == "relation":
        row, (a, b) = np.zeros(len(s)), (at.start, at.stop - 1)
        row[[a, b]] = 1, -inside[a] / inside[b]
        found.lines.append(f"constraint: x{a} <= {-row[b]} * x{b}")
        found.limits.append(_equation(row, 0.0)[0])
    else:
        power = int(kind[1])
        radius = float(1.2 * np.sum(np.abs(s * inside)[at] ** power))
        unit = radius ** (1 / power)
        found.lines.append(f"constraint: {kind}({radius!r}) on {scope}")
        found.limits.append((lambda b, f: f.sum(f.abs(f.multiply(s[at] / unit, b[at])) ** power) - 1, lambda b: 1))

"""Seeded random specs with every other loss, each with its objective written out apart from pensolve's code."""

from dataclasses import dataclass

import numpy as np
from draws import Draw, add_constraint, add_penalty, spread
from scipy.special import expit, logsumexp

ROW_LOSSES = {
    "logistic": lambda y, eta, _: np.logaddexp(0, eta) - y * eta,
    "poisson": lambda y, eta, _: np.exp(eta) - y * eta,
    "gamma": lambda y, eta, _: y * np.exp(-eta) + eta,
    "tweedie": lambda y, eta, p: y * np.exp((1 - p) * eta) / (p - 1) + np.exp((2 - p) * eta) / (2 - p),
    "huber": lambda y, eta, d: np.where(abs(y - eta) <= d, (y - eta) ** 2 / 2, d * (abs(y - eta) - d / 2)),
    "quantile": lambda y, eta, t: np.maximum(t * (y - eta), (t - 1) * (y - eta)),
    "hinge": lambda y, eta, _: np.maximum(0, 1 - (2 * y - 1) * eta),
}
LOSSES = [*ROW_LOSSES, "multinomial", "cox"]
SHAPES = [(40, 4), (80, 12), (250, 20), (20, 40), (40, 150)]
ROW_LOSSES["squared"] = lambda y, eta, _: (y - eta) ** 2 / 2


@dataclass
class GeneralDraw(Draw):
    """For Cox, the last column of `data` is the event."""

    loss: str = ""
    parameter: float = 0
    offset: np.ndarray | None = None
    event: np.ndarray | None = None

    @property
    def data(self):
        plain = Draw(
            self.X if self.event is None else np.column_stack([self.X, self.event]), self.y, None, 0, self.sparse
        )
        return plain.data

    def value(self, coef, intercept):
        columns = coef.reshape(len(coef), -1)
        eta = self.X.astype(np.longdouble) @ columns + intercept + (0 if self.offset is None else self.offset[:, None])
        if self.loss == "multinomial":
            rows = logsumexp(eta.astype(float), axis=1) - eta[np.arange(len(eta)), self.y.astype(int)]
        elif self.loss == "cox":
            logs = (eta[:, 0] - eta.mean()).astype(float) + np.log(self.weights)
            at_risk = logsumexp(np.where(self.y >= self.y[:, None], logs, -np.inf), axis=1)
            rows = self.event * (at_risk - eta[:, 0] + eta.mean())
        else:
            rows = ROW_LOSSES[self.loss](self.y, eta[:, 0], self.parameter)
        penalty = sum(penalty(column, np) for penalty in self.penalties for column in columns.T)
        return float(np.average(rows, weights=self.weights) + penalty)


def draw_general(seed, losses=LOSSES, shapes=SHAPES, add_penalty=add_penalty):
    rng = np.random.default_rng(seed)
    loss = losses[seed % len(losses)]
    n, p = shapes[rng.integers(len(shapes))]
    X = rng.normal(size=(n, p)) + rng.choice([0, 1, 3]) * rng.normal(size=(n, 1))
    if sparse := rng.random() < 0.25:
        X *= rng.random((n, p)) < 0.4
    eta = X @ (rng.normal(size=p) * (rng.random(p) < 0.5)) + 0.1 * X[:, 0]
    eta = (eta - eta.mean()) / eta.std() * rng.choice([0.5, 2])
    size = 10.0 ** rng.choice([0, 0, -5, 6])
    y, parameter, step, depth = _response(rng, loss, eta, size)

    intercept, standardize = loss != "cox" and rng.random() < 0.85, rng.random() < 0.7
    if rng.random() < 0.3:
        X[:, 0] += 10.0 ** rng.integers(1, 7)
    if rng.random() < 0.4:
        X = X * 10.0 ** rng.uniform(-6, 6, rng.choice([1, p]))
    if rng.random() < 0.15:
        X[:, 1] = X[:, 2]
    if rng.random() < 0.15:
        X[:, 3] = X[0, 3]
    weights = 10.0 ** rng.uniform(-1.5, 1.5, n) if rng.random() < 0.4 else np.ones(n)
    offset = step * rng.normal(size=n) if loss != "multinomial" and rng.random() < 0.3 else None
    event = np.append(1.0, rng.random(n - 1) < 0.7) if loss == "cox" else None
    found = GeneralDraw(X, y, weights, intercept, sparse, loss=loss, parameter=parameter, offset=offset, event=event)
    arguments = f"(event=x{p}, ties=breslow)" if loss == "cox" else f"({parameter!r})" if parameter else ""
    found.lines += [f"loss: {loss}{arguments}", f"intercept: {intercept}", f"standardize: {standardize}"]

    sd = spread(X, weights)
    s = np.where(sd > 0, sd, 1) if standardize else np.ones(p)
    natural = step / np.where(sd > 0, sd, np.abs(X[0]) + (X[0] == 0))
    for _ in range(rng.choice([1, 1, 2] if p > n / 4 else [0, 1, 1, 2])):
        add_penalty(found, rng, s, natural, np.sqrt(depth), stack=False, everywhere=p > n / 4)
    inside = natural * np.abs(rng.normal(size=p)) * 0.1
    for _ in range(rng.choice([0, 0, 0, 1, 2]) * (loss != "multinomial")):
        add_constraint(found, rng, s, inside)
    return found, depth


def _response(rng, loss, eta, size):
    """Return y, the loss's parameter, a typical change in η, and about the null model's loss."""
    n = len(eta)
    if loss in ("logistic", "hinge"):
        return np.append([0, 1], rng.random(n - 2) < expit(eta[2:])).astype(float), 0, 1, 0.5
    if loss == "multinomial":
        scores = np.outer(eta, [-1, 0, 1]) + rng.gumbel(size=(n, 3))
        return np.append([0, 1, 2], scores[3:].argmax(axis=1)).astype(float), 0, 1, 1
    if loss == "cox":
        return np.round(rng.exponential(np.exp(-eta)), rng.choice([1, 8])), 0, 1, 1
    if loss == "gamma":
        return rng.gamma(2, np.exp(eta)) * size, 0, 1, 1
    if loss in ("poisson", "tweedie"):
        y, power = np.append(1, rng.poisson(np.exp(eta[1:]))) * size, float(rng.uniform(1.1, 1.9))
        return (y, 0, 1, y.mean()) if loss == "poisson" else (y, power, 1, y.mean() ** (2 - power))
    y = (eta + rng.standard_t(2, n)) * size
    if loss == "squared":
        return y, 0, size, size**2
    if loss == "huber":
        delta = float(size * 10 ** rng.uniform(-2, 1))
        return y, delta, size, size * min(delta, size)
    return y, float(rng.uniform(0.05, 0.95)), size, size / 4

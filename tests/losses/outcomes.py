"""Seeded data for every loss, and the documented formulas written out without pensolve."""

import numpy as np
import pandas as pd
from scipy.special import expit, logsumexp, softmax

EFRON, BRESLOW = "cox(event=died)", "cox(event=died, ties=breslow)"
GLMS = ["logistic", "multinomial", "poisson", "gamma", "tweedie(1.4)"]
LIKELIHOODS = [*GLMS, EFRON, BRESLOW]
SMOOTH = [*LIKELIHOODS, "huber(0.7)"]
KINKED = ["quantile(0.3)", "absolute", "hinge"]
CLASSIFIERS = ["logistic", "multinomial", "hinge"]


def name_of(loss):
    return loss.split("(")[0]


def draw(loss, n=60, p=4, seed=0):
    """A table of features x0, x1, …, of which two matter, and a response y. Cox's times have ties."""
    rng = np.random.default_rng(seed)
    Z = rng.normal(size=(n, p)) + 0.4 * rng.normal(size=(n, 1))
    table, eta = pd.DataFrame(Z * rng.uniform(0.5, 3, p) + rng.normal(size=p)).add_prefix("x"), Z[:, 0] - 0.7 * Z[:, 1]
    match name_of(loss):
        case "logistic" | "hinge":
            return table.assign(y=(rng.random(n) < expit(2 * eta)).astype(int))
        case "multinomial":
            return table.assign(y=np.argmax(np.outer(eta, [1, 0, -1]) + rng.gumbel(size=(n, 3)), axis=1))
        case "poisson":
            return table.assign(y=rng.poisson(np.exp(0.5 + eta / 2)))
        case "gamma":
            return table.assign(y=rng.gamma(2, np.exp(eta / 2)))
        case "tweedie":
            return table.assign(y=rng.gamma(rng.poisson(np.exp(eta / 2)), 2))
        case "cox":
            return table.assign(y=np.ceil(4 * rng.exponential(np.exp(-eta))), died=(rng.random(n) < 0.7).astype(int))
    return table.assign(y=4 + eta + rng.standard_t(3, n))


def matrix(table):
    return table.filter(regex=r"^x\d").to_numpy()


def partial_likelihood(time, died, eta, weights, efron):
    """The negative log partial likelihood, with weights as in R's survival package."""
    total, risks = 0.0, weights * np.exp(eta)
    for moment in np.unique(time[died == 1]):
        tied = (time == moment) & (died == 1)
        fractions = efron * np.arange(tied.sum()) / tied.sum()
        total += weights[tied].mean() * np.log(risks[time >= moment].sum() - fractions * risks[tied].sum()).sum()
    return total - (weights * died) @ eta


def total_loss(loss, table, eta, weights):
    """Σ w·loss(y, η)."""
    y = table.y.to_numpy()
    if name_of(loss) == "cox":
        return partial_likelihood(y, table.died.to_numpy(), eta, weights, loss == EFRON)
    if loss == "multinomial":
        return weights @ (logsumexp(eta, axis=1) - eta[np.arange(len(y)), y])
    r = y - eta
    per_row = {
        "squared": lambda: r**2 / 2,
        "logistic": lambda: np.logaddexp(0, eta) - y * eta,
        "poisson": lambda: np.exp(eta) - y * eta,
        "gamma": lambda: y * np.exp(-eta) + eta,
        "tweedie(1.4)": lambda: y * np.exp(-0.4 * eta) / 0.4 + np.exp(0.6 * eta) / 0.6,
        "huber(0.7)": lambda: np.where(np.abs(r) <= 0.7, r**2 / 2, 0.7 * (np.abs(r) - 0.35)),
        "quantile(0.3)": lambda: np.maximum(0.3 * r, -0.7 * r),
        "absolute": lambda: np.abs(r),
        "hinge": lambda: np.maximum(0, 1 - (2 * y - 1) * eta),
    }
    return weights @ per_row[loss]()


def deviance(loss, table, eta, weights):
    """2 × (the total loss − a perfect fit's)."""
    y, perfect = table.y.to_numpy(), 0.0
    if name_of(loss) in ("poisson", "gamma", "tweedie"):
        perfect = total_loss(loss, table, np.log(np.maximum(y, 1e-200)), weights)
    if name_of(loss) == "cox":
        for _, tied in pd.Series(weights)[table.died.to_numpy() == 1].groupby(y[table.died == 1]):
            perfect += tied.mean() * np.log(tied.sum() * (1 - (loss == EFRON) * np.arange(len(tied)) / len(tied))).sum()
    return 2 * (total_loss(loss, table, eta, weights) - perfect)


def mean_of(loss, eta):
    """The inverse link."""
    if name_of(loss) in ("poisson", "gamma", "tweedie", "cox"):
        return np.exp(eta)
    return expit(eta) if loss == "logistic" else softmax(eta, axis=-1) if loss == "multinomial" else eta


def slopes_of(function, at, step=1e-4):
    """Central differences of fourth order, with the axes of `at` first."""
    steps = step * np.eye(at.size).reshape(at.size, *at.shape)
    found = [8 * (function(at + h) - function(at - h)) - function(at + 2 * h) + function(at - 2 * h) for h in steps]
    return np.reshape(found, at.shape + np.shape(found[0])) / (12 * step)


def class_probabilities(classes, n=60, seed=0):
    """Three candidates' probabilities, rows × candidates × classes, and each row's class."""
    rng = np.random.default_rng(seed)
    eta = 1.5 * rng.normal(size=(n, 1, classes))
    y = np.argmax(eta[:, 0] + rng.gumbel(size=(n, classes)), axis=1)
    return softmax(eta + rng.normal(size=(n, 3, classes)) * np.array([[1], [1.2], [1.5]]), axis=-1), y


def class_stack(classes):
    """Return the spec, the table and the probabilities of a log-score stack of candidates a, b and c."""
    chances, y = class_probabilities(classes)
    spec, labels = "loss: log_score; constraint: simplex", np.array(["elm", "fir", "oak"])[y]
    if classes == 2:
        return spec, pd.DataFrame(chances[..., 1], columns=list("abc")).assign(y=labels), chances
    table = pd.DataFrame(chances.reshape(len(y), -1), columns=[name + at for name in "abc" for at in "012"])
    return spec + "".join(f"; group {name} = {name}0..{name}2" for name in "abc"), table.assign(y=labels), chances


def _kinds():
    """A spec with one hyperparameter, λ, and its table, for each kind of model."""
    losses = ["logistic", "multinomial", "poisson", "tweedie(1.4)", EFRON, "huber(0.7)", "quantile(0.3)", "hinge"]
    kinds = {name_of(loss): (f"loss: {loss}; penalty: elastic_net(λ, 0.5)", draw(loss)) for loss in losses}
    kinds["logistic"][1]["y"] = kinds["logistic"][1].y == 1
    kinds["multinomial"][1]["y"] = np.array(["elm", "fir", "oak"])[kinds["multinomial"][1].y]
    shrink, logs = "; penalty: uniform_shrink(λ)", -(draw("squared").drop(columns="y") ** 2) / 8
    return kinds | {
        "proportions": (kinds["logistic"][0], draw("squared").assign(y=lambda table: expit(table.y - 4))),
        "pls": ("method: sparse_pls(2, λ)", draw("squared")),
        "relaxed": ("penalty: lasso(λ); relax: 0.5", draw("squared")),
        "log densities": ("loss: log_score(log=yes); constraint: simplex" + shrink, logs),
        "two classes": (class_stack(2)[0] + shrink, class_stack(2)[1]),
        "three classes": (class_stack(3)[0] + shrink, class_stack(3)[1]),
    }


KINDS = _kinds()

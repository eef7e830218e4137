"""Distributions of one whole number."""

import functools
import math
from typing import Any

import numpy as np

from ulam.errors import InputError
from ulam.language.symbolic import Expr, lift
from ulam.modeling import arrays
from ulam.modeling.arrays import Floats, Shape, lgamma, log, log_complement, weighted
from ulam.modeling.distributions.base import (
    COUNT,
    PROBABILITY,
    RATE,
    REAL,
    SCALE,
    SHAPE,
    Distribution,
    Domain,
    Limits,
    other_names,
)
from ulam.modeling.distributions.continuous import beta_tail, gamma_tail, log_beta

SHARES = Domain(
    "numbers from 0 to 1 that add up to 1", lambda x: (x >= 0).all(-1) & (np.abs(x.sum(-1) - 1) < 1e-5), rank=1
)

# An index that depends on a parameter is spelt out as cases, for an axis of up to this length.
MOST_CASES = 64

_LOGIT = {key: ("p", lambda x: x.apply("expit")) for key in ("logit", "logits", "logit_p")}


class Discrete(Distribution):
    discrete, least = True, 0.0


def _log_choose(n: Expr, k: Expr) -> Expr:
    return lgamma(n + 1.0) - lgamma(k + 1.0) - lgamma(n - k + 1.0)


def _trials(successes: Expr, n: Expr, p: Expr) -> Expr:
    if (logit := arrays.logit_in(p)) is not None:
        return successes * logit - n * logit.apply("softplus")
    return weighted(successes, log(p)) + weighted(n - successes, log_complement(p))


def draw_category(rng: Any, size: Shape, shares: Floats) -> Any:
    ends = np.cumsum(shares, -1)
    chosen = (rng.random(size)[..., None] * ends[..., -1:] >= ends[..., :-1]).sum(-1)
    return np.where((shares >= 0).all(-1), chosen, np.nan)


def log_shares(shares: Expr) -> Expr:
    """Their logarithms, once they are made to add up to 1."""
    return log(shares) - shares.reduce("sum", -1).apply("log")[..., None]


def _log_sum_of(shares: Expr) -> Expr:
    """It is NaN if a share is negative."""
    name, operands = arrays.made_by(shares)
    if name == "where" and operands[0].shape[-1:] == (1,) and all(x.shape[-1:] != (1,) for x in operands[1:]):
        # Rows that a discrete parameter picks are summed once each, and not once for each pick.
        sums = (_log_sum_of(x) if x.ndim else (x * float(shares.shape[-1])).apply("log") for x in operands[1:])
        return operands[0][..., 0].where(*sums)
    return (shares.reduce("min", -1) >= 0).where(shares.reduce("sum", -1).apply("log"), math.nan)


def choose(table: Expr, x: Expr) -> Expr:
    """For each x, that element of the last axis of `table`."""
    count = table.shape[-1]
    if (values := x.values) is None and count <= MOST_CASES:
        cases = ((x == float(case), table[..., case]) for case in range(count))
        return functools.reduce(lambda rest, case: case[0].where(case[1], rest), cases, lift(x.graph, 0.0))
    if values is None:
        return (x[..., None] == np.arange(count)).where(table, 0.0).reduce("sum", -1)
    index = np.clip(np.nan_to_num(values), 0, count - 1).astype(np.uint32)
    return table.rearranged(lambda positions: positions[..., 0] + index)


class Bernoulli(Discrete):
    names, greatest = ("bernoulli",), 1.0
    parameters = {"p": PROBABILITY}
    keywords = _LOGIT

    def density(self, x: Expr, p: Expr) -> Expr:
        return _trials(x, lift(x.graph, 1.0), p)

    def log_cdf(self, x: Expr, p: Expr) -> Expr:
        return log_complement(p)

    def draw(self, rng: Any, size: Shape, p: Floats) -> Any:
        return rng.binomial(1, p, size)


class Binomial(Discrete):
    names = ("binomial",)
    parameters = {"n": COUNT, "p": PROBABILITY}
    keywords = other_names(n="trials") | _LOGIT

    def limits(self) -> Limits:
        return super().limits()[0], self.arguments[0]

    def density(self, x: Expr, n: Expr, p: Expr) -> Expr:
        return _trials(x, n, p) + _log_choose(n, x)

    def log_cdf(self, x: Expr, n: Expr, p: Expr) -> Expr:
        return beta_tail(n - x, x + 1.0, log_complement(p) - log(p))

    def log_sf(self, x: Expr, n: Expr, p: Expr) -> Expr:
        return beta_tail(x + 1.0, n - x, log(p) - log_complement(p))

    def draw(self, rng: Any, size: Shape, n: Floats, p: Floats) -> Any:
        return rng.binomial(n.astype(np.int64), p, size)


class BetaBinomial(Discrete):
    names = ("beta_binomial",)
    parameters = {"n": COUNT, "a": SHAPE, "b": SHAPE}
    keywords = other_names(n="trials", a="alpha", b="beta")

    def limits(self) -> Limits:
        return super().limits()[0], self.arguments[0]

    def density(self, x: Expr, n: Expr, a: Expr, b: Expr) -> Expr:
        return log_beta(x + a, n - x + b) + (_log_choose(n, x) - log_beta(a, b))

    def draw(self, rng: Any, size: Shape, n: Floats, a: Floats, b: Floats) -> Any:
        return rng.binomial(n.astype(np.int64), rng.beta(a, b, size))


class Poisson(Discrete):
    names = ("poisson",)
    parameters = {"rate": RATE}
    keywords = other_names(rate="mean mu lam lambda") | {"log_rate": ("rate", lambda x: x.apply("exp"))}

    def density(self, x: Expr, rate: Expr) -> Expr:
        return weighted(x, log(rate)) - rate - lgamma(x + 1.0)

    def log_cdf(self, x: Expr, rate: Expr) -> Expr:
        return gamma_tail(x + 1.0, rate, upper=True)

    def log_sf(self, x: Expr, rate: Expr) -> Expr:
        return gamma_tail(x + 1.0, rate, upper=False)

    def draw(self, rng: Any, size: Shape, rate: Floats) -> Any:
        return _poisson(rng, size, rate)


def _poisson(rng: Any, size: Shape, rate: Floats) -> Any:
    """NumPy refuses the huge rates that vague priors give. There the spread is below 1e-8 of the rate."""
    return np.where(rate < 1e17, rng.poisson(np.where(rate < 1e17, rate, 0), size), rate)


class NegativeBinomial(Discrete):
    """Its variance is mean + mean² / shape."""

    names = ("negative_binomial", "neg_binomial", "neg_binomial_2")
    parameters = {"mean": SCALE, "shape": SCALE}
    keywords = other_names(mean="mu", shape="alpha phi") | {"log_mean": ("mean", lambda x: x.apply("exp"))}

    def density(self, x: Expr, mean: Expr, shape: Expr) -> Expr:
        # Past this the gamma functions cancel to noise, and the distribution is Poisson's.
        shape = shape.apply("minimum", 1e8)
        logit = log(mean) - log(shape)
        return x * logit - (x + shape) * logit.apply("softplus") + lgamma(x + shape) - lgamma(shape) - lgamma(x + 1.0)

    def log_cdf(self, x: Expr, mean: Expr, shape: Expr) -> Expr:
        return beta_tail(shape, x + 1.0, log(shape) - log(mean))

    def log_sf(self, x: Expr, mean: Expr, shape: Expr) -> Expr:
        return beta_tail(x + 1.0, shape, log(mean) - log(shape))

    def draw(self, rng: Any, size: Shape, mean: Floats, shape: Floats) -> Any:
        return _poisson(rng, size, rng.gamma(shape, mean / shape, size))


class DiscreteUniform(Discrete):
    """Both ends are included."""

    names = ("discrete_uniform",)
    parameters = dict.fromkeys(("low", "high"), Domain("a whole number", lambda x: x % 1 == 0))

    def limits(self) -> Limits:
        return self.arguments[0], self.arguments[1]

    def check(self) -> None:
        super().check()
        if (fits := (self.arguments[0] <= self.arguments[1]).values) is not None and not fits.all():
            raise InputError("the low end of discrete_uniform must not be above its high end")

    def density(self, x: Expr, low: Expr, high: Expr) -> Expr:
        return -(high - low + 1.0).apply("log")

    def log_cdf(self, x: Expr, low: Expr, high: Expr) -> Expr:
        return ((x - low + 1.0) / (high - low + 1.0)).apply("log")

    def draw(self, rng: Any, size: Shape, low: Floats, high: Floats) -> Any:
        return np.where(low <= high, low + np.floor((high - low + 1) * rng.random(size)), np.nan)


class Categorical(Discrete):
    names = ("categorical",)
    parameters = {"p": SHARES}
    keywords = {key: ("p", lambda x: arrays.log_softmax(x).apply("exp")) for key in _LOGIT}

    def __init__(self, p: Expr) -> None:
        if not p.ndim or not p.shape[-1]:
            raise InputError("categorical takes a probability for each category")
        super().__init__(p)

    def limits(self) -> Limits:
        return super().limits()[0], lift(self.arguments[0].graph, self.arguments[0].shape[-1] - 1.0)

    def density(self, x: Expr, p: Expr) -> Expr:
        if (logs := arrays.finite_log(p)) is None:
            return choose(p, x).apply("log") - _log_sum_of(p)
        name, operands = arrays.made_by(logs)
        if name == "subtract" and operands[0].shape == p.shape and operands[1].shape[-1:] in ((), (1,)):
            logs = operands[0]
        return choose(logs, x) - arrays.log_total(logs, -1)

    def log_cdf(self, x: Expr, p: Expr) -> Expr:
        return choose(arrays.cumsum(p), x).apply("log") - p.reduce("sum", -1).apply("log")

    def draw(self, rng: Any, size: Shape, p: Floats) -> Any:
        return draw_category(rng, size, p)


class Multinomial(Discrete):
    names, rank = ("multinomial",), 1
    parameters = {"n": COUNT, "p": SHARES}
    keywords = other_names(n="trials") | dict(Categorical.keywords)

    @property
    def event_shape(self) -> Shape:
        return self.arguments[1].shape[-1:]

    def contains(self, x: Expr) -> Expr:
        return super().contains(x) * (x.reduce("sum", -1) == self.arguments[0])[..., None]

    def density(self, x: Expr, n: Expr, p: Expr) -> Expr:
        terms = weighted(x, log(p)) - lgamma(x + 1.0)
        return terms.reduce("sum", -1) + lgamma(n + 1.0) - n * p.reduce("sum", -1).apply("log")

    def draw(self, rng: Any, size: Shape, n: Floats, p: Floats) -> Any:
        return rng.multinomial(n.astype(np.int64), p / p.sum(-1, keepdims=True), size)


class OrderedLogistic(Discrete):
    """The number of cutpoints below a logistic variable."""

    names = ("ordered_logistic", "ordinal")
    parameters = {"location": REAL, "cutpoints": Domain("increasing", lambda x: (np.diff(x) > 0).all(-1), rank=1)}
    keywords = other_names(location="eta")

    def __init__(self, location: Expr, cutpoints: Expr) -> None:
        if not cutpoints.ndim or not cutpoints.shape[-1]:
            raise InputError("ordered_logistic takes a vector of cutpoints, one fewer than the categories")
        super().__init__(location, cutpoints)

    def limits(self) -> Limits:
        return super().limits()[0], lift(self.arguments[0].graph, float(self.arguments[1].shape[-1]))

    def density(self, x: Expr, location: Expr, cutpoints: Expr) -> Expr:
        # expit(b) - expit(a) is expit(b) expit(-a) (1 - exp(a - b)). The outer cutpoints are far, but finite.
        far = lift(x.graph, np.full((*cutpoints.shape[:-1], 1), math.sqrt(1e300)))
        below, above = arrays.concatenate([-far, cutpoints], -1), arrays.concatenate([cutpoints, far], -1)
        sides = (location - choose(above, x)).apply("softplus") + (choose(below, x) - location).apply("softplus")
        return choose((-(below - above).apply("expm1")).apply("log"), x) - sides

    def log_cdf(self, x: Expr, location: Expr, cutpoints: Expr) -> Expr:
        return -(location - choose(cutpoints, x)).apply("softplus")

    def draw(self, rng: Any, size: Shape, location: Floats, cutpoints: Floats) -> Any:
        return ((location + rng.logistic(size=size))[..., None] > cutpoints).sum(-1)


DISCRETE = [Bernoulli, Binomial, BetaBinomial, Poisson, NegativeBinomial, Categorical, Multinomial, OrderedLogistic]
DISCRETE += [DiscreteUniform]

"""Distributions of one real number."""

import math
from typing import Any

import numpy as np

from ulam.errors import InputError
from ulam.language.symbolic import Expr, lift
from ulam.modeling.arrays import (
    Floats,
    Shape,
    lgamma,
    log,
    log1mexp,
    log_complement,
    made_by,
    number_in,
    standardised,
    weighted,
)
from ulam.modeling.distributions.base import REAL, SCALE, SHAPE, Distribution, Limits, in_row, other_names

LOG_2, LOG_PI, LOG_SQRT_2_PI = math.log(2), math.log(math.pi), 0.5 * math.log(2 * math.pi)

_SPREADS = {"variance": ("sd", lambda x: x.apply("sqrt")), "precision": ("sd", lambda x: 1.0 / x.apply("sqrt"))}


def gamma_tail(shape: Expr, x: Expr, *, upper: bool) -> Expr:
    return shape.apply("_log_gamma_tail", x, float(upper))


def beta_tail(a: Expr, b: Any, logit: Expr) -> Expr:
    return a.apply("_log_beta_tail", b, logit)


def log_beta(a: Expr, b: Expr) -> Expr:
    return lgamma(a) + lgamma(b) - lgamma(a + b)


class LocationScale(Distribution):
    """Subclasses describe the standard form. Their first arguments may be shapes, and its tails are mirror images."""

    parameters = {"location": REAL, "scale": SCALE}
    keywords = other_names(location="loc mean mu", scale="sigma")

    def standard(self, z: Expr, /, *shapes: Any, **unused: Any) -> Any:
        """The log density in two parts: what depends on z, and what does not."""
        raise NotImplementedError

    def standard_log_cdf(self, z: Expr, /, *shapes: Any, **unused: Any) -> Any:
        raise NotImplementedError

    def standard_draw(self, rng: Any, size: Shape, /, *shapes: Any, **unused: Any) -> Any:
        raise NotImplementedError

    def density(self, x: Expr, *arguments: Expr) -> Any:
        *shapes, location, scale = arguments
        varying, constant = self.standard(standardised(x, location, scale), *shapes)
        return varying + (constant - log(scale))

    def log_cdf(self, x: Expr, *arguments: Expr) -> Any:
        return self.standard_log_cdf(standardised(x, *arguments[-2:]), *arguments[:-2])

    def log_sf(self, x: Expr, *arguments: Expr) -> Any:
        return self.standard_log_cdf(-standardised(x, *arguments[-2:]), *arguments[:-2])

    def draw(self, rng: Any, size: Shape, *arguments: Floats) -> Any:
        *shapes, location, scale = arguments
        return location + np.where(scale >= 0, scale, np.nan) * self.standard_draw(rng, size, *shapes)


class Normal(LocationScale):
    names = ("normal", "gaussian")
    parameters = {"mean": REAL, "sd": SCALE}
    keywords = other_names(mean="mu loc", sd="sigma scale std") | _SPREADS

    def density(self, x: Expr, *arguments: Expr) -> Any:
        mean, sd = arguments
        name, operands = made_by(sd)
        if name == "sqrt" and sd.shape:
            # A variance that is computed row by row need never have its root taken.
            error = x - mean
            return -0.5 * (error * error / operands[0]) + (-0.5 * log(operands[0]) - LOG_SQRT_2_PI)
        if sd.shape or name == "constant":
            return super().density(x, mean, sd)
        error = x if number_in(mean) == 0 else x - mean
        return error * error * (-0.5 / (sd * sd)) + (-LOG_SQRT_2_PI - log(sd))

    def standard(self, z: Expr) -> Any:
        return -0.5 * (z * z), -LOG_SQRT_2_PI

    def standard_log_cdf(self, z: Expr) -> Expr:
        return z.apply("log_ndtr")

    def standard_draw(self, rng: Any, size: Shape) -> Any:
        return rng.standard_normal(size)


class StudentT(LocationScale):
    names = ("student_t", "student", "t")
    parameters = {"df": SCALE, "location": REAL, "scale": SCALE}
    defaults = {"location": 0.0, "scale": 1.0}
    keywords = other_names(df="nu", location="loc mean mu", scale="sigma")

    def standard(self, z: Expr, df: Expr) -> Any:
        power = 0.5 * (df + 1.0)
        # Past this the gamma functions cancel to noise, and the constant is the normal's to 1e-7.
        half = 0.5 * df.apply("minimum", 1e7)
        constant = lgamma(half + 0.5) - lgamma(half) - 0.5 * log(half) - LOG_SQRT_2_PI
        return -power * standardised(z * z, None, df).apply("log1p"), constant

    def standard_log_cdf(self, z: Expr, df: Expr) -> Expr:
        tail = beta_tail(0.5 * df, 0.5, log(df) - 2.0 * abs(z).apply("log")) - LOG_2
        return (z < 0).where(tail, log1mexp(tail))

    def standard_draw(self, rng: Any, size: Shape, df: Floats) -> Any:
        return rng.standard_t(df, size)


class Cauchy(LocationScale):
    names = ("cauchy", "lorentzian")

    def standard(self, z: Expr) -> Any:
        return -(z * z).apply("log1p"), -LOG_PI

    def standard_log_cdf(self, z: Expr) -> Expr:
        return lift(z.graph, 1.0).apply("atan2", -z).apply("log") - LOG_PI

    def standard_draw(self, rng: Any, size: Shape) -> Any:
        return rng.standard_cauchy(size)


class Laplace(LocationScale):
    names = ("laplace", "double_exponential")

    def standard(self, z: Expr) -> Any:
        return -abs(z), -LOG_2

    def standard_log_cdf(self, z: Expr) -> Expr:
        return (z < 0).where(z - LOG_2, (-0.5 * (-z).apply("exp")).apply("log1p"))

    def standard_draw(self, rng: Any, size: Shape) -> Any:
        return rng.laplace(size=size)


class Logistic(LocationScale):
    names = ("logistic",)

    def standard(self, z: Expr) -> Any:
        return z - 2.0 * z.apply("softplus"), 0.0

    def standard_log_cdf(self, z: Expr) -> Expr:
        return -(-z).apply("softplus")

    def standard_draw(self, rng: Any, size: Shape) -> Any:
        return rng.logistic(size=size)


class Gumbel(LocationScale):
    names = ("gumbel",)

    def standard(self, z: Expr) -> Any:
        return -z - (-z).apply("exp"), 0.0

    def standard_log_cdf(self, z: Expr) -> Expr:
        return -(-z).apply("exp")

    def log_sf(self, x: Expr, *arguments: Expr) -> Expr:
        z = standardised(x, *arguments)
        return (z > 40).where(-z, log1mexp(self.standard_log_cdf(z)))

    def standard_draw(self, rng: Any, size: Shape) -> Any:
        return rng.gumbel(size=size)


class Half(Distribution):
    """The size of a variable that is symmetric about zero."""

    whole: LocationScale
    least = 0.0
    parameters = {"scale": SCALE}
    keywords = other_names(scale="sigma")

    def density(self, x: Expr, *arguments: Expr) -> Any:
        varying, constant = self.whole.standard(standardised(x, None, arguments[-1]), *arguments[:-1])
        return varying + (LOG_2 + constant - log(arguments[-1]))

    def log_sf(self, x: Expr, *arguments: Expr) -> Any:
        return LOG_2 + self.whole.standard_log_cdf(-x / arguments[-1], *arguments[:-1])

    def log_cdf(self, x: Expr, *arguments: Expr) -> Expr:
        return log1mexp(self.log_sf(x, *arguments))

    def draw(self, rng: Any, size: Shape, *arguments: Floats) -> Any:
        return arguments[-1] * np.abs(self.whole.standard_draw(rng, size, *arguments[:-1]))


class HalfNormal(Half):
    names, whole = ("half_normal",), Normal()
    parameters = {"sd": SCALE}
    keywords = other_names(sd="sigma scale std")

    def log_cdf(self, x: Expr, *arguments: Expr) -> Expr:
        return (x / arguments[0] * math.sqrt(0.5)).apply("erf").apply("log")


class HalfCauchy(Half):
    names, whole = ("half_cauchy",), Cauchy()

    def log_cdf(self, x: Expr, *arguments: Expr) -> Expr:
        return (x / arguments[0]).apply("atan").apply("log") + (LOG_2 - LOG_PI)


class HalfStudentT(Half):
    names, whole = ("half_student_t", "half_t"), StudentT()
    parameters = {"df": SCALE, "scale": SCALE}
    keywords = other_names(df="nu", scale="sigma")


class LogNormal(Distribution):
    names, least, closed = ("lognormal",), 0.0, False
    parameters = {"mu": REAL, "sd": SCALE}
    keywords = other_names(sd="sigma")

    def density(self, x: Expr, mu: Expr, sd: Expr) -> Any:
        return Normal().density(log(x), mu, sd) - log(x)

    def log_cdf(self, x: Expr, mu: Expr, sd: Expr) -> Any:
        return Normal().log_cdf(log(x), mu, sd)

    def log_sf(self, x: Expr, mu: Expr, sd: Expr) -> Any:
        return Normal().log_sf(log(x), mu, sd)

    def draw(self, rng: Any, size: Shape, mu: Floats, sd: Floats) -> Any:
        return rng.lognormal(mu, sd, size)


class Uniform(Distribution):
    names = ("uniform",)
    parameters = {"low": REAL, "high": REAL}

    def limits(self) -> Limits:
        return self.arguments[0], self.arguments[1]

    def check(self) -> None:
        super().check()
        low, high = self.arguments
        if (rises := (low < high).values) is not None and not rises.all():
            place = in_row(rises.shape, int(rises.argmin()))
            raise InputError(f"the low end of {self.name} must be below its high end{place}")

    def density(self, x: Expr, low: Expr, high: Expr) -> Expr:
        return (low < high).where(-(high - low).apply("log"), -math.inf)

    def log_cdf(self, x: Expr, low: Expr, high: Expr) -> Expr:
        return ((x - low) / (high - low)).apply("log")

    def log_sf(self, x: Expr, low: Expr, high: Expr) -> Expr:
        return ((high - x) / (high - low)).apply("log")

    def draw(self, rng: Any, size: Shape, low: Floats, high: Floats) -> Any:
        return low + np.where(low < high, high - low, np.nan) * rng.random(size)


class LogUniform(Uniform):
    names = ("log_uniform", "reciprocal")  # type: ignore[assignment]
    parameters = {"low": SCALE, "high": SCALE}

    def density(self, x: Expr, low: Expr, high: Expr) -> Expr:
        return super().density(x, log(low), log(high)) - log(x)

    def log_cdf(self, x: Expr, low: Expr, high: Expr) -> Expr:
        return super().log_cdf(log(x), log(low), log(high))

    def log_sf(self, x: Expr, low: Expr, high: Expr) -> Expr:
        return super().log_sf(log(x), log(low), log(high))

    def draw(self, rng: Any, size: Shape, low: Floats, high: Floats) -> Any:
        return np.exp(super().draw(rng, size, np.log(low), np.log(high)))


class Exponential(Distribution):
    names, least = ("exponential",), 0.0
    parameters = {"rate": SCALE}
    keywords = other_names(rate="lam lambda") | {key: ("rate", lambda x: 1.0 / x) for key in ("scale", "mean")}

    def density(self, x: Expr, rate: Expr) -> Expr:
        return log(rate) - rate * x

    def log_cdf(self, x: Expr, rate: Expr) -> Expr:
        return log1mexp(-rate * x)

    def log_sf(self, x: Expr, rate: Expr) -> Expr:
        return -rate * x

    def draw(self, rng: Any, size: Shape, rate: Floats) -> Any:
        return rng.exponential(1 / rate, size)


class Gamma(Distribution):
    names, least, closed = ("gamma",), 0.0, False
    parameters = {"shape": SHAPE, "rate": SCALE}
    keywords = other_names(shape="alpha", rate="beta") | {"scale": ("rate", lambda x: 1.0 / x)}

    def density(self, x: Expr, shape: Expr, rate: Expr) -> Expr:
        return (shape - 1.0) * log(x) - rate * x + (shape * log(rate) - lgamma(shape))

    def log_cdf(self, x: Expr, shape: Expr, rate: Expr) -> Expr:
        return gamma_tail(shape, rate * x, upper=False)

    def log_sf(self, x: Expr, shape: Expr, rate: Expr) -> Expr:
        return gamma_tail(shape, rate * x, upper=True)

    def draw(self, rng: Any, size: Shape, shape: Floats, rate: Floats) -> Any:
        return rng.gamma(shape, 1 / rate, size)


class InverseGamma(Distribution):
    names, least, closed = ("inverse_gamma", "inv_gamma"), 0.0, False
    parameters = {"shape": SHAPE, "scale": SCALE}
    keywords = other_names(shape="alpha", scale="beta")

    def density(self, x: Expr, shape: Expr, scale: Expr) -> Expr:
        return -(shape + 1.0) * log(x) - scale * (1.0 / x) + (shape * log(scale) - lgamma(shape))

    def log_cdf(self, x: Expr, shape: Expr, scale: Expr) -> Expr:
        return gamma_tail(shape, scale / x, upper=True)

    def log_sf(self, x: Expr, shape: Expr, scale: Expr) -> Expr:
        return gamma_tail(shape, scale / x, upper=False)

    def draw(self, rng: Any, size: Shape, shape: Floats, scale: Floats) -> Any:
        return scale / rng.standard_gamma(shape, size)


class Beta(Distribution):
    names, least, greatest, closed = ("beta",), 0.0, 1.0, False
    parameters = {"a": SHAPE, "b": SHAPE}
    keywords = other_names(a="alpha", b="beta")

    def density(self, x: Expr, a: Expr, b: Expr) -> Expr:
        return weighted(a - 1.0, log(x)) + weighted(b - 1.0, log_complement(x)) - log_beta(a, b)

    def log_cdf(self, x: Expr, a: Expr, b: Expr) -> Expr:
        return beta_tail(a, b, log(x) - log_complement(x))

    def log_sf(self, x: Expr, a: Expr, b: Expr) -> Expr:
        return beta_tail(b, a, log_complement(x) - log(x))

    def draw(self, rng: Any, size: Shape, a: Floats, b: Floats) -> Any:
        return rng.beta(a, b, size)


class Weibull(Distribution):
    names, least, closed = ("weibull",), 0.0, False
    parameters = {"shape": SCALE, "scale": SCALE}

    def density(self, x: Expr, shape: Expr, scale: Expr) -> Expr:
        exponent = shape * (log(x) - log(scale))
        return exponent - exponent.apply("exp") - log(x) + log(shape)

    def log_cdf(self, x: Expr, shape: Expr, scale: Expr) -> Expr:
        return log1mexp(self.log_sf(x, shape, scale))

    def log_sf(self, x: Expr, shape: Expr, scale: Expr) -> Expr:
        return -(shape * (log(x) - log(scale))).apply("exp")

    def draw(self, rng: Any, size: Shape, shape: Floats, scale: Floats) -> Any:
        return scale * rng.weibull(shape, size)


class Pareto(Distribution):
    names = ("pareto",)
    parameters = {"minimum": SCALE, "shape": SCALE}
    keywords = other_names(minimum="scale m", shape="alpha")

    def limits(self) -> Limits:
        return self.arguments[0], None

    def density(self, x: Expr, minimum: Expr, shape: Expr) -> Expr:
        return -(shape + 1.0) * log(x) + (log(shape) + shape * log(minimum))

    def log_cdf(self, x: Expr, minimum: Expr, shape: Expr) -> Expr:
        return log1mexp(self.log_sf(x, minimum, shape))

    def log_sf(self, x: Expr, minimum: Expr, shape: Expr) -> Expr:
        return shape * (minimum / x).apply("log")

    def draw(self, rng: Any, size: Shape, minimum: Floats, shape: Floats) -> Any:
        return minimum * np.exp(rng.exponential(1 / shape, size))


CONTINUOUS = [Normal, StudentT, Cauchy, Laplace, Logistic, Gumbel, HalfNormal, HalfCauchy, HalfStudentT, LogNormal]
CONTINUOUS += [Uniform, LogUniform, Exponential, Gamma, InverseGamma, Beta, Weibull, Pareto]

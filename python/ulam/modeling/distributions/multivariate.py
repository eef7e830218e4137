"""Distributions of vectors and matrices."""

import math
from typing import Any

import numpy as np

from ulam.errors import InputError
from ulam.language.symbolic import Expr, known_integer, lift
from ulam.modeling import arrays
from ulam.modeling.arrays import Floats, Shape, lgamma, log
from ulam.modeling.distributions.base import REAL, SCALE, SHAPE, Distribution, Domain, other_names
from ulam.modeling.distributions.continuous import LOG_2, LOG_PI, LOG_SQRT_2_PI, log_beta

_FACTOR = Domain(
    "lower triangular, with a positive diagonal",
    lambda x: np.bool_(not np.triu(x, 1).any() and (np.diagonal(x, 0, -2, -1) > 0).all()),
    rank=2,
)


def _factors(matrices: Expr) -> Expr:
    """The Cholesky factor of a matrix, or of each of several."""
    if matrices.ndim != 3:
        return arrays.cholesky(matrices)
    return arrays.concatenate([arrays.cholesky(matrix)[None] for matrix in matrices])


def _side(matrix: Expr) -> int:
    if matrix.ndim < 2 or matrix.shape[-1] != matrix.shape[-2] or not matrix.size:
        raise InputError(f"a square matrix is needed here, not an array of shape {matrix.shape}")
    return matrix.shape[-1]


def _half_log_determinant(factor: Expr) -> Expr:
    return factor.rearranged(lambda positions: np.diagonal(positions, 0, -2, -1)).apply("log").reduce("sum", -1)


def _squared_distance(factor: Expr, x: Expr) -> Expr:
    """|L⁻¹ x|² along the last axis."""
    n = factor.shape[-1]
    if factor.ndim == 2:
        z = arrays.solve_lower(factor, x.reshape([x.size // n, n]).T)
        return (z * z).reduce("sum", 0).reshape(x.shape[:-1])
    solved: list[Expr] = []
    for i in range(n):
        rest = x[..., i]
        for j, z in enumerate(solved):
            rest = rest - factor[..., i, j] * z
        solved.append(rest / factor[..., i, i])
    return sum((z * z for z in solved[1:]), solved[0] * solved[0])


class Dirichlet(Distribution):
    names, kind, rank, least, closed = ("dirichlet",), "simplex", 1, 0.0, False
    parameters = {"alpha": Domain(SHAPE.description, SHAPE.holds, guarded=True, rank=1)}
    keywords = other_names(alpha="a concentration")

    @property
    def event_shape(self) -> Shape:
        return self.arguments[0].shape[-1:]

    def contains(self, x: Expr) -> Expr:
        return (x > 0) * (abs(x.reduce("sum", -1) - 1.0) < 1e-5)[..., None]

    def density(self, x: Expr, alpha: Expr) -> Expr:
        constant = lgamma(alpha.reduce("sum", -1)) - lgamma(alpha).reduce("sum", -1)
        return ((alpha - 1.0) * log(x)).reduce("sum", -1) + constant

    def draw(self, rng: Any, size: Shape, alpha: Floats) -> Any:
        # Through logarithms, since for a small alpha every gamma variable may underflow.
        size += alpha.shape[-1:]
        logs = np.log(rng.standard_gamma(alpha + 1, size)) - rng.standard_exponential(size) / alpha
        shares = np.exp(logs - logs.max(-1, keepdims=True))
        return shares / shares.sum(-1, keepdims=True)


class MultivariateNormal(Distribution):
    """Its arguments are the mean and the Cholesky factor, whichever way the covariance was given."""

    names, rank = ("multivariate_normal", "mv_normal", "multi_normal", "mvn"), 1
    parameters = {"mean": Domain(REAL.description, REAL.holds, rank=1), "cov": _FACTOR}
    keywords = other_names(mean="mu loc", cov="covariance")

    def __init__(self, mean: Expr, cov: Expr, *, factorised: bool = False) -> None:
        n = _side(cov)
        if mean.shape[-1:] not in ((), (n,)):
            raise InputError(f"a mean of shape {mean.shape} does not fit a covariance of shape {cov.shape}")
        super().__init__(mean if mean.ndim else mean.broadcast((n,)), cov if factorised else _factors(cov))

    @property
    def event_shape(self) -> Shape:
        return self.arguments[1].shape[-1:]

    def density(self, x: Expr, mean: Expr, factor: Expr) -> Expr:
        constant = _half_log_determinant(factor) + factor.shape[-1] * LOG_SQRT_2_PI
        return -0.5 * _squared_distance(factor, x - mean) - constant

    def draw(self, rng: Any, size: Shape, mean: Floats, factor: Floats) -> Any:
        return mean + (factor @ rng.standard_normal((*size, factor.shape[-1], 1)))[..., 0]


class MatrixDistribution(Distribution):
    rank = 2

    def factor_of(self, x: Expr) -> Expr:
        if x.ndim != 2 or self.batch_shape:
            raise InputError(f"{self.name} gives one matrix at a time")
        return arrays.cholesky(x)


class Lkj(MatrixDistribution):
    """Correlation matrices with a density proportional to det^(eta - 1) (Lewandowski, Kurowicka and Joe 2009)."""

    names, kind = ("lkj", "lkj_corr"), "correlation"
    parameters = {"dimension": SCALE, "eta": SHAPE}
    keywords = other_names(dimension="n dim", eta="concentration")

    def __init__(self, dimension: Expr, eta: Expr) -> None:
        self.side = known_integer(dimension, "the dimension of lkj")
        super().__init__(dimension, eta)

    @property
    def event_shape(self) -> Shape:
        return (self.side, self.side)

    def density(self, x: Expr, dimension: Expr, eta: Expr) -> Expr:
        # Column j holds n - 1 - j partial correlations, each a symmetric beta variable on (-1, 1).
        counts = np.arange(self.side - 1, 0, -1)
        shapes = eta + (counts - 1) / 2
        volume = (counts * ((2.0 * shapes - 1.0) * LOG_2 + log_beta(shapes, shapes))).reduce("sum")
        return 2.0 * (eta - 1.0) * _half_log_determinant(self.factor_of(x)) - volume

    def draw(self, rng: Any, size: Shape, dimension: Floats, eta: Floats) -> Any:
        n = self.side
        shapes = eta[..., None, None] + np.maximum(n - 2 - np.arange(n), 0) / 2
        partial = np.tril(2 * rng.beta(shapes, shapes, (*size, n, n)) - 1, -1)
        left = np.roll(np.cumprod(np.sqrt(1 - partial**2), -1), 1, -1)
        left[..., 0] = 1
        factor = (partial + np.eye(n)) * left
        return factor @ factor.mT


class Wishart(MatrixDistribution):
    """Its arguments are the degrees of freedom and the Cholesky factor of the scale."""

    names, kind = ("wishart",), "covariance"
    parameters = {"df": SCALE, "scale": _FACTOR}
    keywords = other_names(df="nu")
    inverse = False

    def __init__(self, df: Expr, scale: Expr) -> None:
        if (number := arrays.number_in(df)) is not None and not number > _side(scale) - 1:
            raise InputError(f"the df of {self.name} must be above {_side(scale) - 1}, but it is {number:g}")
        super().__init__(df, arrays.cholesky(scale))

    @property
    def event_shape(self) -> Shape:
        return self.arguments[1].shape[-2:]

    def density(self, x: Expr, df: Expr, scale: Expr) -> Expr:
        n, factor = scale.shape[-1], self.factor_of(x)
        above, below = (scale, factor) if self.inverse else (factor, scale)
        ratio = arrays.solve_lower(below, above)
        volume = lgamma(0.5 * (df - np.arange(n))).reduce("sum") + n * (n - 1) / 4 * LOG_PI + 0.5 * n * LOG_2 * df
        powers = df * (_half_log_determinant(above) - _half_log_determinant(below))
        result = powers - (n + 1.0) * _half_log_determinant(factor) - 0.5 * (ratio * ratio).reduce("sum") - volume
        return result + (df > n - 1.0).where(0.0, lift(x.graph, math.nan))

    def draw(self, rng: Any, size: Shape, df: Floats, scale: Floats) -> Any:
        # Bartlett's decomposition.
        n = scale.shape[-1]
        roots = np.sqrt(rng.chisquare(df[..., None] - np.arange(n), (*size, n)))
        standard = np.tril(rng.standard_normal((*size, n, n)), -1) + roots[..., None] * np.eye(n)
        factor = scale @ (np.linalg.inv(standard).mT if self.inverse else standard)
        return factor @ factor.mT


class InverseWishart(Wishart):
    names, inverse = ("inverse_wishart", "inv_wishart"), True  # type: ignore[assignment]


MULTIVARIATE = [Dirichlet, MultivariateNormal, Lkj, Wishart, InverseWishart]

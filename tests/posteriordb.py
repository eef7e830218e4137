"""Eight models of posteriordb (Magnusson et al.) in the model language, with their data and reference posteriors."""

import json
import re
from pathlib import Path

import numpy as np

import ulam

FOLDER = Path(__file__).resolve().parents[2] / "shared" / "data" / "posteriordb"
AVAILABLE = FOLDER.is_dir()
WHY_UNAVAILABLE = "the posteriordb files are not in ../shared/data/posteriordb"

TEXTS = {
    "eight_schools-eight_schools_noncentered": """
        mu ~ normal(0, 5)
        tau ~ half_cauchy(5)
        z ~ normal(0, 1, size=J)
        theta = mu + tau * z
        y ~ normal(theta, sigma)
    """,
    "kidiq-kidscore_momiq": """
        beta ~ flat(size=2)
        sigma ~ half_cauchy(2.5)
        kid_score ~ normal(beta[0] + beta[1] * mom_iq, sigma)
    """,
    "earnings-logearn_interaction": """
        beta ~ flat(size=4)
        sigma ~ flat(lower=0)
        log(earn) ~ normal(beta[0] + beta[1] * height + beta[2] * male + beta[3] * height * male, sigma)
    """,
    "sblrc-blr": """
        beta ~ normal(0, 10, size=D)
        sigma ~ half_normal(10)
        y ~ normal(X @ beta, sigma)
    """,
    "arK-arK": """
        alpha ~ normal(0, 10)
        beta ~ normal(0, 10, size=K)
        sigma ~ half_cauchy(2.5)
        for t in range(K, T):
            y[t] ~ normal(alpha + sum(beta[k] * y[t - 1 - k] for k in range(K)), sigma)
    """,
    "garch-garch11": """
        mu ~ flat()
        alpha0 ~ flat(lower=0)
        alpha1 ~ flat(lower=0, upper=1)
        beta1 ~ flat(lower=0, upper=1 - alpha1)
        _variance[0] = sigma1^2
        for t in range(1, T):
            _variance[t] = alpha0 + alpha1 * (y[t - 1] - mu)^2 + beta1 * _variance[t - 1]
        y ~ normal(mu, sqrt(_variance))
    """,
    "low_dim_gauss_mix-low_dim_gauss_mix": """
        mu ~ normal(0, 2, size=2, ordered=True)
        sigma ~ half_normal(2, size=2)
        theta ~ beta(5, 5)
        y ~ mixture([theta, 1 - theta], normal(mu, sigma))
    """,
    "gp_pois_regr-gp_pois_regr": """
        rho ~ gamma(25, 4)
        alpha ~ half_normal(2)
        z ~ normal(0, 1, size=N)
        _cov = alpha^2 * exp(-(x[:, None] - x)^2 / (2 * rho^2)) + 1e-10 * eye(N)
        f = cholesky(_cov) @ z
        k ~ poisson(exp(f))
    """,
}
NAMES = list(TEXTS)


def _read(name):
    return json.loads((FOLDER / f"{name}.json").read_text())


def data(name):
    return {key: np.asarray(value) for key, value in _read(name)["data"].items()}


def model(name):
    return ulam.Model(TEXTS[name], data=data(name))


def reference(name):
    """The reference summary of each quantity, by its label with indices from 0."""
    return {
        re.sub(r"\[(\d+)\]", lambda index: f"[{int(index[1]) - 1}]", label): summary
        for label, summary in _read(name)["reference"].items()
    }

"""Times nutpie and NumPyro on the benchmark problems, for sampling_speed.py to compare with. It takes many minutes.

Each peer runs 4 chains of 1000 draws in double precision, once with its diagonal metric and once with its richer one.
Times are CPU seconds, which credits each peer with perfect use of every core.
"""

import json
import logging
import sys
import time
from collections.abc import Iterator
from typing import Any

import arviz as az
import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import nutpie
import pymc as pm
import pytensor
import pytensor.tensor as pt
from numpyro import sample

from sampling_data import PEER_RESULTS, PROBLEMS, load


def design(name: str, d: dict[str, Any]) -> tuple[Any, Any]:
    """The matrix and response of those that are linear regressions."""
    if name == "kidiq":
        return np.c_[np.ones(len(d["mom_iq"])), d["mom_iq"]], d["kid_score"]
    if name == "earnings":
        return np.c_[np.ones(len(d["male"])), d["height"], d["male"], d["height"] * d["male"]], np.log(d["earn"])
    if name == "arK":
        return np.column_stack([np.ones(195), *(d["y"][5 - k : -k] for k in range(1, 6))]), d["y"][5:]
    return d["X"], d["y"]


def numpyro_model(name: str, d: dict[str, Any]) -> None:
    def flat(key: str, shape: tuple[int, ...] = (), support: Any = dist.constraints.real) -> Any:
        return sample(key, dist.ImproperUniform(support, (), shape))

    def normal(key: str, sd: float, *shape: int) -> Any:
        return sample(key, dist.Normal(0, sd).expand(shape))

    if name == "eight_schools":
        theta = normal("mu", 5) + sample("tau", dist.HalfCauchy(5)) * normal("z", 1, 8)
        sample("y", dist.Normal(theta, d["sigma"]), obs=d["y"])
    elif name == "garch":
        mu, alpha0 = flat("mu"), flat("alpha0", support=dist.constraints.positive)
        alpha1 = sample("alpha1", dist.Uniform(0, 1))
        beta1 = sample("share", dist.Uniform(0, 1)) * (1 - alpha1)
        numpyro.factor("jacobian", jnp.log1p(-alpha1))
        shocks = alpha0 + alpha1 * (d["y"][:-1] - mu) ** 2
        _, later = jax.lax.scan(lambda last, shock: (shock + beta1 * last,) * 2, jnp.float64(d["sigma1"] ** 2), shocks)
        sample("y", dist.Normal(mu, jnp.sqrt(jnp.append(d["sigma1"] ** 2, later))), obs=d["y"])
    elif name == "low_dim_gauss_mix":
        mu = flat("mu", (2,), dist.constraints.ordered_vector)
        sigma, theta = sample("sigma", dist.HalfNormal(2).expand((2,))), sample("theta", dist.Beta(5, 5))
        first, second = (dist.Normal(mu[k], sigma[k]).log_prob(d["y"]) for k in range(2))
        numpyro.factor("y", jnp.logaddexp(jnp.log(theta) + first, jnp.log1p(-theta) + second).sum() - mu @ mu / 8)
    elif name == "gp_pois_regr":
        rho, alpha = sample("rho", dist.Gamma(25, 4)), sample("alpha", dist.HalfNormal(2))
        cov = alpha**2 * jnp.exp(-0.5 * (np.subtract.outer(d["x"], d["x"]) / rho) ** 2) + 1e-10 * np.eye(11)
        sample("k", dist.Poisson(jnp.exp(jnp.linalg.cholesky(cov) @ normal("z", 1, 11))), obs=d["k"])
    elif name.startswith("logistic"):
        sample("y", dist.Bernoulli(logits=d["X"] @ normal("beta", 2.5, d["X"].shape[1])), obs=d["y"])
    elif name.startswith("hierarchical"):
        a = sample("a", dist.Normal(normal("mu", 5), sample("tau", dist.HalfNormal(2))).expand((1000,)))
        mean = a[d["group"]] + normal("b", 5) * d["x"]
        sample("y", dist.Normal(mean, sample("sigma", dist.HalfNormal(2))), obs=d["y"])
    else:
        x, y = design(name, d)
        beta = flat("beta", x.shape[1:]) if name in ("kidiq", "earnings") else normal("beta", 10, x.shape[1])
        prior = {"earnings": dist.ImproperUniform(dist.constraints.positive, (), ()), "sblrc": dist.HalfNormal(10)}
        sample("y", dist.Normal(x @ beta, sample("sigma", prior.get(name, dist.HalfCauchy(2.5)))), obs=y)


def pymc_model(name: str, d: dict[str, Any]) -> None:
    if name == "eight_schools":
        theta = pm.Normal("mu", 0, 5) + pm.HalfCauchy("tau", 5) * pm.Normal("z", shape=8)
        pm.Normal("y", theta, d["sigma"], observed=d["y"])
    elif name == "garch":
        mu, alpha0, alpha1 = pm.Flat("mu"), pm.HalfFlat("alpha0"), pm.Uniform("alpha1")
        beta1 = pm.Uniform("share") * (1 - alpha1)
        pm.Potential("jacobian", pt.log1p(-alpha1))
        shocks, first = alpha0 + alpha1 * (d["y"][:-1] - mu) ** 2, pt.as_tensor(np.float64(d["sigma1"] ** 2))
        later, _ = pytensor.scan(lambda shock, last, beta: shock + beta * last, [shocks], [first], [beta1])
        pm.Normal("y", mu, pt.sqrt(pt.concatenate([first[None], later])), observed=d["y"])
    elif name == "low_dim_gauss_mix":
        mu = pm.Normal("mu", 0, 2, shape=2, transform=pm.distributions.transforms.ordered, initval=[-1, 1])
        sigma, theta = pm.HalfNormal("sigma", 2, shape=2), pm.Beta("theta", 5, 5)
        first, second = (pm.logp(pm.Normal.dist(mu[k], sigma[k]), d["y"]) for k in range(2))
        pm.Potential("y", pt.logaddexp(pt.log(theta) + first, pt.log1p(-theta) + second).sum())
    elif name == "gp_pois_regr":
        rho, alpha = pm.Gamma("rho", 25, 4), pm.HalfNormal("alpha", 2)
        cov = alpha**2 * pt.exp(-0.5 * (np.subtract.outer(d["x"], d["x"]) / rho) ** 2) + 1e-10 * np.eye(11)
        pm.Poisson("k", pt.exp(pt.linalg.cholesky(cov, on_error="nan") @ pm.Normal("z", shape=11)), observed=d["k"])
    elif name.startswith("logistic"):
        pm.Bernoulli("y", logit_p=d["X"] @ pm.Normal("beta", 0, 2.5, shape=d["X"].shape[1]), observed=d["y"])
    elif name.startswith("hierarchical"):
        a = pm.Normal("a", pm.Normal("mu", 0, 5), pm.HalfNormal("tau", 2), shape=1000)
        pm.Normal("y", a[d["group"]] + pm.Normal("b", 0, 5) * d["x"], pm.HalfNormal("sigma", 2), observed=d["y"])
    else:
        x, y = design(name, d)
        is_flat = name in ("kidiq", "earnings")
        beta = pm.Flat("beta", shape=x.shape[1]) if is_flat else pm.Normal("beta", 0, 10, shape=x.shape[1])
        if name == "earnings":
            sigma = pm.HalfFlat("sigma")
        else:
            sigma = pm.HalfNormal("sigma", 10) if name == "sblrc" else pm.HalfCauchy("sigma", 2.5)
        pm.Normal("y", x @ beta, sigma, observed=y)


def outcome(peer: str, compile_seconds: float, start: float, draws: dict[str, Any]) -> dict[str, Any]:
    seconds = time.process_time() - start
    ess = az.ess(az.convert_to_dataset(draws))
    return {"peer": peer, "compile": compile_seconds, "seconds": seconds, "ess": float(ess.min().to_array().min())}


def time_nutpie(name: str, data: dict[str, Any], richer: list[bool]) -> Iterator[dict[str, Any]]:
    start = time.process_time()
    with pm.Model() as model:
        pymc_model(name, data)
    compiled = nutpie.compile_pymc_model(model)
    compile_seconds = time.process_time() - start
    for low_rank in richer:
        start = time.process_time()
        trace = nutpie.sample(
            compiled, chains=4, seed=1, progress_bar=False, save_warmup=False, low_rank_modified_mass_matrix=low_rank
        )
        draws = {variable.name: trace.posterior[variable.name].values for variable in model.free_RVs}
        yield outcome("nutpie" + " low rank" * low_rank, compile_seconds, start, draws)


def time_numpyro(name: str, data: dict[str, Any], richer: list[bool]) -> Iterator[dict[str, Any]]:
    for dense in richer:

        def chain(key: Any, dense: bool = dense) -> Any:
            kernel = numpyro.infer.NUTS(lambda: numpyro_model(name, data), dense_mass=dense)
            mcmc = numpyro.infer.MCMC(kernel, num_warmup=500, num_samples=1000, progress_bar=False)
            mcmc.run(key)
            return mcmc.get_samples()

        start = time.process_time()
        compiled = jax.jit(chain).lower(jax.random.PRNGKey(0)).compile()
        compile_seconds, start = time.process_time() - start, time.process_time()
        chains = [jax.device_get(compiled(jax.random.PRNGKey(seed))) for seed in range(4)]
        draws = {key: np.stack([chain[key] for chain in chains]) for key in chains[0]}
        yield outcome("NumPyro" + " dense" * dense, compile_seconds, start, draws)


def main(names: list[str]) -> None:
    numpyro.enable_x64()
    logging.disable(logging.WARNING)
    results = json.loads(PEER_RESULTS.read_text()) if PEER_RESULTS.exists() else {}
    PEER_RESULTS.parent.mkdir(exist_ok=True)
    for name in names or PROBLEMS:
        # The two largest have next to no correlations, so the richer metrics would only take longer.
        data, richer = load(name), [False] if name in PROBLEMS[-2:] else [False, True]
        results[name] = [*time_nutpie(name, data, richer), *time_numpyro(name, data, richer)]
        print(name, results[name], flush=True)
        PEER_RESULTS.write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    main(sys.argv[1:])

"""The verb `sample`."""

import reprlib
from typing import TYPE_CHECKING, Any

import ulam
from ulam.errors import InputError, Interrupted
from ulam.kernels import Gibbs, Kernel, Metropolis
from ulam.kernels.standard import choose_kernel
from ulam.options import choose_seed, choose_threads, whole_number
from ulam.progress import Progress, reporting
from ulam.result import warn_if_unreliable
from ulam.sampling.density_source import DensitySource
from ulam.sampling.memory import bytes_per_draw, memory_limit
from ulam.sampling.native import NativeModel
from ulam.sampling.posterior import Posterior
from ulam.sampling.run import DEFAULT_DRAWS, Sampling

if TYPE_CHECKING:
    from ulam import Model

MAX_CHAINS = 10_000
MAX_COUNT = 10**15
# Only the progress bar uses this.
TYPICAL_WARMUP = 400


def sample(
    model: "Model | NativeModel | list[Model] | tuple[Model, ...]",
    *,
    chains: int = 4,
    draws: float | None = None,
    warmup: float | None = None,
    method: str | Kernel = "auto",
    init: Any = None,
    thin: int = 1,
    ess: float | None = None,
    seed: int | None = None,
    threads: int | None = None,
    progress: Progress = "auto",
) -> Posterior:
    """Draws from a model's posterior, and checks that the chains can be trusted.

    Args:
        model: A `ulam.Model`, one from `ulam.models`, `ulam.Components`, or a list of models to jump between.
        chains: Independent chains, from dispersed starts.
        draws: Draws kept from each chain. By default 1000 (up to 4000 where k varies), thinned from a run up to 16
            times as long if the chains mix slowly. With `ess`, it is the cap.
        warmup: Iterations of tuning, which are not kept. By default as many as the model needs.
        method: "auto", "nuts", "metropolis", "slice", "ensemble", "gibbs", "tempering", or one of `ulam.kernels`.
        init: Starting values by name, or a list of them with one entry for each chain.
        thin: Iterations to each draw that is kept.
        ess: Runs until every quantity has this effective sample size, in bulk and tails, and the chains agree. The
            cap is 100,000 draws in each chain, or 50 times `ess` in all if that is more, or what fits in memory.
        seed: Makes the run repeatable. If left out, one is drawn and recorded in the result.
        threads: By default, all cores. It never changes the result.
        progress: "auto", False, or a function of the iterations done and expected.
    """
    if isinstance(model, list | tuple):
        model = ulam.Choice(model)
    if not isinstance(model, NativeModel) and not isinstance(model, ulam.Model):
        raise InputError(
            f"sample takes a Model, not {reprlib.repr(model)}. Make one with ulam.Model(text, data=...) or "
            "ulam.Model.from_log_density(function, parameters)."
        )
    chains, thin = whole_number("chains", chains, 1, MAX_CHAINS), whole_number("thin", thin, 1, 10**9)
    count = None if draws is None else whole_number("draws", draws, 1, MAX_COUNT)
    warmup = None if warmup is None else whole_number("warmup", warmup, 0, 10**9)
    goal = None if ess is None else whole_number("ess", ess, 1, MAX_COUNT)
    seed, threads = choose_seed(seed), choose_threads(threads)

    default_draws = getattr(model, "default_draws", DEFAULT_DRAWS)
    expected = count or default_draws if goal is None else min(-(-goal // chains), count or MAX_COUNT)
    if isinstance(model, NativeModel):
        source = model.source(method, chains=chains, warmup=warmup, init=init, seed=seed)
    elif (gibbs := _as_gibbs(method, model)) is not None:
        from ulam.gibbs.source import GibbsSource

        source = GibbsSource(model, gibbs, chains=chains, warmup=warmup, init=init, seed=seed)
    else:
        source = DensitySource(model, method, chains=chains, warmup=warmup, init=init, seed=seed)
    room = _room_for_draws(expected, chains, source.columns.width, threads)
    with reporting(progress, "iterations") as report:
        sampling = Sampling(source, seed=seed, thin=thin, threads=threads, report=report)
        try:
            sampling.warm_up(TYPICAL_WARMUP if warmup is None else warmup, expected)
            if goal is not None:
                # Growing the array of draws holds two copies for a moment.
                sampling.draw_until(goal, min(count or max(100_000, 50 * expected), max(expected, room // 2)))
            elif count is not None:
                sampling.draw(count)
            else:
                sampling.draw_enough(default_draws)
            posterior = sampling.posterior()
        except KeyboardInterrupt:
            raise Interrupted(sampling.posterior(was_interrupted=True)) from None
    warn_if_unreliable(posterior)
    return posterior


def _as_gibbs(method: object, model: "Model") -> Gibbs | None:
    kernel = choose_kernel(method, model)
    if model.discrete and isinstance(kernel, Metropolis) and kernel.propose is not None:
        return Gibbs({tuple(model.parameters): kernel})
    return kernel if isinstance(kernel, Gibbs) else None


def _room_for_draws(draws: int, chains: int, width: int, threads: int) -> int:
    """How many draws of each chain fit in memory. It refuses a run that needs more."""
    size, limit = bytes_per_draw(chains, width, threads), memory_limit()
    if draws * size > limit:
        raise InputError(
            f"{chains} chains of {draws:,} draws of {width:,} numbers need {draws * size / 1e9:,.1f} GB, and this "
            f"machine has {limit / 1e9:,.1f} GB. Keep fewer draws, with thin= to run as long, or begin the names of "
            "large derived quantities with _ so that they are not recorded."
        )
    return limit // size

"""What goes wrong with Markov chains: burn-in, autocorrelation, and modes that they cannot leave."""

import altair as alt
import numpy as np
import polars as pl

from ulam.lessons.lesson import Lesson, failing_on_purpose, panel
from ulam.modeling.model import Model
from ulam.options import choose_seed, non_negative, whole_number
from ulam.sampling import Posterior, sample
from ulam.uncertain import with_error

_CHAINS, _STEPS = 4, 2000


def random_walk(step: float = 0.5, start: float = 30.0, burn_in: int = 0, *, seed: int | None = None) -> Lesson:
    """Metropolis chains on a standard normal, with nothing tuned. The first `burn_in` steps are thrown away."""
    step, burn_in = non_negative("step", step), whole_number("burn_in", burn_in, 0, _STEPS - 100)
    rng = np.random.default_rng(choose_seed(seed))
    moves, allowances = step * rng.normal(size=(_STEPS, _CHAINS)), rng.exponential(size=(_STEPS, _CHAINS))
    path, x = np.empty((_CHAINS, _STEPS)), np.full(_CHAINS, non_negative("start", start))
    for index, (move, allowance) in enumerate(zip(moves, allowances, strict=True)):
        path[:, index] = x = np.where(((x + move) ** 2 - x**2) / 2 < allowance, x + move, x)
    with failing_on_purpose():
        kept = Posterior.from_draws({"x": path[:, burn_in:]})
    row = kept.summary().row(0, named=True)
    cut = alt.Chart(pl.DataFrame({"step": [0], "end": [burn_in]})).mark_rect(color="grey", opacity=0.25)
    trace = _lines(path, 4, "step", "x", "The chains; grey is thrown away", 400)
    memory = _lines(kept.autocorrelation("x", 100), 1, "lag", "autocorrelation", "How long a chain remembers", 220)
    return Lesson(
        f"The mean of the draws is {with_error(row['mean'], row['mcse'])}, where the truth is 0. The chains accepted "
        f"{np.mean(np.diff(path[:, burn_in:]) != 0):.0%} of their moves, and {kept.draws['x'].size:,} draws are worth "
        f"{np.nan_to_num(row['ess_bulk']):,.0f} independent ones. {_judged(kept)}",
        kept.to_polars(),
        alt.hconcat(trace + cut.encode(alt.X("step:Q", title="step"), x2="end:Q"), memory),
    )


def two_modes(distance: float = 16.0, *, tempering: bool = False, seed: int | None = None) -> Lesson:
    """Two equal unit normals, `distance` apart. Three chains start in the left one, and the fourth in the right."""
    half = non_negative("distance", distance) / 2
    text = (
        "x ~ uniform(-half - 10, half + 10); target += logaddexp(-(x - half)^2 / 2, -(x + half)^2 / 2); right = x > 0"
    )
    with failing_on_purpose():
        posterior = sample(
            Model(text, data={"half": half}),
            method="tempering" if tempering else "nuts",
            init=[{"x": -half}] * 3 + [{"x": half}],
            draws=1000,
            seed=seed,
            progress=False,
        )
    return Lesson(
        f"{posterior.draws['right'].mean():.0%} of the draws lie in the right mode, which holds half of the mass. "
        + _judged(posterior),
        posterior.to_polars(),
        posterior.plot("overview", "x").properties(title=""),
    )


def _lines(by_chain: np.ndarray, stride: int, across: str, up: str, title: str, width: int) -> alt.Chart:
    steps = np.arange(0, by_chain.shape[1], stride)
    chains = np.repeat(np.arange(len(by_chain)), steps.size)
    table = pl.DataFrame({"chain": chains, across: np.tile(steps, len(by_chain)), up: by_chain[:, steps].ravel()})
    lines = panel(table.fill_nan(None), title, width).mark_line(strokeWidth=1)
    encoded: alt.Chart = lines.encode(alt.X(f"{across}:Q", title=across), y=f"{up}:Q", color="chain:N")
    return encoded


def _judged(posterior: Posterior) -> str:
    if posterior.reliable:
        return "ulam's checks find no fault."
    return f"ulam calls this not reliable: {posterior.warnings[0].partition('. ')[0].rstrip('.')}."

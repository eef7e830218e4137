"""A blind search of HD 164922, and the time of a sweep at ten times the data.

With the argument `kima`, and in an environment that has kima, it times that on the same search.
"""

import contextlib
import io
import sys
import tempfile
import time
import warnings

import numpy as np

from planets import DATA, observe

PUBLISHED = {"b": 1198.5, "c": 75.8}
KIMA_STEPS = 6000


def hd164922() -> np.ndarray:
    return np.genfromtxt(DATA / "rv_hd164922.csv", delimiter=",", names=True, dtype=None, encoding="utf-8")


def describe(name: str, periods: np.ndarray, ess: float, wall: float, cpu: float) -> None:
    shares = {planet: (np.abs(periods / period - 1) < 0.02).any(axis=-1).mean() for planet, period in PUBLISHED.items()}
    found = ", ".join(f"{planet} in {share:.0%} of the draws" for planet, share in shares.items())
    print(f"{name}: {wall:.1f} s, {cpu:.1f} s of CPU, {ess:.0f} effective draws ({ess / cpu:.2g} a second); {found}")


def time_search() -> None:
    import ulam

    table = hd164922()
    for options in {}, {"nightly": False, "period_range": (1.1, 28_000)}:
        wall, cpu = time.perf_counter(), time.process_time()
        model = ulam.models.radial_velocity(*(table[name] for name in table.dtype.names), **options)
        posterior = ulam.sample(model, seed=1, progress=False)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        name = f"ulam {options or 'by default'}, {'reliable' if posterior.reliable else 'NOT RELIABLE'}"
        describe(name, posterior.draws["period"], np.nanmin(posterior.summary()["ess_bulk"].to_numpy()), wall, cpu)


def time_sweeps() -> None:
    import ulam

    warnings.simplefilter("ignore", ulam.ReliabilityWarning)

    def seconds(model: object, sweeps: int) -> float:
        start = time.process_time()
        ulam.sample(model, chains=1, draws=sweeps, warmup=0, method=ulam.kernels.Jump(sweeps=1), seed=1, progress=False)
        return time.process_time() - start

    for noise, work in ("white", 1_500_000), ("gp", 500_000):
        for rows in 500, 5000:
            rng = np.random.default_rng(rows)
            columns = observe(rng, rng.uniform(0, 3000, rows), [(12.3, 9, 0.3, 1, 0), (210, 15, 0.5, 4, 0)])
            model, sweeps = ulam.models.radial_velocity(*columns, noise=noise), work // rows
            # The difference leaves out the search.
            each = (seconds(model, 10 + sweeps) - seconds(model, 10)) / sweeps
            print(f"{noise} noise, {rows} rows: {1e3 * each:.2f} ms a sweep")


def time_kima() -> None:
    import kima

    table = hd164922()
    parts = [table[table["instrument"] == name] for name in "ajk"]
    data = kima.RVData(
        *([part[name].tolist() for part in parts] for name in ("time", "rv", "rv_err")), instruments=list("ajk")
    )
    model = kima.RVmodel(fix=False, npmax=4, data=data)
    model.conditional.Pprior = kima.distributions.LogUniform(1.1, 28_000)
    model.conditional.Kprior = kima.distributions.LogUniform(1, 60)
    model.conditional.eprior = kima.distributions.Kumaraswamy(0.867, 3.03)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        wall, cpu = time.perf_counter(), time.process_time()
        settings = {"num_threads": 2, "num_particles": 2, "new_level_interval": 10_000, "save_interval": 500}
        kima.run(model, steps=KIMA_STEPS, seed=1, print_thin=KIMA_STEPS, **settings)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        with contextlib.redirect_stdout(io.StringIO()):
            results = kima.load_results(model)
        describe(f"kima {kima.__version__}", results.posteriors.P, results.ESS, wall, cpu)


if __name__ == "__main__":
    if sys.argv[1:] == ["kima"]:
        time_kima()
    else:
        time_search()
        time_sweeps()

"""A choice among models, which gives their posterior probabilities."""

import copy
import itertools
import reprlib
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ulam import _core
from ulam.errors import InputError
from ulam.jumps.columns import CHANCES, JumpColumns
from ulam.jumps.family import Family, log_weights, own_columns
from ulam.kernels import Jump, Kernel, Tempering
from ulam.kernels.standard import choose_kernel
from ulam.modeling.model import Model
from ulam.options import chain_seed
from ulam.sampling.native import NativeSource
from ulam.sampling.source import Reports, Source, total
from ulam.sampling.verdict import Findings, Mixing

MOST_MODELS = 1000
# Proposals hold a dense covariance.
MOST_PARAMETERS = 1000
MOST_RESTARTS = 6
# A chain that finds this much less log evidence for a model than another chain does is in a mode of no account.
LOST = 12
FEWEST_ENTRIES = 20


class Choice(Family):
    """Models of the same data, for `ulam.sample` to jump between. A plain list of models has equal prior odds.

    Args:
        models: Each a `ulam.Model`, with proper priors. `draws["k"]` is the index in this list.
        prior: A weight for each model.
    """

    __module__ = "ulam"

    _within: str | Kernel = "auto"

    def __init__(self, models: Sequence[Model], *, prior: Any = None) -> None:
        if isinstance(models, str) or not isinstance(models, Sequence) or not 2 <= len(models) <= MOST_MODELS:
            raise InputError(f"Jumps need a list of 2 to {MOST_MODELS:,} models, not {reprlib.repr(models)}.")
        for k, model in enumerate(models):
            if not isinstance(model, Model):
                raise InputError(f"Item {k} of the list must be a ulam.Model, not {reprlib.repr(model)}.")
            if model.density.dimension > MOST_PARAMETERS:
                raise InputError(f"Model {k} has more than {MOST_PARAMETERS:,} parameters, the limit for jumps.")
        self.models = list(models)
        self.log_priors = log_weights("prior", np.ones(len(models)) if prior is None else prior, len(models), "model")
        self._notes = _check_constants(self.models)
        _check_data(self.models)
        self.columns = _columns(self.models)
        self.observed = self.models[0].observed

    @property
    def default_draws(self) -> int:
        return min(2000, super().default_draws)

    def with_method(self, method: Any) -> Self:
        """Any method but a `Jump` is the kernel within each model."""
        choice = copy.copy(self)
        if isinstance(method, Tempering) and isinstance(method.kernel, Jump):
            choice.kernel, choice._within = method.kernel, "tempering"
        elif isinstance(method, Jump):
            choice.kernel = method
        elif method != Family.method:
            choice._within = method
        choice.is_tempered = isinstance(choose_kernel(choice._within, self.models[0]), Tempering)
        choice.method = Family.method + " with tempering" * choice.is_tempered
        reasons = (f"in model {k}, {m.why_not_compiled}" for k, m in enumerate(self.models) if m.why_not_compiled)
        choice.why_not_compiled = next(reasons, "the moves are Python functions" if choice.kernel.moves else None)
        return choice

    def source(self, method: object, *, chains: int, warmup: int | None, init: Any, seed: int) -> Source:
        return _Restarting(self.with_method(method), self._starts(init, chains), warmup, seed)

    def jump_chain(self, index: int, settings: _core.JumpSettings, seed: int) -> _core.Chain:
        entries: list[tuple[_core.Method | None, list[float]]] = []
        for k, model in enumerate(self.models):
            if not model.density.dimension:
                entries.append((None, []))
                continue
            start = model.starting_points(1, chain_seed(seed, index, k))[0]
            entries.append((choose_kernel(self._within, model).build(model), start.tolist()))
        return _core.choice_chain(self.native(), entries, index % len(self.models), settings)

    def findings(self, reports: Reports, mixing: Mixing) -> Findings:
        found = super().findings(reports, mixing)
        found.notes += self._notes
        if divergences := total(reports, "divergences"):
            found.faults.append(
                f"There were {divergences:,} divergences, so the chains may miss a narrow part of a model's "
                "posterior. Sample each model alone to see which."
            )
        # Chains that seldom enter a model say nothing of it, unless warm-up has shown that it cannot matter.
        entries, evidence = _by_chain(reports, "entries").sum(axis=0), _by_chain(reports, "log_evidence")
        bound = _by_chain(reports, "log_bound").max(axis=0)
        for k in np.flatnonzero(entries < FEWEST_ENTRIES):
            rest = np.logaddexp.reduce(np.delete(evidence.min(axis=0), k))
            least, most = (np.exp(-np.logaddexp(0, rest - own)) for own in (evidence[:, k].min(), bound[k]))
            if most - least > 0.05:
                found.faults.append(
                    f"The chains entered model {k} only {entries[k]:.0f} times, and its probability could be anywhere "
                    f"from {least:.2g} to {most:.2g}. Its posterior is hard to jump into: write it in parameters that "
                    'are nearer to normal, or try method="tempering" if it has several modes.'
                )
        return found

    def __repr__(self) -> str:
        return "\n".join(f"k = {k}: {model!r}" for k, model in enumerate(self.models))


class _Restarting(NativeSource):
    def review_warm_up(self, run: _core.Run, warm_up: Callable[[], None]) -> None:
        """Starts afresh any chain that has missed the main mode of a model that matters."""
        for attempt in range(1, 1 + MOST_RESTARTS):
            evidence = _by_chain(run.reports(), "log_evidence")
            best = evidence.max(axis=0)
            lost = np.flatnonzero(((evidence < best - LOST) & (best > best.max() - LOST)).any(axis=1))
            if not lost.size:
                return
            for chain in map(int, lost):
                seed = chain_seed(self._seed, attempt)
                run.replace(chain, self.model.chain(chain, warmup=self._warmup, init=None, seed=seed))
            warm_up()


def _by_chain(reports: Reports, name: str) -> NDArray[np.float64]:
    return np.array([report[name] for report in reports])


def _columns(models: list[Model]) -> JumpColumns:
    """A name that several models have gets room for the largest of its shapes."""
    shapes: dict[str, tuple[int, ...]] = {}
    for k, model in enumerate(models):
        for name, shape in model.layout.items():
            if name == "k":
                raise InputError(f"Model {k} has a k of its own, but that name is for the model's index. Rename it.")
            if len(shapes.setdefault(name, shape)) != len(shape):
                raise InputError(
                    f"{name} has the shape {shape} in model {k}, but {shapes[name]} in an earlier one. Give both as "
                    "many axes, with size=1 if need be, or give them different names."
                )
            shapes[name] = tuple(map(max, shape, shapes[name]))
    parameters = ["k", *(name for name in shapes if any(name in model.parameters for model in models))]
    return JumpColumns(
        {"k": (), **shapes, CHANCES: (len(models),)},
        parameters,
        discrete=("k",),
        unjudged=(CHANCES,),
        counts=range(len(models)),
        models=tuple(map(own_columns, models)),
    )


def _check_constants(models: list[Model]) -> list[str]:
    """Refuses a prior whose missing constant would set the odds, and returns notes on those that cannot be checked."""
    loose = [
        {
            (prior.line.written, prior.log_density.shape): prior
            for prior in model.structure.priors
            if not prior.normalised
        }
        for model in models
    ]
    for k, priors in enumerate(loose):
        for key, prior in priors.items():
            if not all(key in others for others in loose):
                raise InputError(
                    f"In model {k}, `{prior.line.written}` is not a normalised prior, so the odds of the models would "
                    "be arbitrary. Give it a proper one, such as uniform or normal."
                )
    notes = [f"In model {k}: {warning}" for k, model in enumerate(models) for warning in model.warnings]
    if any(model.text is None or not all(s.normalised for s in model.structure.likelihoods) for model in models):
        notes.append("The probabilities hold only if the log densities that you wrote include all their constants.")
    return notes


def _check_data(models: list[Model]) -> None:
    known = {k: values for k, model in enumerate(models) if (values := _observations(model)) is not None}
    for pair in itertools.pairwise(known):
        if not np.array_equal(known[pair[0]], known[pair[1]]):
            first, second = (
                f"model {k} observes {len(known[k]):,} values of {', '.join(models[k].observed)}" for k in pair
            )
            raise InputError(
                f"Models can be compared only on the same observations, but these differ: {first}, and {second}. "
                "In place of log(y) ~ normal(...), write y ~ lognormal(...)."
            )


def _observations(model: Model) -> NDArray[np.float64] | None:
    """All that stands left of ~, in order of size, if the likelihood is made of such statements alone."""
    parts = [None if statement.value is None else statement.value.values for statement in model.structure.likelihoods]
    known = [np.ravel(part) for part in parts if part is not None]
    if not known or len(known) < len(parts):
        return None
    values = np.concatenate(known)
    return np.sort(values[~np.isnan(values)])

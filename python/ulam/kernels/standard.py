"""The kernels that need nothing of a model but its log density."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from ulam import _core
from ulam.errors import InputError
from ulam.kernels.base import Kernel
from ulam.kernels.gibbs import Gibbs
from ulam.kernels.proposal import Propose, UnconstrainedProposal
from ulam.options import non_negative, one_of, whole_number

if TYPE_CHECKING:
    from ulam import Model

# Kernels without gradients learn a dense covariance, at a cost that goes as the cube of this.
MAX_GRADIENT_FREE_DIMENSION = 1000
# Up to here the ensemble, which can hop between modes, outruns NUTS on the ill-shaped densities of hot rungs.
MOST_TEMPERED_WITHOUT_GRADIENTS = 10


@dataclass(frozen=True, kw_only=True)
class NUTS(Kernel):
    """The No-U-Turn sampler (Hoffman and Gelman 2014), for models with gradients.

    `metric="auto"` corrects as many correlations as warm-up can measure. A higher `target_acceptance` gives shorter
    steps: by default it is from 0.8 for a normal posterior to 0.95 for a curved one. A trajectory has fewer than
    `2 ** max_depth` steps. One that does not conserve energy is halved up to `max_halvings` times.
    """

    metric: Literal["auto", "diagonal", "dense"] = "auto"
    target_acceptance: float | None = None
    max_depth: int = 10
    max_halvings: int = 8

    def __post_init__(self) -> None:
        one_of("metric", self.metric, ("auto", "diagonal", "dense"))
        whole_number("max_depth", self.max_depth, 1, 20)
        whole_number("max_halvings", self.max_halvings, 0, 20)
        if (target := self.target_acceptance) is not None and not 0 < non_negative("target_acceptance", target) < 1:
            raise InputError(f"target_acceptance must be between 0 and 1, not {self.target_acceptance!r}.")

    def name_for(self, model: "Model") -> str:
        return "nuts"

    def build(self, model: "Model") -> _core.Method:
        if not model.density.has_gradient:
            raise InputError(
                f"NUTS needs a gradient, and this log density has none. {model.why_not_compiled or ''} "
                'Give Model.from_log_density a gradient=, or use method="ensemble".'
            )
        return _core.Method.nuts(self.metric, self.target_acceptance, round(self.max_depth), round(self.max_halvings))


@dataclass(frozen=True, kw_only=True)
class _GradientFree(Kernel):
    steps: int | None = None
    """The steps that make one draw. By default warm-up chooses enough for draws to be only mildly correlated."""

    def __post_init__(self) -> None:
        if self.steps is not None:
            object.__setattr__(self, "steps", whole_number("steps", self.steps, 1, 10**9))

    def name_for(self, model: "Model") -> str:
        return type(self).__name__.lower()

    def _check(self, model: "Model") -> None:
        if model.density.dimension > MAX_GRADIENT_FREE_DIMENSION:
            raise InputError(
                f"Sampling without gradients is limited to {MAX_GRADIENT_FREE_DIMENSION:,} parameters, and this model "
                f'has {model.density.dimension:,}. Use method="nuts", which needs a model text or a gradient=.'
            )


@dataclass(frozen=True)
class Metropolis(_GradientFree):
    """Metropolis–Hastings: a random walk that learns the posterior's covariance, or your own proposal.

    `propose(values, rng)` gets the parameters by name, on their own scale, and a NumPy generator. It returns a dict
    of those that it changes. If it is not symmetric, it returns `(changes, log q(old | new) - log q(new | old))`.
    """

    propose: Propose | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.propose is not None and not callable(self.propose):
            raise InputError(f"propose must be a function of (values, rng), not {self.propose!r}.")

    def build(self, model: "Model") -> _core.Method:
        self._check(model)
        return _core.Method.metropolis(self.steps, UnconstrainedProposal(self.propose, model) if self.propose else None)


@dataclass(frozen=True, kw_only=True)
class Slice(_GradientFree):
    """Slice sampling (Neal 2003) along axes that warm-up decorrelates. A step is one sweep over the axes."""

    def build(self, model: "Model") -> _core.Method:
        self._check(model)
        return _core.Method.slice(self.steps)


@dataclass(frozen=True, kw_only=True)
class Ensemble(_GradientFree):
    """Affine-invariant stretch, difference and independence moves, shaped by an ensemble that warm-up gathers."""

    def build(self, model: "Model") -> _core.Method:
        self._check(model)
        return _core.Method.ensemble(self.steps)


@dataclass(frozen=True)
class Tempering(Kernel):
    """Parallel tempering, for posteriors with several modes. Warm-up chooses the temperatures and their number."""

    kernel: Kernel | str = "auto"
    """The kernel that runs at each temperature."""

    def name_for(self, model: "Model") -> str:
        return "tempering"

    def build(self, model: "Model") -> _core.Method:
        model.require_continuous()
        is_small = self.kernel == "auto" and model.density.dimension <= MOST_TEMPERED_WITHOUT_GRADIENTS
        inner = Ensemble() if is_small else choose_kernel(self.kernel, model)
        if isinstance(inner, Tempering):
            raise InputError("Tempering goes around another kernel, not around itself.")
        return inner.build(model).tempered(model.has_proper_prior)


_BY_NAME: dict[str, type[Kernel]] = {
    "nuts": NUTS,
    "metropolis": Metropolis,
    "slice": Slice,
    "ensemble": Ensemble,
    "gibbs": Gibbs,
    "tempering": Tempering,
}


METHODS = ("auto", *_BY_NAME)


def choose_kernel(method: object, model: "Model") -> Kernel:
    if isinstance(method, Kernel):
        return method
    if isinstance(method, type) and issubclass(method, Kernel):
        raise InputError(f"method must be a kernel, not its class: write {method.__name__}().")
    if (name := one_of("method", method, METHODS)) != "auto":
        return _BY_NAME[name]()
    if model.discrete:
        return Gibbs(rest="nuts")
    return NUTS() if model.density.has_gradient else Ensemble()

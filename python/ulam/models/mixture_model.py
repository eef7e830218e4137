"""A mixture of normals whose number is unknown."""

from collections.abc import Mapping
from typing import Any

from ulam import _core
from ulam.errors import InputError, did_you_mean
from ulam.jumps.columns import JumpColumns
from ulam.jumps.model import JumpModel
from ulam.models import inputs
from ulam.models.jump_defaults import resolution, spread
from ulam.options import whole_number
from ulam.sampling.native import Plots

DEFAULT_MOST, MOST_COMPONENTS = 30, 200


def mixture(
    y: Any, k: int | None = None, *, k_max: int | None = None, prior: Mapping[str, float] | None = None
) -> "Mixture":
    """A mixture of normals, with the model and priors of Richardson and Green (1997).

    It draws `k`, and the `weight`, `mean` and `sd` of each component in order of their means. If values repeat, they
    are taken to be rounded, and no sd goes below half the step.

    Args:
        y: One column of numbers.
        k: Fixes the number of components. Otherwise it is uniform from 1 to `k_max`.
        k_max: By default 30.
        prior: With R the range of `y`, the means are normal about `mean` (the middle of the range) with the sd
            `mean_sd` (R). The weights are Dirichlet with the `concentration` (1). The precisions are gamma with the
            `precision_shape` (2) and a rate that is gamma with `spread_shape` (0.2) and `spread_rate` (10 / R²).
    """
    return Mixture(y, k, k_max, prior)


class Mixture(JumpModel):
    def __init__(self, y: Any, k: int | None, k_max: int | None, prior: Mapping[str, float] | None) -> None:
        self.y, self.label = inputs.column("y", y, least=2), str(getattr(y, "name", None) or "y")
        if k is not None and k_max is not None:
            raise InputError("Give k to fix the number of components, or k_max to limit it, but not both.")
        most = DEFAULT_MOST if k_max is None else whole_number("k_max", k_max, 1, MOST_COMPONENTS)
        counts = (1, most) if k is None else (whole_number("k", k, 1, MOST_COMPONENTS),) * 2
        self._prior = _prior(prior, *spread("y", self.y)) | {"counts": counts, "least_sd": resolution(self.y) / 2}
        self.observed, self.is_limit_chosen = {"y": self.y}, k_max is not None
        names = ("weight", "mean", "sd")
        self.columns = JumpColumns.of(
            range(counts[0], counts[1] + 1),
            dict.fromkeys(names, ()),
            dict.fromkeys(names, 0),
            derived=["weight"],
            key="mean",
        )

    def jump_chain(self, index: int, settings: _core.JumpSettings, seed: int) -> _core.Chain:
        return _core.mixture_chain(self.y, self._prior, settings)

    def plots(self) -> Plots:
        from ulam.models.jump_plots import mixture_density

        return {"fit": mixture_density, **super().plots()}

    def __repr__(self) -> str:
        least, most = self.columns.counts[0], self.columns.counts[-1]
        return f"A mixture of {least if least == most else f'{least} to {most}'} normals for {len(self.y):,} values"


def _prior(given: Mapping[str, float] | None, middle: float, width: float) -> dict[str, Any]:
    prior = {"mean": middle, "mean_sd": width, "concentration": 1.0, "precision_shape": 2.0, "spread_shape": 0.2}
    names = [*prior, "spread_rate"]
    if not isinstance(given := {} if given is None else given, Mapping):
        raise InputError(f"prior must be a dict with some of {', '.join(names)}.")
    for name, value in given.items():
        if name not in names:
            raise InputError(f"prior may give {', '.join(names)}, but not {name!r}.{did_you_mean(str(name), names)}")
        prior[name] = inputs.number(f"prior[{name!r}]", value, positive=name != "mean")
    if prior["precision_shape"] < 1:
        raise InputError(f"prior['precision_shape'] must be at least 1, not {prior['precision_shape']}.")
    # The core works in units of mean_sd.
    unit = prior["mean_sd"]
    rate = prior["spread_rate"] * unit * unit if "spread_rate" in prior else 10 * (unit / width) * (unit / width)
    if not (1e-50 < width / unit < 1e50 and 1e-100 < rate < 1e100 and abs(middle - prior["mean"]) < 1e50 * unit):
        raise InputError("The prior is on a scale too far from that of y for floating point.")
    return prior | {"spread": (prior["spread_shape"], rate)}

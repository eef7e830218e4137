"""What the two forms of a user's own problem share: a `Model` for each k, and the user's moves between them."""

import math
import numbers
import reprlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ulam import _core
from ulam.errors import InputError, did_you_mean
from ulam.jumps.model import JumpModel
from ulam.kernels.proposal import Propose, Reseeded
from ulam.modeling.arrays import Floats
from ulam.modeling.model import Model
from ulam.models import inputs
from ulam.options import chain_seed, choose_seed
from ulam.sampling.columns import Columns
from ulam.sampling.source import Reports, total
from ulam.sampling.verdict import Findings, Mixing

if TYPE_CHECKING:
    from ulam.jumps.columns import JumpColumns


class Family(JumpModel):
    takes_moves = True
    models: list[Model]
    """One for each of `columns.counts`."""
    log_priors: list[float]

    def given(self, k: int) -> Model:
        return self.models[k - self.columns.counts[0]]

    def predict(self, draws: Mapping[str, Any], *, data: Any = None, seed: int | None = None) -> dict[str, Floats]:
        """New observations for each draw, by the model of its k. With `data`, also derived quantities of fixed size."""
        found: dict[str, Floats] = {}
        seed = choose_seed(seed)
        for k in map(int, np.unique(draws["k"])):
            model, rows = self.given(k), draws["k"] == k
            own = {name: draws[name][rows][:, *map(slice, model.layout[name])] for name in model.parameters}
            for name, values in model.predict(
                {"k": draws["k"][rows], **own}, data=data, seed=chain_seed(seed, k)
            ).items():
                if name not in self.columns.padded:
                    room = found.setdefault(name, np.full(rows.shape + values.shape[1:], np.nan))
                    room[rows] = values if values.shape[1:] == room.shape[rows.ndim :] else np.nan
        return found

    def native(self) -> _core.Family:
        members = [
            (model.density, log_prior, _places(model, self.columns))
            for model, log_prior in zip(self.models, self.log_priors, strict=True)
        ]
        return _core.Family(members, [_Move(move, self) for move in self.kernel.moves], self.kernel.built_in)

    def findings(self, reports: Reports, mixing: Mixing) -> Findings:
        found = super().findings(reports, mixing)
        if nans := total(reports, "nans"):
            member, *position = next(report["first_nan"] for report in reports if report["first_nan"])
            cause = self.models[int(member)].explain_nan(np.array(position)) or ""
            found.notes.append(
                f"The log density was NaN or +inf at {nans:,} proposals, which were rejected as if it were -inf. "
                f"One had k = {self.columns.counts[int(member)]}. {cause}".rstrip()
            )
        for member, *position in (report["position"] for report in reports):
            if not self.models[int(member)].agrees_with_original(np.array([position])):
                found.faults.append("The compiled log density differs from the original. Use compile=False.")
                break
        if len(self.models) > 1 and not self.kernel.built_in and not total(reports, "jumps"):
            found.faults.append("No move ever changed k, and the built-in jumps are off.")
        return found


def log_weights(name: str, weights: Any, count: int, what: str) -> list[float]:
    values = inputs.column(name, weights, positive=True)
    if len(values) != count:
        raise InputError(f"{name} must have {count} weights, one for each {what}, not {len(values)}.")
    logs = np.log(values)
    return list(logs - np.logaddexp.reduce(logs))


def _places(model: Model, columns: "JumpColumns") -> list[int | None]:
    """The column of each number that the model records."""
    places: list[int | None] = []
    for name, shape in model.layout.items():
        places += columns.places({name: shape}).tolist() if name in columns.shapes else [None] * math.prod(shape)
    return places


def own_columns(model: Model) -> Columns:
    return Columns(dict(model.layout), tuple(model.parameters))


class _Move:
    """Carries a user's move from the parameters' own scales to the core's coordinates."""

    def __init__(self, move: Propose, family: Family) -> None:
        self._move, self._family, self._generator = move, family, Reseeded()

    def __call__(self, member: int, position: NDArray[np.float64], seed: int) -> tuple[int, list[float], float] | None:
        family, counts = self._family, self._family.columns.counts
        known, shapes = family.models[member].constrain(position), self._shapes(counts[member])
        values = {name: known.get(name, np.empty(shape)) for name, shape in shapes.items()}
        # The move may write into what it is given.
        outcome: Any = self._move(
            {"k": counts[member], **{n: x.copy() for n, x in values.items()}}, self._generator(seed)
        )
        if outcome is None:
            return None
        changes, log_ratio = _checked(outcome)
        if (k := changes.pop("k", self._count_in(changes, counts[member]))) not in counts or log_ratio == -math.inf:
            return None
        model, proposed = family.given(int(k)), self._complete(int(k), values, changes)
        try:
            free: Floats = model.unconstrain(proposed) if model.density.dimension else np.empty(0)
        except InputError:
            return None  # Outside the support.
        log_ratio += family.models[member].log_jacobian(position) - model.log_jacobian(free)
        return int(k) - counts[0], free.tolist(), log_ratio

    def _shapes(self, k: int) -> dict[str, tuple[int, ...]]:
        columns = self._family.columns.at(k)
        return {name: columns.shapes[name] for name in columns.parameters}

    def _count_in(self, changes: Mapping[str, Any], unchanged: int) -> int:
        arrays = (x for name, x in changes.items() if name in self._family.columns.padded and np.ndim(x))
        return next(map(len, arrays), unchanged)

    def _complete(self, k: int, values: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
        shapes, merged = self._shapes(k), {**values, **changes}
        for name in changes.keys() - shapes.keys():
            suggestion = did_you_mean(str(name), shapes)
            raise InputError(f"A move returned {name!r}, which is not a parameter at k = {k}.{suggestion}")
        for name, shape in shapes.items():
            if name not in merged:
                raise InputError(f"A move to k = {k} gave no value for {name}.")
            if np.shape(merged[name]) != shape and (math.prod(shape) or np.size(merged[name])):
                raise InputError(f"A move to k = {k} left {name} with the shape {np.shape(merged[name])}, not {shape}.")
        return {name: np.reshape(merged[name], shapes[name]) for name in self._family.given(k).parameters}


def _checked(outcome: object) -> tuple[dict[str, Any], float]:
    changes, log_ratio = outcome if isinstance(outcome, tuple) and len(outcome) == 2 else (None, None)
    if not isinstance(changes, Mapping) or not isinstance(log_ratio, numbers.Real) or log_ratio != log_ratio:
        raise InputError(
            "A move must return None, or a dict of new values and a number: log q(old | new) - log q(new | old), plus "
            f"the log Jacobian. This one returned {reprlib.repr(outcome)}."
        )
    if not isinstance(changes.get("k", 0), numbers.Integral):
        raise InputError(f"A move must give k as an integer, not {reprlib.repr(changes['k'])}.")
    return dict(changes), float(log_ratio)

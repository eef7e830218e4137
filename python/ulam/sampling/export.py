"""Hands a posterior to other libraries."""

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import polars

    from ulam.sampling.posterior import Posterior


def to_polars(posterior: "Posterior") -> "polars.DataFrame":
    import polars as pl

    chains, draws, width = posterior._values.shape
    columns = posterior._columns
    frame = pl.DataFrame(posterior._values.reshape(chains * draws, width), schema=columns.labels, orient="row")
    is_whole = columns.mask(columns.discrete) & (posterior._statistics["present"] == 1)
    frame = frame.cast({columns.labels[column]: pl.Int64 for column in np.flatnonzero(is_whole)})
    places = dict(zip(("chain", "draw"), np.divmod(np.arange(chains * draws), max(draws, 1)), strict=True))
    # Models do not record names that begin with _, so those are free.
    index = pl.DataFrame({f"_{name}" if name in columns.shapes else name: place for name, place in places.items()})
    return index.hstack(frame)


def to_arviz(posterior: "Posterior") -> Any:
    try:
        import arviz
    except ImportError as error:
        raise ImportError('to_arviz needs ArviZ. Install it with: pip install "ulam[arviz]"') from error

    groups: Any = {"posterior": posterior.draws}
    if (trace := posterior._trace) is not None:
        groups["sample_stats"] = {"lp": trace[..., 0], "diverging": trace[..., 2] > 0}
        if trace[..., 1].any():
            groups["sample_stats"]["energy"] = trace[..., 1]
    if posterior.model is not None and posterior.model.observed:
        groups["observed_data"] = dict(posterior.model.observed)
    return arviz.from_dict(**groups) if arviz.__version__.startswith("0.") else arviz.from_dict(groups)

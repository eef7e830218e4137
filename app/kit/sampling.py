"""What all the pages that sample share: their settings, charts and tables."""

from collections.abc import Callable, Sequence
from typing import Any

import streamlit as st

from kit.data import Data
from kit.fields import Fields
from kit.jobs import SEED, Call, Job, Ref, call

MOST_DRAWS = 1_000_000
MOST_CHAINS = 32
_DRAWS_WITH_ESS = 50_000


def plot(*kind: str) -> Call:
    return call("result.plot", *kind)


def sampling_job(
    source: Data | Fields,
    title: str,
    steps: dict[str, Any],
    charts: dict[str, Call],
    *,
    tables: dict[str, Call] | None = None,
    methods: Sequence[str] = (),
    init: dict[str, float] | None = None,
    own_settings: Callable[[], dict[str, Any]] = dict,
    **details: Any,
) -> Job:
    """`steps` end with `model`. `own_settings` draws more advanced fields, and gives further options of the model."""
    fields = source.fields if isinstance(source, Data) else source
    with st.expander("Advanced settings"):
        model = steps["model"]
        steps = steps | {"model": call(model.function, *model.args, **model.options, **own_settings())}
        options, seed = _settings(fields, methods)
    return Job(
        title,
        steps | {"result": call("ulam.sample", Ref("model"), **options, init=init or None, seed=SEED)},
        charts | {"Chains": plot("overview")},
        {**(tables or {}), "Summary": call("result.summary"), "Draws": call("result.to_polars")},
        seed,
        known={"table": source.table} if isinstance(source, Data) else {},
        **details,
    )


def _settings(fields: Fields, methods: Sequence[str]) -> tuple[dict[str, Any], int | None]:
    left, right = st.columns(2)
    with left:
        options = {
            "draws": fields.count("Draws in each chain", "draws", 4, MOST_DRAWS, placeholder="1000"),
            "chains": fields.count("Chains", "chains", 1, MOST_CHAINS, placeholder="4"),
            "thin": fields.count("Thin", "thin", 1, 10_000, placeholder="1", help="Steps to each draw that is kept."),
        }
        seed = fields.seed()
    with right:
        why = "Runs until every quantity has this many effective draws. The number of draws is then a cap."
        options |= {
            "ess": fields.count("Effective draws (ess)", "ess", 200, MOST_DRAWS, placeholder="no target", help=why),
            "warmup": fields.count("Warmup", "warmup", 0, MOST_DRAWS, placeholder="as needed"),
        }
        if methods and (method := fields.choice("Method", "method", ["auto", *methods])) != "auto":
            options["method"] = method
    if options["ess"] and not options["draws"]:
        options["draws"] = _DRAWS_WITH_ESS
    return options, seed

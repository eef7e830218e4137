"""What the pages share on which the number of things is itself unknown."""

from typing import Any

from kit.data import Data
from kit.jobs import Call, Job, call
from kit.sampling import plot, sampling_job


def counting_job(data: Data, things: str, columns: list[str], model: Call, **options: Any) -> Job:
    """`things` are what k counts."""
    most = f"Most {things} (k_max)"
    own = options.pop("own_settings", dict)
    return sampling_job(
        data,
        " and ".join(columns),
        data.complete_rows(columns) | {"model": model},
        {"Fit": plot(), "How many": plot("k")},
        tables={"How many": call("result.k_table")},
        methods=["tempering"],
        own_settings=lambda: {"k_max": data.fields.count(most, "k_max", 1, 200, placeholder="automatic"), **own()},
        labels={"k": f"number of {things}"},
        **options,
    )

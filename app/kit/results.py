"""Shows a finished run: the verdict first, then the numbers, the charts and the downloads."""

from typing import Any

import polars as pl
import streamlit as st

import ulam
from kit import charts, downloads, estimates
from kit.jobs import evaluate
from kit.runs import Run, draws_made

_MOST_ROWS = 2000
_ROWS_SHOWN = 10
_NOTATION = "1.234(56) means 1.234 ± 0.056."


def show_fault(headline: str, message: str) -> None:
    st.error(headline)
    st.code(message, language=None, wrap_lines="^" not in message)


def show(run: Run, runs: list[Run]) -> None:
    result = run.result
    if isinstance(result, ulam.lessons.Lesson):
        st.info(result.finding)
    else:
        _verdict(run)
        if isinstance(result, ulam.Posterior) and draws_made(result) < 4:
            return
        _numbers(run)

    can_compare = len(runs) > 1 or len(run.results) > 1
    names = [*run.job.charts, *["Compare"] * can_compare, "Download"]
    if len(run.results) > 1:
        names.insert(0, names.pop(-2))
    # Only the open tab is drawn, so that charts cost nothing until they are looked at.
    for name, tab in zip(
        names, st.tabs(names, key=f"{run.page}/tab/{'/'.join(names)}", on_change="rerun"), strict=True
    ):
        if tab.open:
            with tab:
                try:
                    _tab(name, run, runs)
                except ulam.InputError as error:
                    st.text(str(error))


def load_ahead() -> None:
    """The browser fetches the code for charts and tables when it first meets them, which would delay the first run."""
    with st.container(key="unseen"):
        st.vega_lite_chart(spec={"mark": "point", "data": {"values": [{"x": 0}]}, "width": 10}, width="content")
        st.dataframe(pl.DataFrame({"x": [0]}))


def _tab(name: str, run: Run, runs: list[Run]) -> None:
    if name == "Download":
        downloads.offer(run)
    elif name == "Compare":
        _compare(run, runs)
    else:
        charts.show(
            run.kept(("chart", name), lambda: charts.specification(evaluate(run.job.charts[name], run.names))), name
        )


def _verdict(run: Run) -> None:
    result = run.result
    if not result.reliable:
        st.error("**Not reliable.** Do not quote these numbers yet. Here is why, and what to try.")
    elif run.was_stopped:
        st.warning("**Stopped early, and reliable as far as it went.**")
    elif isinstance(result, ulam.Integral):
        st.success("**Reliable.** The error bar passed every check.")
    else:
        advice = " Check below that the model fits." * ("Fit" in run.job.charts)
        st.success(f"**Reliable.** The chains agree, and have explored enough.{advice}")
    for warning in result.warnings:
        st.text(warning)
    if not result.reliable:
        st.caption("The options named here are under “Advanced settings”, and the plots are in the tabs below.")


def _numbers(run: Run) -> None:
    result, found = run.result, estimates.of(run, run.result)
    how = f"Method: {result.method}. Seed: {run.seed}. Time: {run.seconds:.2g} s."
    if isinstance(result, ulam.Integral):
        if found.height == 1:
            st.metric("The integral", ulam.notation.with_error(found["value"][0], found["error"][0]))
        else:
            _table(estimates.readable(found))
        st.caption(f"{_NOTATION} That is one standard error, from {result.evals:,} points. {how}")
        return
    if "How many" in run.job.tables:
        counts = run.kept("counts", result.k_table).sort("probability", descending=True)
        k, chance = counts["k"][0], counts["probability"][0]
        if counts.height > 1:
            given = "" if run.job.leading_table else f" The numbered rows below are for {k}."
            st.markdown(
                f"The most probable {run.job.labels['k']} is **{k}**, with a probability of {chance:.2f}.{given}"
            )
    if name := run.job.leading_table:
        leading = run.kept(("table", name), lambda: evaluate(run.job.tables[name], run.names))
        _table(estimates.with_errors_joined(leading.head(_MOST_ROWS)))
        st.caption(_NOTATION)
        place: Any = st.expander("Estimates of every quantity")
    else:
        place = st.container()
    with place:
        _table(estimates.readable(found.head(_MOST_ROWS)))
        st.caption(f"{_NOTATION} That is the posterior's mean and standard deviation. {how}")


def _table(table: pl.DataFrame) -> None:
    # Half a row shows that there are more below.
    rows = table.height if table.height <= _ROWS_SHOWN else _ROWS_SHOWN - 0.5
    st.dataframe(table, height=int(rows * 28) + 37, row_height=28, placeholder="")


def _compare(run: Run, runs: list[Run]) -> None:
    if len(run.results) > 1:
        asked = [step.options["method"] for name, step in run.job.steps.items() if name.startswith("result")]
        rows = [(method, run, result) for method, result in zip(asked, run.results, strict=False)]
    else:
        rows = [(f"Run {each.number}", each, each.result) for each in runs]
    quantities = estimates.of(run, run.result)["quantity"].head(_MOST_ROWS).to_list()
    quantity = st.selectbox("Quantity", quantities) if len(quantities) > 1 else quantities[0]
    compared = pl.concat(
        estimates.of(each, result)
        .filter(pl.col("quantity") == quantity)
        .select(
            pl.lit(label).alias("run"),
            "value",
            "error",
            verdict=pl.lit("reliable" if result.reliable else "NOT RELIABLE"),
            method=pl.lit(result.method),
            size=pl.lit(estimates.size_of(result)),
            problem=pl.lit(each.job.title),
        )
        for label, each, result in rows
    )
    _table(estimates.readable(compared.drop("problem") if len(run.results) > 1 else compared))
    charts.show(charts.specification(charts.comparison(compared, quantity)), "Comparison")

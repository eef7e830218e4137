"""Shows Altair charts, and offers them as files."""

import copy
import functools
import json
from typing import Any

import altair as alt
import polars as pl
import streamlit as st
from altair.utils.schemapi import disable_debug_mode

# Checking each part of a chart against the schema takes several times as long as a run.
disable_debug_mode()

_FORMATS = {"png": "image/png", "svg": "image/svg+xml", "pdf": "application/pdf", "json": "application/json"}


def specification(chart: Any) -> dict[str, Any]:
    return dict(chart.to_dict(validate=False))


def show(spec: dict[str, Any], name: str) -> None:
    st.vega_lite_chart(spec=copy.copy(spec) | {"autosize": "pad"}, theme=None, width="content")
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption("Save this chart as", width="content")
        for ending, mime in _FORMATS.items():
            label = "Vega-Lite" if ending == "json" else ending.upper()
            content = functools.partial(rendered, spec, ending)
            st.download_button(label, content, f"{name.lower()}.{ending}", mime, on_click="ignore", type="tertiary")


def rendered(spec: dict[str, Any], ending: str) -> bytes | str:
    import vl_convert

    if ending == "png":
        return vl_convert.vegalite_to_png(spec, ppi=300, allowed_base_urls=[])
    if ending == "svg":
        return vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])
    return vl_convert.vegalite_to_pdf(spec, allowed_base_urls=[]) if ending == "pdf" else json.dumps(spec)


def comparison(table: pl.DataFrame, quantity: str) -> alt.LayerChart:
    ends = table.with_columns(low=pl.col("value") - pl.col("error"), high=pl.col("value") + pl.col("error"))
    colours = alt.Scale(domain=["reliable", "NOT RELIABLE"], range=["#2a6fb0", "#d0342c"])
    base = alt.Chart(ends.fill_nan(None)).encode(
        alt.Y("run:N", title=None, sort=None), alt.Color("verdict:N", scale=colours, title=None)
    )
    axis = alt.Axis(tickCount=5, labelExpr="format(datum.value, '.12~g')")
    across = alt.X("low:Q", title=quantity, scale=alt.Scale(zero=False, padding=10), axis=axis)
    marks = [base.mark_rule().encode(across, x2="high:Q"), base.mark_circle(size=50, opacity=1).encode(x="value:Q")]
    return alt.LayerChart(layer=marks, width=520, height=28 * table.height)

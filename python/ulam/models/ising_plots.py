"""Pictures of the Ising model: its lattice, and its quantities against the temperature."""

import base64
import math
import struct
import zlib
from typing import Any

import altair as alt
import numpy as np
import polars as pl
from numpy.typing import NDArray

from ulam.models.ising_model import CRITICAL_TEMPERATURE, IsingPosterior
from ulam.sampling.plots import BLUE, RED
from ulam.uncertain import with_error

MOST_LATTICES = 8
_PIXELS = 512
_DOWN_AND_UP = bytes([0xF4, 0xF1, 0xEA, 0x2B, 0x4C, 0x7E])
_QUANTITIES = {
    "energy": "energy",
    "abs_magnetization": "|magnetisation|",
    "specific_heat": "specific heat",
    "susceptibility": "susceptibility",
}


def lattice(posterior: IsingPosterior) -> Any:
    model = posterior.model
    lattices, temperatures = posterior.lattice().reshape(-1, model.size, model.size), model.temperatures.ravel()
    corner = f" (a corner, {_PIXELS} by {_PIXELS})" * (model.size > _PIXELS)
    title = f"{model.size} by {model.size} spins{corner}, dark where up"
    if len(lattices) > 1:
        shown = np.unique(np.linspace(0, len(lattices) - 1, MOST_LATTICES).round().astype(int))
        panels = [_picture(lattices[i], 170).properties(title=f"T = {temperatures[i]:.4g}") for i in shown]
        return alt.concat(*panels, columns=4, title=title)
    row = posterior.scan().row(0, named=True) if posterior.draws["energy"].shape[1] >= 4 else {}
    values = [f"{label} {with_error(row[name], row[f'{name}_error'])}" for name, label in _QUANTITIES.items() if row]
    subtitle = [", ".join(values[:2]), ", ".join(values[2:])]
    return _picture(lattices[0], 384).properties(
        title=alt.Title(f"T = {temperatures[0]:g}: {title}", subtitle=subtitle)
    )


def scan(posterior: IsingPosterior) -> Any:
    table, model = posterior.scan(), posterior.model
    low, high = model.temperatures.min(), model.temperatures.max()
    x = alt.X("temperature:Q", scale=alt.Scale(zero=False, nice=False, padding=8))
    exact = _onsager(np.linspace(low, high, 400)) if not model.field else pl.DataFrame()

    def panel(name: str, label: str) -> Any:
        value, error = pl.col(name), pl.col(f"{name}_error")
        chart = alt.Chart(table.select("temperature", value=value, low=value - error, high=value + error))
        y = alt.Y("value:Q", title=label, scale=alt.Scale(zero=False))
        layers = [
            chart.mark_line(color=BLUE, strokeWidth=1, point=alt.OverlayMarkDef(color=BLUE, size=20)).encode(x=x, y=y),
            chart.mark_rule(color=BLUE).encode(x=x, y=alt.Y("low:Q", title=label), y2="high:Q"),
        ]
        if name in exact.columns:
            curve = alt.Chart(exact.select("temperature", value=value))
            layers.insert(0, curve.mark_line(color=RED, strokeWidth=1).encode(x=x, y=y))
        if low < CRITICAL_TEMPERATURE < high:
            critical = alt.Chart(pl.DataFrame({"temperature": [CRITICAL_TEMPERATURE]}))
            layers.insert(0, critical.mark_rule(color="gray", strokeDash=[3, 3]).encode(x=x))
        return alt.layer(*layers).properties(width=280, height=180)

    key = ["Red: the exact infinite lattice."] * (not model.field) + ["Dashed: its critical point."] * bool(
        low < CRITICAL_TEMPERATURE < high
    )
    title = alt.Title(f"{model.size} by {model.size} spins, per spin", subtitle=" ".join(key))
    return alt.concat(*(panel(*quantity) for quantity in _QUANTITIES.items()), columns=2, title=title)


def _onsager(temperatures: NDArray[np.float64]) -> pl.DataFrame:
    """The energy and the magnetisation of the infinite lattice."""
    doubled = np.minimum(2 / temperatures, 100)
    modulus = 2 * np.tanh(doubled) / np.cosh(doubled)
    # The elliptic integral is π / 2 over this arithmetic-geometric mean.
    a, b = np.ones_like(modulus), np.sqrt(np.maximum(1 - modulus**2, 1e-30))
    for _ in range(12):
        a, b = (a + b) / 2, np.sqrt(a * b)
    energy = -(1 + (2 * np.tanh(doubled) ** 2 - 1) / a) / np.tanh(doubled)
    order = np.maximum(1 - np.maximum(np.sinh(doubled), 1) ** -4, 0) ** 0.125
    return pl.DataFrame({"temperature": temperatures, "energy": energy, "abs_magnetization": order})


def _picture(spins: NDArray[np.int8], side: int) -> Any:
    """An image, since a mark for each spin would be too many. It is enlarged here, or viewers would blur it."""
    is_up, zoom = spins[:_PIXELS, :_PIXELS] > 0, math.ceil(2 * side / min(len(spins), _PIXELS))
    url = "data:image/png;base64," + base64.b64encode(_png(is_up.repeat(zoom, 0).repeat(zoom, 1))).decode()
    image = alt.Chart(pl.DataFrame({"url": [url]})).mark_image(width=side, height=side)
    return image.encode(url="url:N", x=alt.value(side / 2), y=alt.value(side / 2)).properties(width=side, height=side)


def _png(pixels: NDArray[np.bool_]) -> bytes:
    """One bit to a pixel, with a palette."""
    rows = np.pad(np.packbits(pixels, axis=1), [(0, 0), (1, 0)])
    header = struct.pack(">2I5B", *pixels.shape[::-1], 1, 3, 0, 0, 0)
    chunks = [b"IHDR" + header, b"PLTE" + _DOWN_AND_UP, b"IDAT" + zlib.compress(rows.tobytes()), b"IEND"]
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)

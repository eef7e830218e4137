"""Numbers with errors: as text, and as gvars."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

# gvar stores variances, so it cannot hold errors much beyond these.
_SMALLEST_SDEV, _LARGEST_SDEV = 1e-150, 1e150


def with_error(mean: float, sdev: float) -> str:
    """Such as `1.2346(12)`, where the two digits in brackets are the error in the last two places."""
    if not (math.isfinite(mean) and math.isfinite(sdev)) or sdev <= 0:
        return f"{mean:.15g}" + ("" if sdev == 0 else f" ± {sdev:g}")
    digits, _, sdev_exponent = f"{sdev:.1e}".partition("e")
    last_place = int(sdev_exponent) - 1
    exponent = max(int(f"{mean:e}".partition("e")[2]) if mean else last_place, last_place + 1)
    shift = 0 if -4 <= exponent <= 5 and last_place <= 0 else exponent
    # Two steps, since 10 ** -shift alone may be out of range.
    mantissa = mean * 10.0 ** -(shift // 2) * 10.0 ** -(shift - shift // 2)
    decimals = shift - last_place
    error = digits if decimals == 1 else digits.replace(".", "")
    return f"{mantissa:z.{decimals}f}({error})" + (f"e{shift:+03d}" if shift else "")


def gvars(mean: NDArray[np.float64], sdev: NDArray[np.float64], correlations: NDArray[np.float64] | None) -> Any:
    """A vector of gvars. gvar never frees a variable, so build them once and only when asked."""
    import gvar

    if (out_of_range := (sdev > _LARGEST_SDEV) | ((sdev > 0) & (sdev < _SMALLEST_SDEV))).any():
        raise OverflowError(
            f"gvar cannot hold an error of {sdev[out_of_range][0]:.1e}: its range is about 1e-150 to 1e150. "
            "Use .mean and .sdev, which are right, or change the units."
        )
    if correlations is None or mean.size == 1:
        return gvar.gvar(mean, sdev)
    return gvar.gvar(mean, correlations * np.outer(sdev, sdev), fast=True)

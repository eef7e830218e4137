"""How people write numbers and missing values. The patterns serve both Python's `re` and Polars."""

import re
from collections.abc import Collection

SPREADSHEET_ERRORS = ("#N/A", "#NV", "#N/D", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!")
# In a column of text these are words like any other: NA is Namibia. Na is sodium everywhere.
MISSING_NUMBERS = frozenset(
    ["NA", "na", "N/A", "n/a", "N/a", "n.a.", "N.A.", "<NA>", "NaN", "nan", "NAN", "-nan", "null", "NULL", "Null"]
) | {"None", "none", "missing", "\\N", "-", "--", "---", "–", "—", ".", "...", "…", "?", *SPREADSHEET_ERRORS}

PADDING = " \t\r\n\u00a0\u202f\u2009\u200b\u200e\u200f\ufeff"
SPACERS = " \u00a0\u202f\u2009'’"

_SIGN = "[-+−–]?"
_EXPONENT = f"(?:[eEdD]{_SIGN}[0-9]+)?"


def _number(decimal: str, group: str) -> str:
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{group}{SPACERS}][0-9]{{3}})+)"
    return f"^{_SIGN}(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+){_EXPONENT}(?:[{SPACERS}]?%)?$"


NUMBER = {".": _number(".", ","), ",": _number(",", ".")}
"""By decimal mark. `1,234` and `1.234` match both."""
INFINITY = f"^{_SIGN}(?:[iI]nf(?:inity)?|INF|∞)$"

_ANY_NUMBER = re.compile("|".join([*NUMBER.values(), INFINITY]))
# A lone D is an exponent in 1.0D+03, and not in the label 1D3.
LABEL = "^[0-9]+[dD][0-9]+$"


def is_number(cell: str) -> bool:
    return _ANY_NUMBER.match(cell) is not None


def is_missing(cell: str, marks: Collection[str] = ()) -> bool:
    return not cell or cell in MISSING_NUMBERS or cell in marks


def is_comment(cell: str) -> bool:
    """Whether a row that begins with this cell may be a comment."""
    return cell.startswith(("#", "%", "//", "!")) and cell not in SPREADSHEET_ERRORS

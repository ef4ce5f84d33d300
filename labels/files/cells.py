"""What a spreadsheet does to a cell, and how a value is written to survive it."""

import math
import re
import unicodedata

MAX_CELL_LENGTH = 16_000
"""In characters. Excel breaks a row at 32,767 UTF-16 units, and one character can take two."""

_FORMULA = re.compile(r"'*(?:[\t\r\n]|[\s\x00-\x1f\ufeff]*[=+\-@＝＋－＠])")
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(rf"(?:\d+[-/.: t]+)+\d+\.?(?: [ap]m)?|[\d\-/. ]*{_MONTH}[\d\-/., ]*")


def as_plain_text(value: str) -> str:
    """Put an apostrophe before a value that a spreadsheet would run as a formula."""
    return f"'{value}" if _FORMULA.match(value) else value


def as_written(cell: str) -> str:
    """Remove the apostrophe that `as_plain_text` added."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def plain(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).strip().casefold()


def may_have_been(cell: str, original: str) -> bool:
    """Return whether a spreadsheet could have turned the id `original` into `cell`, as a number or date."""
    cell, original = (plain(value).lstrip("'") for value in (cell, original))
    if cell == original or cell in ("#name?", "#value!", "#error!"):
        return True
    if _DATE.fullmatch(cell) and _DATE.fullmatch(original):
        return True
    number = _number(original)
    # 1.23457E+18 is all that is left of a 64-bit integer.
    tolerance = 1e-2 if "e" in cell else 1e-14
    spellings = (cell.replace(",", "."), re.sub(r"[,.'\s]", "", cell))
    return any(math.isclose(_number(spelling), number, rel_tol=tolerance) for spelling in spellings)


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan

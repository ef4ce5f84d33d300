"""Where cell references point once rows are removed. They move as they do when Excel deletes rows."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field

from openpyxl.utils import column_index_from_string, get_column_letter

LAST_ROW = 1 << 20

_CELL = r"\$?[A-Za-z]{1,3}\$?\d+"
_TOKEN = re.compile(
    rf"""
    "\#(?P<link>[^"]+![$A-Za-z]+\d[$:\w]*|{_CELL})"
    | "(?:[^"]|"")*"
    | (?P<sheet>(?:'(?:[^']|'')+'|(?:\[\d+\])?[\w.]+(?::[\w.]+)?)!)?
      (?: (?P<area>{_CELL}(?::{_CELL})?|\$?\d+:\$?\d+|\$?[A-Za-z]{{1,3}}:\$?[A-Za-z]{{1,3}})(?![\w.(\[])
        | (?P<function>[\w.]+)\(
        | (?P<table>[\w.\\]*)(?P<columns>\[(?:'.|[^][']|\[(?:'.|[^]['])*\])*\])
        | (?P<name>[\w.\\?]+) )
    """,
    re.VERBOSE,
)
_NUMBER = re.compile(r"\d+")
_COLUMN_OR_ROW = re.compile(r"\$?(?:[A-Za-z]+|\d+)")
_PAIRING_FUNCTIONS = {
    *("INDEX", "LOOKUP", "XLOOKUP", "FILTER", "SORTBY", "SUMPRODUCT", "CORREL", "SUMIF", "SUMIFS"),
    *("COUNTIFS", "AVERAGEIF", "AVERAGEIFS", "MAXIFS", "MINIFS"),
}
"""These match the rows of one range with those of another by their positions."""


class Unmovable(Exception):
    """Something in the workbook would be lost, or would point at other data. The message says what."""


@dataclass
class RowMap:
    """What becomes of one sheet's rows. All lists hold row numbers, which count from 1, in rising order."""

    removed: Sequence[int] = ()
    edited: Sequence[int] = ()
    """Rows that stay with a new text."""
    emptied: list[int] = field(default_factory=list)
    """Removed rows that leave an empty row in their place."""

    def loses(self, first: int, last: int) -> int:
        return _count(self.removed, first, last)

    def changes(self, first: int, last: int) -> bool:
        return bool(self.loses(first, last) or _count(self.edited, first, last))

    def position(self, row: int) -> int:
        """A row's new number. For a removed row, that of the row which takes its place."""
        return row - bisect_left(self.removed, row) + bisect_left(self.emptied, row)

    def first_kept(self, row: int) -> int:
        while self.loses(row, row):
            row += 1
        return row

    def area(self, area: str) -> str | None:
        """The new address of a cell or a range, or None if all its rows are removed."""
        first, last = rows_of(area)
        if self.loses(first, last) > last - first:
            return None
        return with_rows(
            area, self.position(first), last if last == LAST_ROW else self.position(last + 1) - 1
        )


@dataclass
class Moved:
    formula: str
    changed: bool = False
    """Whether some of the data that it reads is removed or edited."""
    fault: str | None = None
    """Why it would read other data than it did."""
    dangles: bool = False
    """Whether the fault is that a reference has nothing left to point at."""


class References:
    """Moves the formulas of one workbook."""

    def __init__(self, sheets: dict[str, RowMap]) -> None:
        self._sheets = {title.casefold(): rows for title, rows in sheets.items()}
        self.names: dict[str, list[str]] = {}
        """The formulas for which each defined name or table stands, by the name in lower case."""

    def moved(self, formula: str, sheet: str = "", row: int = 0) -> Moved:
        """Return the formula with its references moved. `sheet` and `row` locate its cell, if any."""
        reading = _Reading(self._sheets, self.names, sheet.casefold())
        result = Moved(
            _TOKEN.sub(reading.token, formula), reading.changed, reading.fault, bool(reading.fault)
        )
        moves = reading.moves or (row and self._sheets[sheet.casefold()].position(row) != row)
        functions, shrinks = reading.functions, any(reading.ranges)
        unsafe = set()
        if any(rows.removed for rows in self._sheets.values()):
            unsafe |= {"INDIRECT"}
        if reading.reads_shortened_sheet:
            unsafe |= {"OFFSET"}
        if moves:
            unsafe |= {"ROW", "CELL"}
        if shrinks and functions.isdisjoint({"MATCH", "XMATCH"}):
            unsafe |= {"INDEX", "HLOOKUP"}
        if shrinks and len(reading.ranges) > 1:
            unsafe |= _PAIRING_FUNCTIONS
        if used := functions & unsafe:
            result.fault = result.fault or f"depends on the positions of rows, through {min(used)}"
        return result

    def required(self, formula: str, sheet: str, owner: str) -> str:
        """The moved formula of something that points at cells, such as a link or a chart."""
        moved = self.moved(formula, sheet)
        if moved.dangles:
            raise Unmovable(f"{owner} {moved.fault}")
        return moved.formula


@dataclass
class _Reading:
    """What one formula reads, gathered token by token."""

    sheets: dict[str, RowMap]
    names: dict[str, list[str]]
    sheet: str
    changed: bool = False
    moves: bool = False
    reads_shortened_sheet: bool = False
    fault: str | None = None
    functions: set[str] = field(default_factory=set)
    ranges: set[tuple[str, int, int] | None] = field(default_factory=set)
    """The sheet and rows of each range that shrinks, and None for all that do not."""
    followed: set[str] = field(default_factory=set)

    def token(self, match: re.Match[str]) -> str:
        if match["link"] and "HYPERLINK" in self.functions:
            return f'"#{_TOKEN.sub(self.token, match["link"])}"'
        if match["area"]:
            return (match["sheet"] or "") + self._area(match["sheet"], match["area"])
        if match["function"]:
            self.functions.add(match["function"].rpartition(".")[2].upper())
        elif not re.search(r"^\[@|#This Row", match["columns"] or "", re.IGNORECASE):
            name = (match["name"] or match["table"] or "").casefold()
            if name not in self.followed:
                self.followed.add(name)
                for formula in self.names.get(name, ()):
                    _TOKEN.sub(self.token, formula)
        return match[0]

    def _area(self, prefix: str | None, area: str) -> str:
        title = prefix[:-1].removeprefix("'").removesuffix("'").replace("''", "'") if prefix else self.sheet
        ends, titles = title.casefold().split(":"), list(self.sheets)
        if not all(end in self.sheets for end in ends):  # it is in another workbook
            return area
        low, high = sorted((titles.index(ends[0]), titles.index(ends[-1])))
        maps = [self.sheets[title] for title in titles[low : high + 1]]
        first, last = rows_of(area)
        moved, *others = {rows.area(area) for rows in maps}
        self.changed |= any(rows.changes(first, last) for rows in maps)
        self.reads_shortened_sheet |= any(rows.removed for rows in maps)
        self.moves |= moved != area
        if first < last:
            self.ranges.add((ends[0], first, last) if maps[0].loses(first, last) else None)
        if others:
            self.fault = f"refers to {prefix}{area}, on sheets that lose different rows"
        elif moved is None:
            self.fault = f"refers to {prefix or ''}{area}, which is removed"
        return moved or area


def rows_of(area: str) -> tuple[int, int]:
    numbers = [int(number) for number in _NUMBER.findall(area)] or [1, LAST_ROW]
    return min(numbers), max(numbers)


def with_rows(area: str, first: int, last: int) -> str:
    numbers = iter((first, last))
    return _NUMBER.sub(lambda _: str(next(numbers)), area)


def filled(formula: str, down: int, right: int = 0) -> str:
    """The formula as it is when filled into a cell so many rows down and columns to the right."""

    def step(match: re.Match[str]) -> str:
        if match[0].startswith("$"):
            return match[0]
        if match[0].isdigit():
            return str(int(match[0]) + down)
        return get_column_letter(column_index_from_string(match[0]) + right)

    def token(match: re.Match[str]) -> str:
        if not match["area"]:
            return match[0]
        return (match["sheet"] or "") + _COLUMN_OR_ROW.sub(step, match["area"])

    return _TOKEN.sub(token, formula)


def _count(rows: Sequence[int], first: int, last: int) -> int:
    return bisect_right(rows, last) - bisect_left(rows, first)

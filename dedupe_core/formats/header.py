"""The header row of a CSV file or a worksheet: which row it is, and which columns it names."""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice, zip_longest
from typing import Any

from dedupe_core.formats.base import BadContent, Input, InputFile
from dedupe_core.formats.selection import Selection
from dedupe_core.formats.values import alternatives, as_string

ROWS_SEARCHED = 30
"""A header is looked for in this many rows that are not blank."""


def find_header(rows: Iterable[Sequence[Any]], options: Input) -> int:
    """The index of the header among a table's rows. Without a header, that of the first record.

    It is the first row that is not blank, unless that is a title and a later row plainly names the text.
    """
    filled = ((index, names) for index, names in enumerate(map(_names, rows)) if any(names))
    top, first = next(filled, (0, []))
    text = options.text_fields[0]
    if options.header is False or (_matches(first, text) and (_width(first) > 1 or options.header)):
        return top
    seen = [(top, first), *islice(filled, ROWS_SEARCHED)]
    holding = [at for at, (_, names) in enumerate(seen) if at and _matches(names, text)]
    if _matches(first, text):  # it may be a title that reads the same as the column's name
        holding = [at for at in holding if sum(map(bool, seen[at][1])) > 1 and holding[0] == 1]
    elif not holding and _width(first) == 1:  # so that a message or a preview shows the likely columns
        return next((index for index, names in seen if _width(names) > 1), top)
    if not holding or text.isdecimal() or any(seen[at][1] != seen[holding[0]][1] for at in holding):
        return top
    index, names = seen[holding[0]]
    # Below a row that is as wide, the name may be a mere value, such as `text` in a column `type`.
    above = seen[: holding[0]]
    widest = max(_width(title) for _, title in above)
    narrower = widest < _width(names) or widest == len(above) == 1
    return index if narrower or index - above[-1][0] > 1 else top


def names_column(cells: Sequence[Any], name: str) -> bool:
    return bool(_matches(_names(cells), name))


class Header:
    """The names of a table's columns. Spaces around a name are ignored, and so is case unless names clash.

    If the table has no header, `cells` are its first record, and the columns are numbered from 1.
    """

    def __init__(self, file: InputFile, cells: Sequence[Any], options: Input | None = None) -> None:
        self._file = file
        self.names = _names(cells)
        self.named = _width(self.names)
        """How many columns there are, up to the last with a name."""
        self.numbered = options is not None and options.header is False
        if self.numbered:
            self.names = [str(number) for number in range(1, len(cells) + 1)]

    def matches(self, name: str) -> list[int]:
        if self.numbered and name == "text" and len(self.names) == 1:
            return [0]
        return _matches(self.names, name)

    def column(self, name: str) -> int:
        first, *others = self.matches(name)
        if others:
            raise self._file.error(f"more than one column is named `{name}`.")
        return first

    def require_distinct(self) -> None:
        for name in filter(None, self.names):
            self.column(name)

    def record(self, cells: Sequence[Any]) -> dict[str, Any]:
        return {name: cell for name, cell in zip_longest(self.names, cells) if name}

    def picker(self, selection: Selection) -> Callable[[Sequence[Any]], dict[str, Any]]:
        """Return a function that picks the selected fields from a row's cells. An empty cell is null."""
        for name in selection.required if self.names else ():
            if not self.matches(name):
                error = selection.absent(name, filter(None, self.names))
                advice = " If no row names the columns, pass --no-header: --text 2 is then the second."
                raise error if self.numbered else BadContent(f"{error}{advice}")
            if selection.options.header is None and self._may_be_position(name):
                raise self._file.error(
                    f"`{name}` is ambiguous: it could be a column's number, or the cell `{name}` in the "
                    "first row. If that row is a record, pass --no-header and count the columns from 1. "
                    "If it names the columns, pass --header."
                )
        columns = [(name, self.column(name)) for name in selection.names if self.matches(name)]
        return lambda cells: {name: cells[at] for name, at in columns if at < len(cells) and cells[at] != ""}

    def _may_be_position(self, name: str) -> bool:
        """Whether `name` could be a column's number. It cannot if the names are pandas's 0, 1, 2."""
        given = list(filter(None, self.names))
        by_pandas = given == [str(number) for number in range(len(given))]
        return name.isdecimal() and int(name) <= len(self.names) and not by_pandas


def _names(cells: Sequence[Any]) -> list[str]:
    return [(as_string(cell) or "").strip() for cell in cells]


def _width(names: list[str]) -> int:
    return max((index + 1 for index, name in enumerate(names) if name), default=0)


def _matches(names: list[str], wanted: str) -> list[int]:
    for name in alternatives(wanted.strip()):
        exact = [index for index, cell in enumerate(names) if cell == name]
        if found := exact or [
            index for index, cell in enumerate(names) if cell.casefold() == name.casefold()
        ]:
            return found
    return []

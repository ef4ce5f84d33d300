"""Where the table in a CSV or TSV file starts, and what separates its cells."""

import csv
import io
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

from dedupe_core.formats.base import Input
from dedupe_core.formats.header import ROWS_SEARCHED, find_header

_CHARACTERS_SEARCHED = 1 << 16


class Start(NamedTuple):
    lines_above: int
    """How many lines come before the header, or before the first record if there is no header."""
    dialect: dict[str, Any]
    """The arguments for `csv.reader`."""
    cells: list[str]


def find_start(lines: Iterator[str], options: Input) -> Start:
    """Find the header and the dialect. Each row is split at its own separator, as a title has none."""
    skipped, first = 0, next(lines, "").lstrip("\ufeff")
    while first and not first.strip(" \t\r\n,;"):
        skipped, first = skipped + 1, next(lines, "")
    separators = "\t,;|" if options.format == "tsv" else ",;\t|"
    if first.lower().startswith("sep=") and len(first.rstrip("\r\n")) == 5:  # Excel's way to name it
        skipped, separators, first = skipped + 1, first[4], next(lines, "")
    rows = _rows(chain([first], lines), skipped, options)
    if options.header is False:
        sample = list(islice(rows, ROWS_SEARCHED))
        separators = _steadiest(separators, [row for _, row in sample if row.strip()], options)
        rows = iter(sample)
    starts: list[Start] = []

    def cells() -> Iterator[list[str]]:
        for above, row in rows:
            bare = _unquoted(row)
            has_tabs = separators[0] == "\t" and "\t" in bare
            separator = "\t" if has_tabs else max(separators, key=bare.count)
            dialect = _dialect(separator, options)
            dialect["skipinitialspace"] = f"{separator} " in bare
            starts.append(Start(above, dialect, _cells(row, dialect)))
            yield starts[-1].cells

    index = find_header(cells(), options)
    return starts[index]


def _rows(lines: Iterator[str], above: int, options: Input) -> Iterator[tuple[int, str]]:
    """The first rows, each with the number of lines above it. A row goes on while a quote is open."""
    held: list[str] = []
    size = quotes = 0
    for line in lines:
        held.append(line)
        size += len(line)
        quotes += 0 if options.quotes is False else line.count('"')
        if size > _CHARACTERS_SEARCHED:
            break
        if quotes % 2 == 0:
            yield above, "".join(held)
            above, held = above + len(held), []
    if held:  # the quote may be a plain character, such as the mark for inches
        yield from enumerate(held, above)


def _steadiest(separators: str, rows: list[str], options: Input) -> str:
    """Choose the separator of a table without a header: one that gives most rows the same number of cells."""
    for separator in sorted(separators, key="\t".__ne__):
        widths = [len(_cells(row, _dialect(separator, options))) for row in rows]
        if widths and widths[0] > 1 and widths.count(widths[0]) >= 0.9 * len(widths):
            return separator
    return separators[0]


def _dialect(separator: str, options: Input) -> dict[str, Any]:
    return {
        "delimiter": separator,
        "quoting": csv.QUOTE_NONE if options.quotes is False else csv.QUOTE_MINIMAL,
    }


def _cells(row: str, dialect: dict[str, Any]) -> list[str]:
    return next(csv.reader(io.StringIO(row[:_CHARACTERS_SEARCHED], newline=""), **dialect), [])


def _unquoted(row: str) -> str:
    return "".join(row.split('"')[::2])

"""A word-level diff of two texts, as plain data of bounded size.

Changed words, symbols and indentation are differences. Other spacing, such as where lines wrap, is not.
"""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import accumulate, groupby
from typing import Literal, NamedTuple

from dupelab.diff.alignment import match_words, split_words

DEFAULT_BUDGET = 40_000
"""About how many characters of the two texts a diff holds."""
_SEGMENT_COST = 60
_CONTEXT = 100
_MIN_FOLD = 300
_MAX_CHANCE_MATCH = 16
# A longer block that moved as a whole is marked at its first line, so that it does not bury changed words.
_MAX_REINDENTED_LINES = 12
# In a longer rewritten passage, one number cannot be said to replace another.
_MAX_NUMBER_CHANGE = 120
_NUMBER = re.compile(r"(?:(?<![\w)\]])[-+−])?\d+(?:[.,:٫٬]\d+)*")


@dataclass(frozen=True)
class Segment:
    """A stretch of both texts.

    A `fold` is the middle of a long shared stretch, which is hidden at first. A `rest` holds no text: it
    stands for all that comes before or after this page of the diff.
    """

    kind: Literal["same", "fold", "change", "rest"]
    a: str
    b: str
    omitted_a: int = 0
    """How many more characters of the first text belong to this stretch, but were left out."""
    omitted_b: int = 0
    numbers: tuple[tuple[str, str], ...] = ()
    """Each number of `a` that was replaced, with its replacement in `b`."""


@dataclass(frozen=True)
class Diff:
    """One page of a diff. Most pairs have only one."""

    segments: tuple[Segment, ...]
    changes: int
    """How many differences there are on all pages."""
    first_change: int = 0
    """How many differences there are on earlier pages."""


class _Change(NamedTuple):
    """The character offsets of one difference in both texts."""

    start_a: int
    end_a: int
    start_b: int
    end_b: int

    def size(self) -> int:
        return max(self.end_a - self.start_a, self.end_b - self.start_b)

    def shift(self) -> int:
        return (self.end_b - self.start_b) - (self.end_a - self.start_a)


def diff_texts(a: str, b: str, budget: int = DEFAULT_BUDGET, change: int = 0) -> Diff:
    """Compare two texts, and return the page of the diff that holds difference number `change`, from 0.

    A page holds about `budget` characters. They are spent on differences first and on folds last.
    """
    changes = _find_changes(a, b)
    max_length = max(budget // 4, _CONTEXT * 4 + _MIN_FOLD)
    page: list[Segment] = []
    left, first_change, changes_seen, done_a, done_b = budget, 0, 0, 0, 0
    for segment in _segments(a, b, changes):
        # A page ends just before a difference, so that every page has one to show.
        if left <= 0 and segment.kind == "change" and changes_seen > first_change:
            if changes_seen > change:
                page.append(Segment("rest", "", "", len(a) - done_a, len(b) - done_b))
                break
            page, left, first_change = [Segment("rest", "", "", done_a, done_b)], budget, changes_seen
        changes_seen += segment.kind == "change"
        done_a, done_b = done_a + len(segment.a), done_b + len(segment.b)
        if segment.kind != "fold":
            segment = _clip(segment, max_length)
            left -= len(segment.a) + len(segment.b)
        left -= _SEGMENT_COST
        page.append(segment)
    # The folds share what is left. Short ones come first, so that one huge fold does not take it all.
    folds = sorted((len(fold.a), index) for index, fold in enumerate(page) if fold.kind == "fold")
    for served, (_, index) in enumerate(folds):
        page[index] = fold = _clip(page[index], max(left, 0) // (len(folds) - served) // 2)
        left -= len(fold.a) + len(fold.b)
    return Diff(tuple(page), len(changes), first_change)


@lru_cache(maxsize=8)  # The pages of one diff share this work.
def _find_changes(a: str, b: str) -> list[_Change]:
    if a == b:
        return []
    words_a, words_b = split_words(a), split_words(b)
    starts_a, starts_b = _starts(a, words_a), _starts(b, words_b)
    indents_a, indents_b = _indents(words_a, starts_a), _indents(words_b, starts_b)
    changes: list[_Change] = []
    indents: list[_Change] = []
    done_a = done_b = 0
    for at_a, at_b, length in [*match_words(words_a, words_b), (len(words_a), len(words_b), 0)]:
        if at_a > done_a or at_b > done_b:
            changes.append(_Change(starts_a[done_a], starts_a[at_a], starts_b[done_b], starts_b[at_b]))
        done_a, done_b = at_a + length, at_b + length
        indents += [
            _Change(*indents_a[word], *indents_b[word + at_b - at_a])
            for word in range(at_a, done_a)
            if word in indents_a and word + at_b - at_a in indents_b
        ]
    changes = _merge_near(changes)
    return sorted([*changes, *_outside_of(changes, _changed_indents(a, b, indents))])


def _starts(text: str, words: list[str]) -> list[int]:
    """Return the offset of each word, and then the length of the text."""
    starts = [0, *accumulate(map(len, words))]
    return [*starts[:-1], len(text)]


def _indents(words: list[str], starts: list[int]) -> dict[int, tuple[int, int]]:
    """For the number of each word that starts a line, give the offsets of that line's indentation."""
    indents = {}
    for number, word in enumerate(words):
        if number == 0 or words[number - 1][-1] == "\n":
            end = len(word) - len(word.lstrip())
            indents[number] = starts[number] + word.rfind("\n", 0, end) + 1, starts[number] + end
    return indents


def _changed_indents(a: str, b: str, indents: list[_Change]) -> Iterator[_Change]:
    """Given the indentation of every line that starts with a shared word, yield those to mark."""

    def movement(indent: _Change) -> int | None:
        is_same = a[indent.start_a : indent.end_a] == b[indent.start_b : indent.end_b]
        return None if is_same else indent.shift()

    for shift, lines in groupby(indents, movement):
        if shift is not None:
            block = list(lines)
            yield from block if len(block) <= _MAX_REINDENTED_LINES else block[:1]


def _merge_near(changes: list[_Change]) -> list[_Change]:
    """Join rewritten passages that share only a stray word such as "the". They read better as one."""
    merged: list[_Change] = []
    for change in changes:
        while merged:
            shared = change.start_a - merged[-1].end_a
            if shared > _MAX_CHANCE_MATCH or 2 * shared > min(merged[-1].size(), change.size()):
                break
            earlier = merged.pop()
            change = _Change(earlier.start_a, change.end_a, earlier.start_b, change.end_b)
        merged.append(change)
    return merged


def _outside_of(changes: list[_Change], indents: Iterator[_Change]) -> Iterator[_Change]:
    """Yield the indents that do not lie inside one of the changes, which are in reading order."""
    for indent in indents:
        before = bisect_right(changes, indent.start_a, key=lambda change: change.start_a)
        if not before or changes[before - 1].end_a <= indent.start_a:
            yield indent


def _segments(a: str, b: str, changes: list[_Change]) -> Iterator[Segment]:
    done_a = done_b = 0
    for change in changes:
        yield from _shared_segments(a[done_a : change.start_a], b[done_b : change.start_b])
        old, new = a[change.start_a : change.end_a], b[change.start_b : change.end_b]
        yield Segment("change", old, new, numbers=_replaced_numbers(old, new))
        done_a, done_b = change.end_a, change.end_b
    yield from _shared_segments(a[done_a:], b[done_b:])


def _shared_segments(a: str, b: str) -> Iterator[Segment]:
    if min(len(a), len(b)) < 4 * _CONTEXT + _MIN_FOLD:
        if a or b:
            yield Segment("same", a, b)
        return
    head_a, head_b = _break_after(a, _CONTEXT), _break_after(b, _CONTEXT)
    tail_a, tail_b = _break_after(a, len(a) - 2 * _CONTEXT), _break_after(b, len(b) - 2 * _CONTEXT)
    yield Segment("same", a[:head_a], b[:head_b])
    yield Segment("fold", a[head_a:tail_a], b[head_b:tail_b])
    yield Segment("same", a[tail_a:], b[tail_b:])


def _break_after(text: str, start: int) -> int:
    """Return an offset soon after `start` at the end of a line, else of a word, else of a character."""
    for separator in "\n ":
        if (found := text.find(separator, start, start + _CONTEXT)) >= 0:
            return found + 1
    offsets = range(start, start + _CONTEXT)
    return next((offset for offset in offsets if unicodedata.category(text[offset])[0] != "M"), start)


def _replaced_numbers(old: str, new: str) -> tuple[tuple[str, str], ...]:
    if max(len(old), len(new)) > _MAX_NUMBER_CHANGE:
        return ()
    before, after = _NUMBER.findall(old), _NUMBER.findall(new)
    if len(before) == len(after):
        return tuple(pair for pair in zip(before, after, strict=True) if pair[0] != pair[1])
    removed = ", ".join(number for number in before if number not in after)
    added = ", ".join(number for number in after if number not in before)
    return ((removed, added),) if removed and added else ()


def _clip(segment: Segment, limit: int) -> Segment:
    a, b = segment.a[:limit], segment.b[:limit]
    return replace(segment, a=a, b=b, omitted_a=len(segment.a) - len(a), omitted_b=len(segment.b) - len(b))

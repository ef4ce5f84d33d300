"""The tokeniser's short cut for ASCII: the same hashes, 64 bytes at a time, with no branch at word ends.

A word's hash is a polynomial in `BASE`. Byte `i` of a block adds its value over `BASE ** (i + 1)` to a
running sum, and a separator adds nothing. So the word that ends before byte `i` is what the sum has gained
since the last word, times `BASE ** i`.

A run on 300 MB takes 1.7 times the processor time without this.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from dedupe_core.kernels.bits import bit_length, bytes_between, load, lowest_bit, mix, popcount
from dedupe_core.kernels.jit import lean_kernel
from dedupe_core.text.normalise import KIND_SHIFT, LETTER, Alphabet
from dedupe_core.text.symbols import ascii_symbols, is_token

BASE = np.uint64(9)
BLOCK = np.uint64(64)
WORDS_AT_ONCE = 13
"""This many words are always written, which spares a branch. Any surplus is overwritten later."""

NO_SYMBOLS, SYMBOLS_APART, SYMBOLS_IN_NUMBERS = range(3)
"""Symbols are separators, or tokens of their own, or part of the numbers that they touch."""

_ONE = np.uint64(1)
_EDGES = np.uint64(1 | 3 << 62)
"""The bytes of a block whose neighbours lie outside it."""
_POWERS = np.array([pow(int(BASE), i, 2**64) for i in range(65)], np.uint64)
_PAIR_WEIGHTS = np.array([pow(int(BASE), -i, 2**64) for i in range(2, 65, 2)], np.uint64)


class AsciiLetters(NamedTuple):
    ranges: np.ndarray
    """Rows of the first and last byte of each run of letters."""
    pairs: np.ndarray
    """The polynomial of every two bytes, read as a little-endian number."""


@cache
def ascii_letters(letters: Alphabet) -> AsciiLetters:
    codes = np.pad(letters.folded[:128], (0, 128)).astype(np.uint64)
    is_letter = codes >> KIND_SHIFT == LETTER
    values = mix(codes) * is_letter
    ranges = np.flatnonzero(np.diff(is_letter, prepend=False)).reshape(-1, 2) - (0, 1)
    return AsciiLetters(ranges.astype(np.uint8), np.add.outer(values, values * BASE).ravel())


@lean_kernel
def split_ascii(
    data: np.ndarray,
    start: np.uint64,
    at: np.uint64,
    end: np.uint64,
    ranges: np.ndarray,
    pairs: np.ndarray,
    roles: np.ndarray,
    symbols: int,
    sums: np.ndarray,
    token: np.uint64,
    tokens: np.ndarray,
    spans: np.ndarray | None,
    count: np.uint64,
) -> tuple[np.uint64, np.uint64, np.uint64]:
    """Tokenise from byte `at` until the ASCII or the text ends, or until one byte before that.

    The text lies from `start` to `end` in `data`. `token` is the hash of the word in progress, and `count` is
    how many of `tokens` are filled; the new `at`, `token` and `count` are returned. `symbols` is one of the
    three modes above, and `sums` is scratch space for 33 numbers.
    """
    size = BLOCK
    while size == BLOCK and at + BLOCK <= np.uint64(len(data)):
        stops, marks = bytes_between(data, at, 128, 255), np.uint64(0)
        if symbols != NO_SYMBOLS:
            marks, doubtful = ascii_symbols(data, at, end)
        if symbols == SYMBOLS_IN_NUMBERS:  # the plain tokeniser joins a symbol to its number
            digits = bytes_between(data, at, 48, 57) | stops
            near_digit = digits << _ONE | digits >> _ONE | digits >> np.uint64(2) | _EDGES
            stops, marks = stops | (marks | doubtful) & near_digit, np.uint64(0)
        size = min(lowest_bit(stops), end - at) & ~_ONE
        within = (_ONE << size) - _ONE if size < BLOCK else ~np.uint64(0)
        if symbols == SYMBOLS_APART:
            marks = marks & within | _tokens_among(doubtful & within, data, start, at, end, roles)
        letters = np.uint64(0)
        for run in range(len(ranges)):
            letters |= bytes_between(data, at, ranges[run, 0], ranges[run, 1])
        ends = ((letters << _ONE) | np.uint64(token != 0)) & ~letters & within
        letters &= within
        if spans is not None:
            _locate(letters, at, token != 0, spans, count)

        sums[0] = total = token
        for pair in range(32):
            total += pairs[load(data, at + np.uint64(2 * pair), 2)] * _PAIR_WEIGHTS[pair]
            sums[pair + 1] = total

        words, before = np.uint64(popcount(ends)), np.uint64(0)
        unfinished = sums[size >> _ONE] - (sums[bit_length(ends) >> _ONE] if ends else before)
        every_end = ends
        for first in range(count, count + words, WORDS_AT_ONCE):
            for word in range(WORDS_AT_ONCE):
                place = lowest_bit(ends)
                reached = sums[(place + _ONE) >> _ONE]
                earlier_marks = popcount(marks & ~ends & (ends - _ONE))
                tokens[np.uint64(first + word + earlier_marks)] = (reached - before) * _POWERS[place]
                before, ends = reached, ends & (ends - _ONE)
        while marks:
            earlier_words = np.uint64(popcount(every_end & (marks ^ (marks - _ONE))))
            tokens[count + earlier_words] = data[at + lowest_bit(marks)]
            count, marks = count + _ONE, marks & (marks - _ONE)
        at, token, count = at + size, unfinished * _POWERS[size], count + words
    return at, token, count


@lean_kernel
def _tokens_among(
    doubtful: np.uint64, data: np.ndarray, start: np.uint64, at: np.uint64, end: np.uint64, roles: np.ndarray
) -> np.uint64:
    """Return those bits of `doubtful`, a mask over the block at `at`, whose marks are tokens."""
    found = np.uint64(0)
    while doubtful:
        place = lowest_bit(doubtful)
        found |= np.uint64(is_token(data, start, at + place, end, roles)) << place
        doubtful &= doubtful - _ONE
    return found


@lean_kernel
def _locate(letters: np.uint64, at: np.uint64, unfinished: bool, spans: np.ndarray, word: np.uint64) -> None:
    """Write the byte range of each run of `letters` to `spans`. The first may end an `unfinished` word."""
    firsts, lasts = letters & ~(letters << _ONE), letters & ~(letters >> _ONE)
    goes_on = unfinished and (letters & _ONE) != 0
    word += np.uint64(unfinished and not goes_on)
    while firsts:
        if not goes_on:
            spans[word, 0] = at + lowest_bit(firsts)
        spans[word, 1] = at + lowest_bit(lasts) + _ONE
        firsts, lasts, word, goes_on = firsts & (firsts - _ONE), lasts & (lasts - _ONE), word + _ONE, False

"""Telling a text that only adds to another from one that replaces something in it."""

from functools import cache

import numpy as np
import pyarrow as pa

from dedupe_core.kernels.jit import lean_kernel
from dedupe_core.kernels.ragged import Ragged
from dedupe_core.text.normalise import Normalisation
from dedupe_core.text.tokens import LAST_SYMBOL, tokenise

ANCHOR = 2
"""After an added passage, the texts must agree for this many tokens. One common word would prove nothing."""
NEGATION_REACH = 3
"""A negation in a passage may negate the text beside the passage, if it is within this many tokens of it."""

# `t` is what remains of "can't".
_NEGATIONS = "not no never non t without nicht kein keine nie ne pas não niet inte ikke не нет 不 未 没 안"
_NUMBER_WORDS = (
    "one two three four five six seven eight nine ten twenty thirty forty fifty sixty seventy eighty ninety "
    "dozen hundred thousand million billion trillion k m bn"
)
_INFIXES, _PREFIXES = tuple(b".,:"), tuple(b"-!")


def only_adds(tokens: Ragged, a: np.ndarray, b: np.ndarray, normalisation: Normalisation) -> np.ndarray:
    """For pairs of rows of `tokens`, whether one text is the other with passages added, or with none.

    A passage that changes what stands beside it counts as a replacement: a sign, an operator, further digits
    of a number, or a negation.
    """
    passes = np.empty(len(a), np.bool_)
    _check_pairs(*tokens, a, b, *_word_lists(normalisation), passes)
    return passes


@cache
def _word_lists(normalisation: Normalisation) -> tuple[np.ndarray, np.ndarray]:
    """The sorted tokens of the negations, and of the digit groups and words that numbers are made of."""
    number_parts = " ".join(f"{number} {number:03}" for number in range(10_000))
    number_parts += f" {_NUMBER_WORDS} {_NUMBER_WORDS.title()}"
    texts = Ragged.of_texts(pa.array([f"{_NEGATIONS} {_NEGATIONS.title()}", number_parts], pa.large_string()))
    tokens = tokenise(texts, normalisation)
    return np.sort(tokens.row(0)), np.sort(tokens.row(1))


@lean_kernel
def _check_pairs(
    tokens: np.ndarray,
    offsets: np.ndarray,
    a: np.ndarray,
    b: np.ndarray,
    negations: np.ndarray,
    number_parts: np.ndarray,
    passes: np.ndarray,
) -> None:
    for pair in range(len(a)):
        longer = tokens[offsets[a[pair]] : offsets[a[pair] + 1]]
        shorter = tokens[offsets[b[pair]] : offsets[b[pair] + 1]]
        if len(longer) < len(shorter):
            longer, shorter = shorter, longer
        passes[pair] = _holds(longer, shorter, negations, number_parts)


@lean_kernel
def _holds(longer: np.ndarray, shorter: np.ndarray, negations: np.ndarray, number_parts: np.ndarray) -> bool:
    """Walk both texts, and at each difference skip to where the longer one takes up the shorter again."""
    at, added, spare = _common_start(longer, shorter), 0, len(longer) - len(shorter)
    while at < len(shorter):
        start, anchor = at + added, shorter[at : at + ANCHOR]
        while True:
            added += 1 + _find(longer[at + added + 1 : at + spare + 1], anchor[0])
            if added > spare:
                return False
            resumes = _common_start(longer[at + added :], anchor) == len(anchor)
            if resumes and _stands_alone(longer, start, at + added, negations, number_parts):
                break
        at += _common_start(longer[at + added :], shorter[at:])
    return added == spare or _stands_alone(longer, len(shorter) + added, len(longer), negations, number_parts)


@lean_kernel
def _stands_alone(
    text: np.ndarray, start: int, stop: int, negations: np.ndarray, number_parts: np.ndarray
) -> bool:
    """Whether an added passage leaves the meaning of its neighbours as it was.

    Where the passage ends as the text before it does, it may as well have been added a few tokens earlier.
    """
    for depth in range(min(NEGATION_REACH, stop - start)):
        if start > 0 and _among(negations, text[start + depth]):
            return False
        if stop < len(text) and _among(negations, text[stop - 1 - depth]):
            return False
    has_word, is_inside = False, start > 0 and stop < len(text)
    for token in text[start:stop]:
        if token > LAST_SYMBOL and not (is_inside and _among(number_parts, token)):
            has_word = True
            break
    while has_word:
        if not (_binds(text, start, start - 1, number_parts) or _binds(text, stop - 1, stop, number_parts)):
            return True
        if start == 0 or text[start - 1] != text[stop - 1]:
            break
        start, stop = start - 1, stop - 1
    return False


@lean_kernel
def _binds(text: np.ndarray, edge: int, neighbour: int, number_parts: np.ndarray) -> bool:
    """Whether the token at a passage's edge joins its neighbour in one number or expression."""
    if not 0 <= neighbour < len(text):
        return False
    token = text[edge]
    for mark in _INFIXES:
        if token == mark:
            return True
    for mark in _PREFIXES:
        if token == mark and edge < neighbour:
            return True
    return _among(number_parts, text[neighbour]) and (token <= LAST_SYMBOL or _among(number_parts, token))


@lean_kernel
def _common_start(longer: np.ndarray, shorter: np.ndarray) -> int:
    """For how many tokens the two agree."""
    at, size = np.uint64(0), np.uint64(len(shorter))
    while at < size and longer[at] == shorter[at]:
        at += np.uint64(1)
    return np.int64(at)  # type: ignore[return-value]


@lean_kernel
def _find(text: np.ndarray, token: np.uint64) -> int:
    """Where the token first stands, or the text's length if it does not."""
    at, size = np.uint64(0), np.uint64(len(text))
    while at < size and text[at] != token:
        at += np.uint64(1)
    return np.int64(at)  # type: ignore[return-value]


@lean_kernel
def _among(ordered: np.ndarray, token: np.uint64) -> bool:
    low, high = 0, len(ordered) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ordered[middle] < token else (low, middle)
    return ordered[low] == token

"""Split two texts into words, and match the words that they share. rapidfuzz does the matching."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator

from rapidfuzz.distance import Indel, Levenshtein, MatchingBlock

# Thai to Myanmar, Khmer, kana and Han are written without spaces, so each character counts as a word.
_UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u2e80-\u9fff\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff"
_ANCHOR_WORDS = 5
# A longest common subsequence takes one bit for each pair of items: 8 MB for 8,000, and 5 GB for 200,000.
_MAX_ITEMS = 8000


def split_words(text: str) -> list[str]:
    """Split a text into words. A symbol is a word, and so is a number with its sign and separators.

    Each word keeps the spacing that follows it, except that indentation joins the first word of its line.
    Joined, the words give `text.rstrip()`.
    """
    marks = "\u200c\u200d" + "".join(sorted(c for c in set(text) if unicodedata.category(c)[0] == "M"))
    sign = r"(?<![\w)\]])[-+−](?=\d)"
    letters = rf"[^\W_{_UNSPACED}]+[{marks}]*"
    separator = r"(?<=\d)[.,:٫٬](?=\d)"
    word = rf"(?:{sign})?(?:{letters}|{separator})+|\S[{marks}]*"
    return re.findall(rf"\s*(?:{word})(?:\s*\n|\s*)", text.rstrip())


def match_words(words_a: list[str], words_b: list[str]) -> Iterator[tuple[int, int, int]]:
    """Yield each run of shared words in reading order: where it starts in both texts, and its length.

    As in patience diff, phrases that occur once in each text are matched first and serve as anchors. This
    keeps an excerpt in one piece, and cuts long texts into gaps that are quick to match.
    """
    numbers = {word: number for number, word in enumerate({*map(str.strip, words_a + words_b)})}
    a, b = ([numbers[word.strip()] for word in words] for words in (words_a, words_b))
    done_a = done_b = 0
    for start_a, start_b, length in [*_anchors(a, b), (len(a), len(b), 0)]:
        for block in _match_gap(a[done_a:start_a], b[done_b:start_b]):
            yield done_a + block.a, done_b + block.b, block.size
        if length:
            yield start_a, start_b, length
        done_a, done_b = start_a + length, start_b + length


def _anchors(a: list[int], b: list[int]) -> list[tuple[int, int, int]]:
    """Return the runs of words that start an anchor phrase, keeping the most that are in the same order."""
    in_a, in_b = _unique_phrases(a), _unique_phrases(b)
    shared = [(start, in_b[phrase]) for phrase, start in in_a.items() if phrase in in_b]
    shared = shared[:: len(shared) // _MAX_ITEMS + 1]
    starts_b = [start_b for _, start_b in shared]
    runs: list[tuple[int, int, int]] = []
    for block in _match_gap(starts_b, sorted(starts_b)):
        for start_a, start_b in shared[block.a : block.a + block.size]:
            if runs and start_a - runs[-1][0] == start_b - runs[-1][1] == runs[-1][2]:
                runs[-1] = (runs[-1][0], runs[-1][1], runs[-1][2] + 1)
            else:
                runs.append((start_a, start_b, 1))
    return runs


def _unique_phrases(words: list[int]) -> dict[tuple[int, ...], int]:
    phrases = list(zip(*(words[shift:] for shift in range(_ANCHOR_WORDS)), strict=False))
    counts = Counter(phrases)
    return {phrase: start for start, phrase in enumerate(phrases) if counts[phrase] == 1}


def _match_gap(a: list[int], b: list[int]) -> list[MatchingBlock]:
    if len(a) * len(b) <= _MAX_ITEMS**2:
        return Indel.editops(a, b).as_matching_blocks()[:-1]
    # So long a gap is either repetitive or unrelated. Levenshtein needs little memory, and is quick if the
    # distance is small.
    if (distance := Levenshtein.distance(a, b, score_cutoff=_MAX_ITEMS)) > _MAX_ITEMS:
        return []
    return Levenshtein.editops(a, b, score_hint=distance).as_matching_blocks()[:-1]

"""How bytes become words, lines and sentences, in plain Python. Spans are [start, end] in bytes."""

import re
import unicodedata
from itertools import groupby, pairwise

import numpy as np

from dedupe_core.text import normalise as kinds
from dedupe_core.text.normalise import KIND_SHIFT, PAGE_BITS, Normalisation, alphabet

CUT_CHANCE = {kinds.IDEOGRAPH: 144, kinds.KANA: 96, kinds.ABUGIDA: 72}
STOPS, FULL_STOPS, CLOSERS = ".!?…", "。！？।॥؟۔։።။", "\"')]»’”」』）"


def decoded(text):
    """Each byte that is not valid becomes a lone surrogate, which is a separator."""
    return text.decode("utf-8", "surrogateescape")


def size(characters):
    return len(characters.encode("utf-8", "surrogateescape"))


def letters(text, normalisation):
    """Each folded letter: its code, then its marks; its span; and whether a separator stands before it."""
    table, found, at, parted = alphabet(normalisation), [], 0, True
    for character in decoded(text):
        point, after = ord(character), at + size(character)
        table.learn(np.array([point >> PAGE_BITS]))
        for code in table.folded[table.starts[point] :][: table.counts[point]].tolist():
            kind = code >> KIND_SHIFT
            if kind == kinds.SEPARATOR:
                parted = True
            elif kind not in (kinds.ACCENT, kinds.TAIL):
                found.append(([code], [at, after], parted))
                parted = False
            elif not parted:
                found[-1][0].append(code)
                found[-1][1][1] = after
        at = after
    return found


def spelled(codes):
    """The order of the accents on one letter does not count."""
    runs = groupby(codes, lambda code: code >> KIND_SHIFT == kinds.ACCENT)
    return tuple(code for accents, run in runs for code in (sorted(run) if accents else run))


def splitmix(value):
    value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    value = (value ^ value >> 27) * 0x94D049BB133111EB % 2**64
    return value ^ value >> 31


def words(text, normalisation):
    found, previous = [], 0
    for codes, (start, end), parted in letters(text, normalisation):
        kind = codes[0] >> KIND_SHIFT
        by_chance = splitmix(previous << 32 | codes[0]) >> 56 < CUT_CHANCE.get(kind, 0)
        if parted or kind != previous >> KIND_SHIFT or by_chance:
            found.append(([], [start, end]))
        found[-1][0].extend(codes)
        found[-1][1][1], previous = end, codes[0]
    return [(spelled(codes), span) for codes, span in found]


def characters(text, normalisation):
    found = letters(text, normalisation)
    return [each for codes, _, parted in found for each in [" "] * parted + [spelled(codes)]][1:]


def numbers(text):
    joined = unicodedata.normalize("NFKD", re.sub("(?<=[0-9])[.,](?=[0-9])", "\1", decoded(text)))
    return [re.sub(r"\d", lambda digit: str(int(digit[0])), run) for run in re.findall(r"[\d\x01]+", joined)]


def words_and_marks(text):
    edges = {edge for _, span in words(text, Normalisation()) for edge in span}
    return [
        [start, end]
        for run in re.finditer(rb"[^\0- ]+", text)
        for start, end in pairwise(sorted({*run.span(), *(edges & set(range(*run.span())))}))
    ]


def lines(text, paragraphs):
    """With a third number: where the break, or the blank lines after a paragraph, end."""
    found, follows_text = [], False
    for line in re.finditer(rb"([^\n]*?)\r?(?:\n|\Z)", text):
        is_text = any(byte > 32 for byte in line[1])
        if is_text and not (paragraphs and follows_text):
            found.append([line.start(), 0, 0])
        if is_text:
            found[-1][1:] = line.end(1), line.end()
        elif paragraphs and found:
            found[-1][2] = line.end()
        follows_text = is_text
    return found


def sentences(text):
    # Where bytes are not valid, a lead byte takes up to three that continue it, and is no mark.
    marks = list(re.finditer(rb"(?s)[\xc0-\xff][\x80-\xbf]{0,3}|.", text))
    classes = (
        {"\n": "n"} | dict.fromkeys(STOPS, ".") | dict.fromkeys(FULL_STOPS, "!") | dict.fromkeys(CLOSERS, ")")
    )
    shape = "".join(classes.get(decoded(mark[0]), " " if mark[0] <= b" " else "x") for mark in marks)
    found = []
    for piece in re.finditer(r"[^ n].*?(?:(?=n|$)|(?<=!)[.!)]*|(?<=\.)[.)]*(?= ))", shape):
        last = piece.start() + len(piece[0].rstrip()) - 1
        found.append([marks[piece.start()].start(), marks[last].end()])
    return found

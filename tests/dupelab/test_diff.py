import json
import random
from dataclasses import asdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dupelab.diff.marks import DEFAULT_BUDGET, diff_texts


def changes(a, b):
    return [(s.a.strip(), s.b.strip()) for s in diff_texts(a, b).segments if s.kind == "change"]


def prose(seed, words):
    rng = random.Random(seed)
    vocabulary = ["".join(rng.choices("abcdefghij", k=rng.randint(2, 7))) for _ in range(3000)]
    return " ".join(rng.choices(vocabulary + ["the", "of", "a"] * 300, k=words))


def assert_faithful(diff, a, b):
    """The segments tile both texts, and what they call shared differs in spacing at most."""
    at_a = at_b = 0
    for segment in diff.segments:
        assert a.startswith(segment.a, at_a) and b.startswith(segment.b, at_b)
        at_a += len(segment.a) + segment.omitted_a
        at_b += len(segment.b) + segment.omitted_b
    assert (at_a, at_b) == (len(a), len(b))
    if not any(s.omitted_a or s.omitted_b for s in diff.segments):
        shared = [s for s in diff.segments if s.kind != "change"]
        assert "".join("".join(s.a for s in shared).split()) == "".join("".join(s.b for s in shared).split())


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ("Return the minimum value.", "Return the maximum value.", [("minimum", "maximum")]),
        ("one two\nthree", "one\n  two   three\n", []),
        ("if x < 5:", "if x > 5:", [("<", ">")]),
        ("Balance: -500 (pages 3-4)", "Balance: 500 (pages 3-5)", [("-500", "500"), ("4", "5")]),
        ("listen", "silent", [("listen", "silent")]),
        ("", "new", [("", "new")]),
        ("今天北京的天气很好", "今天上海的天气很好", [("北京", "上海")]),
        ("ฉันชอบกินข้าวผัด", "ฉันชอบกินข้าวต้ม", [("ผัด", "ต้ม")]),
        ("ไม่ดี", "ไม้ดี", [("ม่", "ม้")]),
        ("ذهب الولد إلى المدرسة", "ذهب الولد إلى السوق", [("المدرسة", "السوق")]),
        ("यह किताब नई है", "यह किताबें नई है", [("किताब", "किताबें")]),
    ],
)
def test_marks_whole_words(a, b, expected):
    assert changes(a, b) == expected


def test_calls_out_replaced_numbers_only():
    diff = diff_texts("Pay 1,200.50 by day 3 of May, 共5个.", "Pay 1,300.50 by day 3 of May 2020, 共6个.")
    assert [pair for s in diff.segments for pair in s.numbers] == [("1,200.50", "1,300.50"), ("5", "6")]


def test_a_changed_sign_is_a_replaced_number():
    assert [s.numbers for s in diff_texts("owes -500", "owes 500").segments] == [(), (("-500", "500"),)]


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ("if x:\n    go()\n    stop()", "if x:\n    go()\nstop()", [("    ", "")]),
        ("if x:\r\n\tgo()", "if x:\n go()", [("\t", " ")]),
        ("if x:\n  go()", "if x;\n    go()", [(":\n", ";\n"), ("  ", "    ")]),
        ("top\n" + "line\n" * 3, "top\n" + " line\n" * 3, [("", " ")] * 3),
        ("top\n" + "line\n" * 99, "top\n" + " line\n" * 99, [("", " ")]),
        ("  one two\n  three four", "  one\n  two three\n  four", []),
    ],
)
def test_marks_changed_indentation(a, b, expected):
    assert [(s.a, s.b) for s in diff_texts(a, b).segments if s.kind == "change"] == expected


def test_the_pages_hold_every_difference_once():
    words = prose(7, 6000).split()
    edited = [f"EDIT{index}" if index % 20 == 7 else word for index, word in enumerate(words)]
    a, b, found = " ".join(words), " ".join(edited), []
    while len(found) < 300:
        page = diff_texts(a, b, 5000, change=len(found))
        assert (page.first_change, page.changes) == (len(found), 300)
        assert_faithful(page, a, b)
        found += [s.b.strip() for s in page.segments if s.kind == "change"]
        assert diff_texts(a, b, 5000, change=len(found) - 1) == page
    assert found == edited[7::20]


def test_folds_long_shared_stretches_and_keeps_their_text():
    body = prose(1, 800)
    a, b = f"{body} yes", f"{body} no"
    diff = diff_texts(a, b)
    assert [s.kind for s in diff.segments] == ["same", "fold", "same", "change"]
    assert "".join(s.a for s in diff.segments) == a


def test_an_excerpt_is_one_shared_stretch():
    before, excerpt, after = prose(1, 5000), "the " + prose(2, 60), prose(3, 5000)
    diff = diff_texts(excerpt, f"{before} {excerpt} {after}")
    assert [(s.kind, s.a) for s in diff.segments] == [("change", ""), ("same", excerpt), ("change", "")]


def test_finds_every_edit_in_a_megabyte():
    words = prose(4, 200_000).split()
    edited = list(words)
    places = range(1000, 200_000, 9000)
    for place in places:
        edited[place] = "EDITED"
    assert changes(" ".join(words), " ".join(edited)) == [(words[place], "EDITED") for place in places]


def test_finds_edits_in_text_that_repeats_itself():
    line = "the same line again\n"
    a, b = line * 6000, line * 2000 + "first\n" + line * 2000 + "second\n" + line * 2000
    assert changes(a, b) == [("", "first"), ("", "second")]


@pytest.mark.parametrize("other", ["unrelated", "peppered", "identical", "empty"])
def test_size_is_bounded(other):
    a = prose(5, 200_000)
    b = {"unrelated": prose(6, 200_000), "peppered": a.replace(" of ", " OF "), "identical": a, "empty": ""}
    diff = diff_texts(a, b[other])
    assert_faithful(diff, a, b[other])
    assert len(json.dumps(asdict(diff))) < 2.5 * DEFAULT_BUDGET


pieces = st.lists(st.sampled_from([*"ab 1.-\t\n中้\u200d😀\ud800", "word ", "long text " * 120]), max_size=40)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(pieces.map("".join), pieces.map("".join), st.sampled_from([500, 10**6]), st.integers(0, 9))
def test_segments_tile_both_texts(a, b, budget, change):
    assert_faithful(diff_texts(a, b, budget, change), a, b)

"""Lines, sentences and substrings against brute force, and what a record of cuts promises."""

import json
import random
import re
from collections import defaultdict

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dedupe_core.errors import DupelabError
from dedupe_core.execution.runner import Resources
from dedupe_core.kernels.hashing import digests, to_hex
from dedupe_core.kernels.ragged import Ragged
from dedupe_core.pipeline.excerpts import excerpts
from dedupe_core.pipeline.record import CUTS
from dedupe_core.pipeline.runs import apply, find
from dedupe_core.text import segments
from tests.support import oracle
from tests.support.corpora import configure, removals, run_on, words, write_jsonl
from tests.support.passages import cut_rows, kept_texts, less, patchwork

seeded = settings(max_examples=30, derandomize=True, deadline=None)
FIRST = {"rule": "first"}
LINE = {"method": "line"}


def spans_of(stage, text):
    """(start, end, what must repeat) for each span."""
    if stage["method"] == "line":
        return [(*m.span(), m[1]) for m in re.finditer(r"([^\r\n]*\S[^\r\n]*)(\r?\n)?", text)]
    if stage["method"] == "paragraph":
        line = r"[^\r\n]*\S[^\r\n]*"
        pattern = rf"({line}(?:\r?\n{line})*)(?:\s*\Z|\s*\n)"
        return [(*m.span(), m[1]) for m in re.finditer(pattern, text)]
    if stage["method"] == "sentences":
        pattern, width = r"(?=\S)[^\n]*?(?:[.!?](?=\s)|\S(?=[ \r]*(?:\n|\Z)))", stage["sentences"]
    else:
        pattern, width = r"\w+|[^\w\s]+", stage["tokens"]
    units = [m.span() for m in re.finditer(pattern, text)]
    return [(a, b, text[a:b]) for (a, _), (_, b) in zip(units, units[width - 1 :], strict=False)]


def brute_force(stage, texts, order):
    """The positions cut from each text: a span goes if an earlier copy is whole."""
    gone, copies = [set() for _ in texts], defaultdict(list)
    for document in order:
        for start, end, content in spans_of(stage, texts[document]):
            own = set(range(start, end))
            if any(not span & (gone[d] | (own if d == document else set())) for d, span in copies[content]):
                gone[document] |= own
            copies[content].append((document, own))
    return gone


STAGES = st.one_of(
    st.sampled_from([LINE, {"method": "paragraph"}]),
    st.builds(lambda n: {"method": "sentences", "sentences": n}, st.integers(1, 3)),
    st.builds(lambda n: {"method": "substring", "tokens": n}, st.sampled_from([1, 2, 5, 12])),
)


@settings(seeded, max_examples=80)
@given(seed=st.integers(0, 10**6), stage=STAGES, rule=st.sampled_from(["first", "longest"]))
def test_cuts_equal_brute_force(tmp_path_factory, seed, stage, rule):
    texts = patchwork(seed)
    record = run_on(tmp_path_factory.mktemp("cut"), texts, configure(stage, keep={"rule": rule}))
    gone = brute_force(stage, texts, oracle.longest_first(texts) if rule == "longest" else range(len(texts)))
    recorded = [[] for _ in texts]
    for cut in cut_rows(record):
        recorded[cut["row"]] += range(cut["start"], cut["end"])
        passage = texts[cut["row"]][cut["start"] : cut["end"]].rstrip()
        copy = range(cut["matched_start"], cut["matched_start"] + len(passage))
        assert texts[cut["matched_row"]][copy.start : copy.stop] == passage
        assert not gone[cut["matched_row"]] & set(copy)
    assert recorded == [sorted(positions) for positions in gone]

    left = {str(i): less(text, gone[i]) for i, text in enumerate(texts)}
    kept = {i: text for i, text in left.items() if text.strip() or not texts[int(i)].strip()}
    assert kept_texts(record) == kept
    assert set(removals(record)) == set(left) - set(kept)
    assert set(removals(record).values()) <= set(kept)
    counts = record.counts
    assert counts["kept"] == len(kept)
    assert counts["input_characters"] - counts["removed_characters"] - counts["cut_characters"] == sum(
        len(text) for text in kept.values() if text.strip()
    )


@seeded
@given(
    seed=st.integers(0, 10**6), stages=st.lists(STAGES | st.just({"method": "exact"}), min_size=2, max_size=4)
)
def test_stages_in_one_run_equal_runs_in_turn(tmp_path_factory, seed, stages):
    texts = patchwork(seed)
    record = run_on(tmp_path_factory.mktemp("all"), texts, configure(*stages))
    left = {str(i): text for i, text in enumerate(texts)}
    for stage in stages:
        rows = [{"id": i, "text": text} for i, text in left.items()]
        left = kept_texts(run_on(tmp_path_factory.mktemp("one"), rows, configure(stage)))
    assert kept_texts(record) == left
    gone = defaultdict(list)
    for cut in cut_rows(record):
        gone[cut["id"]] += range(cut["start"], cut["end"])
        assert cut["kept_id"] in left
        if cut["method"] in ("sentences", "substring"):
            passage = texts[cut["row"]][cut["start"] : cut["end"]]
            assert texts[cut["matched_row"]].startswith(passage, cut["matched_start"])
    assert all(len(positions) == len(set(positions)) for positions in gone.values())
    assert left == {i: less(texts[int(i)], set(gone[i])) for i in left}


def test_files_threads_and_task_sizes_change_nothing(tmp_path):
    rows = [{"id": str(i), "text": text} for i, text in enumerate(patchwork(3, 900))]
    config = configure(LINE, {"method": "substring", "tokens": 6})
    whole = run_on(tmp_path, rows, config, resources=Resources(threads=1))
    files = [str(write_jsonl(tmp_path / f"in/{n}.jsonl", rows[n * 300 : n * 300 + 300])) for n in range(3)]
    small = Resources(threads=2, memory_limit=1 << 20)
    find(files, config, tmp_path / "parts", resources=small)
    parts = apply(tmp_path / "parts", resources=small)
    columns = ["id", "stage", "start", "end", "matched_id", "matched_start", "kept_id"]
    assert whole.table(CUTS, columns).to_pylist() == parts.table(CUTS, columns).to_pylist()
    assert removals(whole) == removals(parts)
    assert kept_texts(whole) == kept_texts(parts)


def test_a_passage_in_three_cyrillic_texts_stays_once(tmp_path):
    rng = random.Random(1)
    passage = " ".join("".join(rng.choices("жщюяёйцфы", k=5)) for _ in range(70)) + "."
    texts = [f"Утром дождь\n{passage} Конец", f"Ёж — {passage}\nЯсно", f"«Привет» {passage}"]
    record = run_on(tmp_path, texts, configure({"method": "substring"}))
    assert kept_texts(record) == {"0": texts[0], "1": "Ёж — \nЯсно", "2": "«Привет» "}
    shown = excerpts(record, [1, 0], context=4)
    assert [(e.id, e.before, e.cut, e.after, e.matched_id) for e in shown] == [
        ("2", "ет» ", passage, "", "0"),
        ("1", "ж — ", passage, "\nЯсн", "0"),
    ]
    write_jsonl(tmp_path / "corpus.jsonl", [text.replace("Ёж", "Уж") for text in texts])
    with pytest.raises(DupelabError, match=r"corpus\.jsonl has changed"):
        excerpts(record, [0])


def test_a_passage_stays_whole_when_its_first_copy_is_cut(tmp_path):
    a, b = (words(random.Random(seed), 60) for seed in (1, 2))
    passage = " ".join(a[-30:] + b[:30])
    texts = [" ".join(a), " ".join(b), " ".join(a + b), passage, passage]
    record = run_on(tmp_path, texts, configure({"method": "substring"}, keep=FIRST))
    assert kept_texts(record) == {"0": texts[0], "1": texts[1], "3": passage}
    assert removals(record)["4"] == "3"


def test_one_word_repeated_keeps_one_window(tmp_path):
    record = run_on(tmp_path, ["la " * 3000], configure({"method": "substring"}))
    assert kept_texts(record)["0"].split() == ["la"] * 50
    assert record.counts["cuts"] <= 3000 / 49


def test_sentences_end_in_other_scripts_too(tmp_path):
    texts = [
        '今天下雨。「我们走吧！」好。 He said "Stop." It cost 3.5 euros',
        '「我们走吧！」再见 He said "Stop." It cost 3.6',
    ]
    record = run_on(tmp_path, texts, configure({"method": "sentences", "sentences": 1}))
    assert kept_texts(record)["1"] == '再见 He said "Stop." It cost 3.6'


def test_scope_and_cluster_size_limit_cuts(tmp_path):
    pages = [("a", "menu\none"), ("a", "menu\ntwo\none"), ("b", "menu\nthree"), ("a", "menu\nfour")]
    rows = [{"id": str(i), "site": site, "text": text} for i, (site, text) in enumerate(pages)]
    record = run_on(tmp_path, rows, configure(LINE | {"scope": "site", "min_cluster_size": 3}, keep=FIRST))
    assert list(kept_texts(record).values()) == ["menu\none", "two\none", "menu\nthree", "four"]


def test_reviewers_verdicts_spare_texts(tmp_path):
    texts = ["one\ntwo\nthree", "two\none", "three\nfour", "one\nfive"]
    named = [to_hex(digest) for digest in digests(pa.array(texts, pa.large_string())).tolist()]
    record = run_on(tmp_path, texts, configure(LINE, keep={"apart": [named[:2]], "protect": [named[2]]}))
    assert list(kept_texts(record).values()) == [*texts[:3], "five"]
    assert record.summary.stages[0].spared == 2


def test_other_rows_and_columns_are_untouched(tmp_path):
    texts = ["a\nb", None, "", "b\nc", "a"]
    pq.write_table(pa.table({"text": texts, "n": [2**62 + i for i in range(5)]}), tmp_path / "in.parquet")
    record = find([str(tmp_path / "in.parquet")], configure(LINE), tmp_path / "out", and_apply=True)
    kept = pq.read_table(tmp_path / "out/kept/in.parquet").to_pydict()
    assert kept == {"text": ["a\nb", None, "", "c"], "n": [2**62 + i for i in range(4)]}
    assert [record.counts[key] for key in ("kept", "removed", "empty", "cut")] == [4, 1, 2, 1]


def test_records_set_aside_are_counted_beside_cuts(tmp_path):
    corpus = tmp_path / "in.jsonl"
    corpus.write_text('{"text": "a\\nb"}\nnot json\n{"text": "b\\nc"}\n{"text": "c"}\n')
    record = find([str(corpus)], configure(LINE, input={"skip_bad": True}), tmp_path / "out", and_apply=True)
    assert [record.counts[key] for key in ("input", "kept", "removed", "set_aside")] == [4, 2, 1, 1]
    lines = (tmp_path / "out/kept/in.jsonl").read_text().splitlines()
    assert [json.loads(line)["text"] for line in lines] == ["a\nb", "c"]


@pytest.mark.parametrize("texts", [[""], [None, " "], ["one line"]])
@pytest.mark.parametrize("method", ["line", "paragraph", "sentences", "substring"])
def test_nothing_to_cut(tmp_path, method, texts):
    record = run_on(tmp_path, texts, configure({"method": method}))
    assert list(kept_texts(record).values()) == texts
    assert excerpts(record, range(record.counts["cuts"])) == []


@pytest.mark.parametrize(("column", "value"), [("end", 99), ("start", -1), ("row", 5)])
def test_damaged_cuts_are_refused(tmp_path, column, value):
    corpus = write_jsonl(tmp_path / "in.jsonl", ["a\nb\nc", "a\nd"])
    record = find([str(corpus)], configure(LINE), tmp_path / "out")
    record.write_table(CUTS, pa.table(record.table(CUTS).to_pydict() | {column: [value]}))
    with pytest.raises(DupelabError, match=r"cuts\.parquet"):
        apply(tmp_path / "out")
    assert not (tmp_path / "out/kept").exists()


@settings(seeded, max_examples=200)
@given(
    st.lists(st.binary(max_size=30) | st.text("a .\n\r。½ж\u0301ﷺ", max_size=30).map(str.encode), min_size=1)
)
def test_units_cover_all_but_spaces_in_any_bytes(raw):
    texts = Ragged.of_texts(pa.array(raw, pa.large_binary()))
    for found in (
        segments.lines(texts, False),
        segments.lines(texts, True),
        segments.sentences(texts),
        segments.words_and_marks(texts),
    ):
        for row, text in enumerate(raw):
            edges = (found.row(row)[:, :2].ravel() - texts.offsets[row]).tolist()
            assert [0, *edges, len(text)] == sorted([0, *edges, len(text)])
            gaps = zip([0, *edges[1::2]], [*edges[::2], len(text)], strict=True)
            assert all(byte <= ord(" ") for start, end in gaps for byte in text[start:end])


def test_texts_that_are_not_one_field_cannot_be_cut(tmp_path):
    with pytest.raises(DupelabError, match="precomputed `vectors`"):
        run_on(tmp_path, [{"text": "x", "v": [1.0]}], configure(LINE, input={"vectors": "v"}))
    with pytest.raises(DupelabError, match="cannot be cut from joined fields"):
        run_on(tmp_path, [{"a": "x", "b": "y"}], configure(LINE, input={"text": ["a", "b"]}))

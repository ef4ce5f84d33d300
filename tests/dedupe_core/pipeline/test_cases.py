"""Faults that users of other tools have met, each with its right result."""

import datetime
import decimal
import os
import random
import tracemalloc

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dedupe_core.config import Config
from dedupe_core.errors import DupelabError
from dedupe_core.execution.runner import Resources
from dedupe_core.matching.buckets import scoped_keys
from dedupe_core.methods.corpus_view import CorpusView
from dedupe_core.methods.minhash import MinHash, collision_probability
from dedupe_core.methods.simhash import SimHash
from dedupe_core.methods.verifier import Verifier
from dedupe_core.pipeline.runs import apply, find
from dedupe_core.text.documents import Documents
from tests.support.corpora import configure, families, removals, run_on, words, write_jsonl
from tests.support.formats import load, put
from tests.support.oracle import jaccard, shingles

ARABIC = [
    "خرج الصياد إلى البحر قبل طلوع الشمس وعاد في المساء بسلة مليئة بالسمك الطازج",
    "تفتح المكتبة أبوابها للطلاب كل صباح وتغلق بعد غروب الشمس بساعة واحدة",
    "زرع الفلاح أشجار الزيتون على سفح الجبل وانتظر المطر طوال فصل الشتاء",
]
DEGENERATE = {
    "no rows": ([], 0),
    "one row": (["alone"], 0),
    "no duplicates": (["one thing", "another matter", "a third"], 0),
    "all identical": (["the same"] * 5, 4),
}


def prose(seed, count):
    return " ".join(words(random.Random(seed), count))


def are_candidates(stage, first, second):
    keys = scoped_keys(stage, stage.banding(CorpusView(2)), Documents.of([first, second])).keys
    return bool((keys[0] == keys[1]).any())


def test_texts_shorter_than_the_shingle_match_only_their_copies(tmp_path):
    texts = ["good morning", "thanks", "see you soon", "good morning"]
    assert removals(run_on(tmp_path, texts)) == {"3": "0"}
    assert removals(run_on(tmp_path, texts, configure({"method": "minhash"}))) == {"3": "0"}


def test_empty_blank_and_null_texts_are_kept_and_counted(tmp_path):
    rows = [
        {"id": str(n), "text": text} for n, text in enumerate(["", "", " \n", " \n", None, None, "a", "a"])
    ]
    record = run_on(tmp_path, rows)
    assert [record.counts[name] for name in ("input", "kept", "removed", "empty")] == [8, 7, 1, 6]
    assert load(tmp_path / "out" / "kept" / "corpus.jsonl") == rows[:7]


def test_unrelated_arabic_paragraphs_stay(tmp_path):
    for config in (Config(), configure({"method": "minhash"}), configure({"method": "simhash"})):
        assert removals(run_on(tmp_path, [*ARABIC, ARABIC[1]], config)) == {"3": "1"}


def test_one_changed_character_in_unspaced_chinese_is_a_duplicate(tmp_path):
    rng = random.Random(1)
    first, other = ("".join(chr(rng.randrange(0x4E00, 0x5A00)) for _ in range(200)) for _ in range(2))
    texts = [first, first[:100] + "龙" + first[101:], other]
    assert removals(run_on(tmp_path, texts, configure({"method": "minhash"}))) == {"1": "0"}
    assert not removals(run_on(tmp_path, texts))
    assert removals(run_on(tmp_path, [first, f"{first}。{other[:10]}"])) == {"0": "1"}


def test_tables_of_one_shape_with_other_numbers_stay(tmp_path):
    rng = random.Random(1)

    def table():
        rows = (f"| {year} | {rng.randrange(9000)} | {rng.random():.2f} |" for year in range(2001, 2021))
        return "\n".join(["| Year | Tonnes | Share |", *rows])

    assert not removals(run_on(tmp_path, [table(), table()]))


def test_notices_that_differ_in_an_amount_stay_under_same_numbers(tmp_path):
    notices = [f"{prose(1, 150)} the fee is {amount} euros {prose(2, 150)}" for amount in ("1,250", "1,520")]
    assert removals(run_on(tmp_path, notices, configure({"method": "minhash"})))
    assert not removals(run_on(tmp_path, notices))
    assert not removals(run_on(tmp_path, notices, configure({"method": "minhash", "same_numbers": True})))


def test_a_longer_correction_replaces_its_story(tmp_path):
    story = prose(1, 200)
    assert removals(run_on(tmp_path, [story, f"{story} Corrected: the vote was on Tuesday."])) == {"0": "1"}


def test_sliding_windows_do_not_chain(tmp_path):
    long = words(random.Random(1), 400)
    windows = [" ".join(long[start : start + 150]) for start in range(0, 200, 10)]
    rows = run_on(tmp_path, windows, configure({"method": "minhash"})).table().to_pylist()
    assert 5 <= len(rows) <= 14
    for row in rows:
        similarity = jaccard(*(shingles(windows[int(row[side])], 5) for side in ("id", "kept_id")))
        assert row["score"] == pytest.approx(similarity) and similarity >= 0.8


@pytest.mark.parametrize("clusters", ["direct", "connected"])
def test_a_false_collision_does_not_join_two_true_pairs(tmp_path, clusters):
    first, second = (f"{prose(0, 50)} {prose(seed, 50)}" for seed in (1, 2))
    stage = {"method": "minhash", "bands": 64, "rows": 1}
    assert are_candidates(MinHash(**stage), first, second)
    texts = [f"{first} end", first, f"{second} end", second]
    record = run_on(tmp_path, texts, configure(stage, keep={"clusters": clusters}))
    assert removals(record) == {"1": "0", "3": "2"}
    assert len(set(record.table()["cluster"].to_pylist())) == 2


def test_a_candidate_below_the_threshold_stays(tmp_path):
    texts = [" ".join(f"w{n}" for n in range(start, start + 30)) for start in (0, 10)]
    stage = {"method": "minhash", "shingle_size": 1, "bands": 64, "rows": 1, "threshold": 0.6}
    assert jaccard(*(shingles(text, 1) for text in texts)) == 0.5
    assert are_candidates(MinHash(**stage), *texts)
    assert not removals(run_on(tmp_path, texts, configure(stage)))


def test_a_threshold_of_one_matches_equal_shingle_sets_only(tmp_path):
    text = prose(1, 2000)
    config = configure({"method": "minhash", "threshold": 1})
    assert removals(run_on(tmp_path, [f"{text.upper()}!", text, f"{text} more"], config)) == {"1": "0"}


def test_bands_and_rows_are_not_interchangeable():
    assert collision_probability(0.8, 60, 13) == pytest.approx(0.966, abs=5e-4)
    assert collision_probability(0.8, 13, 60) == pytest.approx(0.00002, rel=0.01)
    pairs = [[" ".join(f"w{n}x{k}" for k in range(s, s + 45)) for s in (0, 5)] for n in range(100)]
    caught = [
        sum(are_candidates(MinHash(shingle_size=1, bands=bands, rows=rows), *pair) for pair in pairs)
        for bands, rows in ((60, 13), (13, 60))
    ]
    assert caught[0] >= 90 and caught[1] == 0


def test_a_copy_of_a_removed_document_names_the_final_survivor(tmp_path):
    story = prose(1, 200)
    record = run_on(tmp_path, [story, story, f"{story} more"])
    rows = record.table(columns=["id", "matched_id", "kept_id"]).to_pylist()
    assert [tuple(row.values()) for row in rows] == [("0", "2", "2"), ("1", "0", "2")]
    assert record.counts["match_removed_later"] == 1


def ranked(tmp_path, qualities, rule="highest"):
    """Each later row is the first with more junk."""
    texts = [prose(1, 200) + " buy now" * n for n in range(len(qualities))]
    rows = [{"id": str(n), "text": texts[n], "quality": quality} for n, quality in enumerate(qualities)]
    return run_on(tmp_path, rows, configure(keep={"rule": rule, "field": "quality"}))


@pytest.mark.parametrize(
    ("qualities", "rule"),
    [
        ([0.9, 0.2], "highest"),
        (["10", " 9 "], "highest"),
        ([2**60 + 1, 2**60], "highest"),
        ([-1, None, float("nan"), ""], "highest"),
        ([5, None, 7], "lowest"),
        (["2024-01-02", "2024-02-01"], "lowest"),
    ],
)
def test_a_quality_field_keeps_the_clean_article(tmp_path, qualities, rule):
    record = ranked(tmp_path, qualities, rule)
    assert set(removals(record).values()) == {"0"} and record.counts["kept"] == 1
    assert record.summary.config["keep"].items() >= {"rule": rule, "field": "quality"}.items()


@pytest.mark.parametrize("qualities", [[10, 9, "n/a"], ["10,5", "9,5"], ["01/02/2024", "31/12/2023"]])
def test_a_field_that_would_rank_wrongly_as_text_is_refused(tmp_path, qualities):
    with pytest.raises(DupelabError, match="cannot rank `quality`"):
        ranked(tmp_path, qualities)


@pytest.mark.parametrize("distance", [0, 3])
def test_identical_fingerprints_are_a_pair_at_distance_zero(tmp_path, distance):
    text = prose(1, 50)
    record = run_on(tmp_path, [f"{text}.", text], configure({"method": "simhash", "distance": distance}))
    assert record.table(columns=["id", "score"]).to_pylist() == [{"id": "1", "score": 0}]


@pytest.mark.parametrize("weights", ["set", "count"])
def test_one_word_repeated_has_a_stable_fingerprint(weights):
    texts = ["echo " * count for count in (1, 127, 128, 255, 256, 300, 70_000)] + ["other " * 300]
    prints = SimHash(shingle_size=1, weights=weights).measure.fingerprints(Documents.of(texts))[:, 0].tolist()
    assert len(set(prints[:-1])) == 1 and prints[0] not in (0, 2**64 - 1, prints[-1])


def test_files_and_threads_do_not_change_the_survivors(tmp_path):
    rows = [{"id": str(n), "text": text} for n, text in enumerate(families(1, 150))]
    for shard in range(3):
        write_jsonl(tmp_path / "shards" / f"{shard}.jsonl", rows[50 * shard : 50 * shard + 50])
    whole = run_on(tmp_path, rows, resources=Resources(threads=1))
    sharded = find([str(tmp_path / "shards")], Config(), tmp_path / "three", resources=Resources(threads=2))
    assert removals(whole) == removals(sharded) != {}


def test_input_that_changed_after_find_is_refused_by_name(tmp_path):
    write_jsonl(tmp_path / "corpus" / "a.jsonl", ["same", "same"])
    path = write_jsonl(tmp_path / "corpus" / "b.jsonl", ["one", "two"])
    find([str(path.parent)], Config(), tmp_path / "out")
    times = (path.stat().st_atime_ns, path.stat().st_mtime_ns)
    os.utime(write_jsonl(path, ["two", "one"]), ns=times)  # of the same size and date
    with pytest.raises(DupelabError, match=r"b\.jsonl has changed"):
        apply(tmp_path / "out")
    path.unlink()
    with pytest.raises(DupelabError, match=r"b\.jsonl .* no longer there"):
        apply(tmp_path / "out")
    assert not (tmp_path / "out" / "kept").exists()


def test_kept_rows_keep_every_value_and_type(tmp_path):
    line = rb'{"id":18446744073709551615, "text":"a","url":"http:\/\/a.example\/\u00e9","m":[1.10,null]}'
    put(tmp_path / "corpus" / "a.jsonl", line + b'\n{"id": 1, "text": "a"}\n')
    columns = {
        "id": pa.array([2**63 - 1, None, 3]),
        "text": pa.array(["b", "c", "b"]).dictionary_encode(),
        "count": pa.array([None, 2**64 - 1, 0], pa.uint64()),
        "price": [decimal.Decimal("1.10"), None, decimal.Decimal("2.00")],
        "seen": pa.array([datetime.datetime(2020, 1, 2)] * 3, pa.timestamp("ns", "UTC")),
        "meta": [{"url": "http://a.example/?q=é", "tags": [1, None]}, None, {"url": None, "tags": []}],
    }
    pq.write_table(pa.table(columns, metadata={"origin": "test"}), tmp_path / "corpus" / "b.parquet")
    record = find([str(tmp_path / "corpus")], Config(), tmp_path / "out", and_apply=True)
    assert removals(record) == {"1": str(2**64 - 1), "3": str(2**63 - 1)}
    assert (tmp_path / "out" / "kept" / "a.jsonl").read_bytes() == line + b"\n"
    before, after = (pq.read_table(tmp_path / folder / "b.parquet") for folder in ("corpus", "out/kept"))
    assert after.to_pylist() == before.to_pylist()[:2]
    assert after.schema.equals(before.schema, check_metadata=True)


@pytest.mark.parametrize("case", DEGENERATE)
def test_a_degenerate_corpus_gives_valid_output(tmp_path, case):
    texts, removed = DEGENERATE[case]
    table = run_on(tmp_path, texts).table()
    assert len(table) == removed and {"id", "matched_id", "kept_id", "score"} <= set(table.column_names)
    assert [row["text"] for row in load(tmp_path / "out" / "kept" / "corpus.jsonl")] == list(
        dict.fromkeys(texts)
    )


@pytest.mark.parametrize("method", ["minhash", "simhash"])
def test_a_document_of_200_000_words_takes_bounded_memory(tmp_path, method):
    text = prose(1, 200_000)
    config = configure({"method": method})
    run_on(tmp_path, families(1), config)  # compiling takes memory too
    tracemalloc.start()
    try:
        record = run_on(tmp_path, [text, f"{text} more"], config)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert removals(record) == {"0": "1"}
    assert peak < 80 << 20  # a number for each shingle and permutation would take 90 MB a text


def on_a_template(count):
    """Any two have a Jaccard similarity of 0.78, just under the default threshold."""
    return [f"{prose(1, 25)} a{number} b{number} c{number}" for number in range(count)]


@pytest.mark.parametrize("clusters", ["direct", "connected"])
@pytest.mark.parametrize("crowd", ["identical", "template"])
def test_a_crowd_takes_linear_work(tmp_path, monkeypatch, crowd, clusters):
    judged, matches = [], Verifier.matches
    monkeypatch.setattr(Verifier, "matches", lambda self, a, b: judged.append(len(a)) or matches(self, a, b))
    stages = [{"method": "minhash"}] if (crowd, clusters) == ("identical", "connected") else []
    work = {}
    for count in (25_000, 100_000):
        judged.clear()
        texts = [prose(1, 28)] * count if crowd == "identical" else on_a_template(count)
        counts = run_on(tmp_path, texts, configure(*stages, keep={"clusters": clusters})).counts
        work[count] = sum(judged)
        assert counts["kept"] == (1 if crowd == "identical" else count)
        assert (counts["capped"] > count / 2) == (crowd == "template")
    assert 0 < work[100_000] < 4.5 * work[25_000]
    assert max(judged) < 1_000_000

"""Exported scripts, run where dupelab cannot be imported. `benchmarks/exports.py` runs the other tools'."""

import gzip
import json
import os
import runpy
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xxhash import xxh64_hexdigest

from benchmarks.exports import TRAPS
from dedupe_core.kernels.ragged import Ragged
from dedupe_core.text import tokens as engine
from dedupe_core.text.normalise import Normalisation
from dupelab.exports import export
from dupelab.exports.script.tokens import numbers_in, tokenise
from tests.support.corpora import configure, families, run_on, write_jsonl

# So many short bands miss no pair near a threshold, whatever the hash functions.
SURE = {"method": "minhash", "shingle_size": 2, "bands": 64, "rows": 2, "threshold": 0.6}
EXACT = {"method": "exact"}
AWKWARD = "aAbß İé e\u0301\u0323 _-.,07٣²½\n\u200b\u200d\ufe0f日本語です。カタ ภาษาไทยน้ำ हिन्दी 한글 🙂ﬁ\ue000"
SUMS = st.text("ab12   \n--..,:!=+$()[]–−€²≠…＋", min_size=70)


def run_script(folder, config, *inputs, name="export.py"):
    (folder / name).write_text(export(config, "datasketch").script, encoding="ascii")
    (folder / "without").mkdir(exist_ok=True)
    for package in ("dupelab", "dedupe_core", "labels"):
        (folder / "without" / f"{package}.py").write_text("raise ImportError")
    command = [sys.executable, name, *inputs, "--out", "exported"]
    variables = os.environ | {"PYTHONPATH": str(folder / "without")}
    return subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)


def pattern(rows):
    """Each token as the number of its first occurrence, so that hashes and strings can be compared."""
    numbers = {}
    return [[numbers.setdefault(token, len(numbers)) for token in row] for row in rows]


def rows_of(ragged):
    return [ragged.values[a:b].tolist() for a, b in zip(ragged.offsets, ragged.offsets[1:], strict=False)]


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(st.lists(st.text(AWKWARD) | st.text() | SUMS, min_size=1), *[st.booleans()] * 4)
def test_the_scripts_tokens_are_the_engines(texts, characters, fold_case, strip_accents, symbols):
    packed = Ragged.of_texts(pa.array(texts, pa.large_string()))
    normalisation = Normalisation(fold_case=fold_case, strip_accents=strip_accents, symbols=symbols)
    twins = [tokenise(text, characters, fold_case, strip_accents, symbols) for text in texts]
    assert pattern(twins) == pattern(rows_of(engine.tokenise(packed, normalisation, characters)))
    numbers = [numbers_in(text, symbols) for text in texts]
    assert pattern(numbers) == pattern(rows_of(engine.numbers(packed, symbols)))


@pytest.mark.parametrize(
    ("stage", "keep"),
    [
        ({}, {}),
        ({"same_numbers": True, "above": True}, {"rule": "last"}),
        ({"shingle": "char", "shingle_size": 9}, {"rule": "first", "clusters": "connected"}),
        ({"scope": "source", "fold_case": False}, {"rule": "highest", "field": "quality"}),
    ],
)
def test_the_datasketch_script_keeps_what_dupelab_keeps(tmp_path, stage, keep):
    texts = [f"{text} {number % 3}" if number % 2 else text for number, text in enumerate(families(3))]
    texts += [text for text, _ in TRAPS.values()] + texts[:9]
    rows = [
        {"text": text, "source": "ab"[i % 2], "quality": i * 7 % 13 or None} for i, text in enumerate(texts)
    ]
    config = configure(EXACT | {"scope": stage.get("scope")}, SURE | stage, keep=keep)
    record = run_on(tmp_path, rows, config)
    assert run_script(tmp_path, config, "corpus.jsonl").returncode == 0
    assert record.summary.stages[1].removed > 15
    kept = "kept/corpus.jsonl"
    assert (tmp_path / "exported" / kept).read_bytes() == (tmp_path / "out" / kept).read_bytes()


def test_reviewers_verdicts_carry_over(tmp_path):
    texts = families(5)
    plain = run_on(tmp_path, texts, configure(EXACT, SURE)).table().to_pylist()
    digests = [
        [xxh64_hexdigest(texts[row[side]].encode()) for side in ("row", "kept_row")]
        for row in plain
        if texts[row["row"]] != texts[row["kept_row"]]
    ]
    config = configure(EXACT, SURE, keep={"apart": digests[:6], "protect": digests[-1][:1]})
    expected = run_on(tmp_path, texts, config).table().to_pylist()
    run_script(tmp_path, config, "corpus.jsonl")
    found = map(json.loads, (tmp_path / "exported/removed.jsonl").read_text().splitlines())
    assert [(row["row"], row["kept_row"]) for row in found] == [(r["row"], r["kept_row"]) for r in expected]
    assert len(expected) <= len(plain) - 7


def test_an_exempt_text_keeps_every_copy(tmp_path):
    texts = ["Thanks for the answer", "Another text"] * 3
    config = configure(EXACT, SURE, keep={"exempt": [xxh64_hexdigest(texts[0].encode())]})
    write_jsonl(tmp_path / "corpus.jsonl", texts)
    run_script(tmp_path, config, "corpus.jsonl")
    found = map(json.loads, (tmp_path / "exported/removed.jsonl").read_text().splitlines())
    assert [row["row"] for row in found] == [3, 5]


@pytest.mark.parametrize(
    "times", [("2024-01-01T09:00:00+09:00", "2024-01-01T01:00:00Z"), ("9:59:00", "10:00:00")]
)
def test_times_rank_as_times(tmp_path, times):
    write_jsonl(tmp_path / "corpus.jsonl", [{"text": "The same text", "at": time} for time in times])
    run_script(tmp_path, configure(EXACT, SURE, keep={"rule": "highest", "field": "at"}), "corpus.jsonl")
    assert json.loads((tmp_path / "exported/kept/corpus.jsonl").read_text())["at"] == times[1]


@pytest.mark.parametrize("by_field", [False, True])
def test_the_script_refuses_to_endanger_a_test_split(tmp_path, by_field):
    for number, split in enumerate(("train", "test")):
        row = {"text": "The same text"} | ({"split": split} if by_field else {})
        write_jsonl(tmp_path / "data" / f"{number if by_field else split}.jsonl", [row])
    assert "training files alone" in run_script(tmp_path, configure(EXACT, SURE), "data").stderr
    allowed = configure(EXACT, SURE, keep={"evaluation_stays": False})
    assert "Removed 1 " in run_script(tmp_path, allowed, "data").stdout


def test_files_keep_their_format_and_odd_names_stay_text(tmp_path):
    field = 'a\'"""\\\n\r{0}%s $(touch hit) é\u2028'
    corpus = tmp_path / "in [1]"
    write_jsonl(corpus / "empty.jsonl", [])
    pq.write_table(pa.table({field: ["one two", None, "three"], "n": [1, 2, 3]}), corpus / "a.parquet")
    lines = [json.dumps({field: text}).encode() + b"\r\n" for text in ("One, two!", "Three", "four")]
    (corpus / "b.jsonl.gz").write_bytes(gzip.compress(b"".join(lines)))
    config = configure({"method": "minhash"}, input={"text": field})
    result = run_script(tmp_path, config, corpus, corpus / "a.parquet", name="datasketch.py")
    assert result.returncode == 0, result.stderr
    kept = tmp_path / "exported/kept"
    assert pq.read_table(kept / "a.parquet")["n"].to_pylist() == [2, 3]
    assert gzip.decompress((kept / "b.jsonl.gz").read_bytes()) == lines[0] + lines[2]
    assert "is not empty" in run_script(tmp_path, config, corpus).stderr


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.jsonl", b'{"text": "a"}\n{"text": \n', "is not a JSON object"),
        ("a.jsonl", b'{"body": "a"}\n', "there is no field 'text'"),
        ("a.jsonl", b'{"text": ["a"]}\n', "strings only"),
        ("a.jsonl.gz", gzip.compress(b'{"text": "a"}\n' * 99)[:-12], "runcated"),
        ("a.csv", b"text\na\n", "reads only files that end in"),
    ],
    ids=["broken", "no field", "list", "truncated", "csv"],
)
def test_bad_input_stops_the_script_before_it_writes(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    result = run_script(tmp_path, configure(SURE), name)
    assert result.returncode == 1
    assert result.stderr.startswith("Error: ") and name in result.stderr and cause in result.stderr
    assert not list(tmp_path.glob("exported/*"))


def test_the_nemo_script_around_a_stand_in_that_matches_equal_texts(tmp_path, monkeypatch):
    class Finding(SimpleNamespace):
        def __init__(self, *folders, **options):
            super().__init__(**options)

        def run(self):
            return SimpleNamespace(get_metadata={"num_duplicates": 1}.get)

    class Removing(SimpleNamespace):
        def run(self):
            Path(self.output_path).mkdir()
            kept = pq.read_table(self.input_path).to_pandas().drop_duplicates("text")
            kept[self.output_fields].to_parquet(f"{self.output_path}/part.parquet")

    stand_in = SimpleNamespace(
        RayClient=nullcontext, FuzzyDeduplicationWorkflow=Finding, TextDuplicatesRemovalWorkflow=Removing
    )
    for module in ("core.client", "stages.deduplication.fuzzy", "stages.text.deduplication"):
        monkeypatch.setitem(sys.modules, f"nemo_curator.{module}", stand_in)
    texts = ["Yes", "yes!", "", "", "🙂", "🙂", "🙁", "No", "no."]
    keep = {"clusters": "connected", "apart": [[xxh64_hexdigest(text.encode()) for text in texts[-2:]]]}
    config = configure(
        {"method": "minhash", "shingle": "char", "shingle_size": 24, "verify": False}, keep=keep
    )
    (tmp_path / "export.py").write_text(export(config, "nemo-curator").script)
    write_jsonl(tmp_path / "corpus.jsonl", texts)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["export.py", "corpus.jsonl", "--out", "out"])
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr("concurrent.futures.ProcessPoolExecutor", ThreadPoolExecutor)
    runpy.run_path("export.py", run_name="__main__")
    kept = [
        json.loads(line)["text"] for line in (tmp_path / "out/kept/corpus.jsonl").read_bytes().splitlines()
    ]
    assert kept == ["Yes", "", "", "🙂", "🙁", "No", "no."]

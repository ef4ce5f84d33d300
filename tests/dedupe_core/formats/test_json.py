import json
import os
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dedupe_core.errors import DupelabError
from dedupe_core.formats.json import parsing as json_parsing
from dedupe_core.formats.json import spans
from dedupe_core.pipeline.runs import find
from tests.support.corpora import configure
from tests.support.formats import put, read, save, unpacked, write

GOOD = b'{"text": "good"}\n'
BROKEN = {
    b'{"text": "cut off': "not valid JSON",
    b'{"text": "a"} {"text": "b"}': "more follows",
    b'{"text": "a"}\r{"text": "b"}': "carriage return",
    b'{"text": "a",}': "not valid JSON",
    b'{"text": "raw\ttab"}': "control character",
    b'{"text": "a", "other": "\xff"}': "--encoding",
    b'{"text": {"a": 1}}': "holds an object",
    b"null": "must be a JSON object",
    b"[1]": "must be a JSON object",
    b"{": "one line",
    b'{"text": "a", "x": ' + b"[" * 200 + b"]" * 200 + b"}": "limit of 200",
    b'{"text": "a", "x": ' + b'{"x":' * 500_000 + b"1" + b"}" * 500_001: "limit of 200",
}


@pytest.mark.parametrize(("line", "cause"), BROKEN.items(), ids=range(len(BROKEN)))
@pytest.mark.parametrize("size", [50, 1 << 25])
def test_a_broken_line_is_named_or_set_aside(tmp_path, line, cause, size):
    path = put(tmp_path / "a.jsonl", GOOD * 10 + b"\n \r\n" + line + b"\n" + GOOD)
    with pytest.raises(DupelabError, match=f"a.jsonl, line 13: .*{cause}"):
        read(path, size=size)
    columns = read(path, size=size, skip_bad=True)
    assert columns["text"] == ["good"] * 10 + [None, "good"]
    assert write(path, [bool(problem) for problem in columns["problem"]]).read_bytes() == line + b"\n"


def test_two_records_on_a_line_cannot_make_up_for_one_on_two(tmp_path):
    path = put(
        tmp_path / "a.jsonl",
        '{"text": "a"}{"text": "b"}\n{"text": "c", "m": {}\n}\n{"text":\n"d"}{"text": "e"}',
    )
    assert all(read(path, skip_bad=True)["problem"])


def test_a_run_sets_broken_records_aside(tmp_path):
    path = put(tmp_path / "a.jsonl.gz", GOOD + b"oops\n" + GOOD)
    counts = find([str(path)], configure(input={"skip_bad": True}), tmp_path / "out", and_apply=True).counts
    assert (counts["kept"], counts["removed"], counts["set_aside"]) == (1, 1, 1)
    assert unpacked(tmp_path / "out/set_aside/a.jsonl.gz") == b"oops\n"


def test_untidy_lines_are_read_and_copied_as_they_are(tmp_path):
    lines = [
        b'{"id": 7, "text": "a", "n": NaN}\r\n',
        b'  {"id": "007", "text": "half \\ud83d", "n": 1.10}  \n',
        b'\xef\xbb\xbf{"id": 123456789012345678901234567890, "text": "x", "text": "again"}\n',
        b'{"id": 1.5, "text": NaN}\n',
        '{"id": null, "text": "one\u2028line\x85"}\n'.encode(),
        b'{"text": 42}',
    ]
    path = put(tmp_path / "a.jsonl", b"\xef\xbb\xbf\n" + b"\r\n".join(lines))
    columns = read(path)
    assert columns["id"] == ["7", "007", "123456789012345678901234567890", "1.5", None, None]
    assert columns["text"] == ["a", "half \ufffd", "again", None, "one\u2028line\x85", "42"]
    assert write(path, [1] * 6).read_bytes() == b"\xef\xbb\xbf" + b"".join(lines)


@pytest.mark.parametrize("escape", ["\\ud800", "\\udc00", "\\udc00\\ud800"])
def test_lone_surrogates_become_replacement_characters(tmp_path, escape):
    assert set(read(put(tmp_path / "a.jsonl", f'{{"text": "{escape}"}}'))["text"][0]) == {"\ufffd"}


def test_a_new_text_changes_no_other_byte(tmp_path):
    line = '{ "n" : 1.10, "m": {"text": "inner"}, "text" :"old","e":"\\u00e9" }\r\n'
    written = write(put(tmp_path / "a.jsonl", line), [1], {0: "né"})
    assert written.read_bytes().decode() == line.replace("old", "né")
    narrow = write(tmp_path / "a.jsonl", [1], {0: "日"}, encoding="cp1252")
    assert narrow.read_bytes().decode() == line.replace("old", "\\u65e5")


@pytest.mark.parametrize("suffix", ["jsonl", "jsonl.zst", "json"])
def test_records_longer_than_a_block(tmp_path, suffix):
    texts = ["a", "é" * 5_000_000, "b", '"\\' * 1_500_000, "c"]
    path = save(tmp_path / f"a.{suffix}", [{"text": text} for text in texts])
    assert read(path, size=1 << 20)["text"] == texts
    assert read(write(path, [0, 1, 0, 1, 1]))["text"] == [texts[1], *texts[3:]]


def test_a_field_may_first_appear_late(tmp_path):
    path = save(tmp_path / "a.jsonl", [{"text": "x" * 1000}] * 5000 + [{"text": "y", "meta": {"url": "u"}}])
    assert read(path, size=1 << 20, source="meta.url")["source"] == [None] * 5000 + ["u"]


def test_a_json_file_may_hold_lines_or_one_record(tmp_path):
    assert read(put(tmp_path / "lines.json", GOOD * 2))["text"] == ["good"] * 2
    path = put(tmp_path / "one.json", json.dumps({"text": "only"}, indent=2))
    assert read(path)["text"] == ["only"]
    assert not write(path, [0]).exists()
    assert write(path, [1]).read_bytes() == path.read_bytes()


def test_faults_in_an_array_name_their_line(tmp_path):
    path = put(tmp_path / "a.json", '\n[\n{"text": "a"},\n\n {"text": oops},\n{"text": "b"}]')
    with pytest.raises(DupelabError, match="line 5: not valid JSON"):
        read(path)
    assert read(path, skip_bad=True)["text"] == ["a", None, "b"]
    assert b'{"text": oops}' in write(path, [0, 1, 0]).read_bytes()
    with pytest.raises(DupelabError, match="line 2: more follows the array's end"):
        read(put(path, '[{"text": "a"}]\n[{"text": "b"}]'), skip_bad=True)


@pytest.mark.parametrize("identity", [lambda i: i, str, lambda i: 2**64 - 1 - i, lambda i: i / 2])
def test_ordinary_files_are_not_parsed_record_by_record(tmp_path, monkeypatch, identity):
    path = save(tmp_path / "a.jsonl", [{"id": identity(i), "text": "x", "m": {"v": [i]}} for i in range(500)])
    parsed, parse = [], json_parsing._parse
    monkeypatch.setattr(json_parsing, "_parse", lambda *given: parsed.append(1) or parse(*given))
    assert read(path, ("m.v",))["field:m.v"] == [[i] for i in range(500)]
    assert len(parsed) < 20


SCALARS = [st.text(), st.integers(-(2**65), 2**65), st.integers(0, 9), st.floats(), st.booleans()]
COLUMNS = st.sampled_from([*SCALARS, st.one_of(SCALARS), st.one_of(SCALARS[1:4])])


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.data())
def test_both_parsers_agree(tmp_path_factory, data):
    values = {name: st.none() | data.draw(COLUMNS) for name in ("text", "id", "source")}
    rows = data.draw(st.lists(st.fixed_dictionaries(values), min_size=1, max_size=12))
    path = save(tmp_path_factory.getbasetemp() / "agree.jsonl", rows)
    at_once = read(path, ("id",), skip_bad=True)
    singly = read(put(path, path.read_bytes() + b"oops\n"), ("id",), skip_bad=True)
    assert at_once == {name: column[:-1] for name, column in singly.items()}


def fuzz_kernels():
    rng = random.Random(0)
    for _ in range(5000):
        raw = bytes(rng.choices(b'{}[],"\\ \n\ra\xff\0', k=rng.randrange(rng.choice([5, 40, 4000]))))
        block = np.frombuffer(raw, np.uint8).copy()
        found, used, _ = spans.line_spans(block, True)
        *ended, last = raw.split(b"\n")
        lines = [line for line in [*(line + b"\n" for line in ended), last] if line.strip()]
        assert ([raw[a:b] for a, b in found], used) == (lines, len(raw))
        assert spans.line_spans(block, False)[1] == len(raw) - len(last)
        if len(raw) < 200:
            assert spans.all_objects(block, found) == all(
                line.strip()[:1] + line.strip()[-1:] == b"{}" for line in lines
            )
        spans.too_deep(block)
        assert [raw[a:b] for a, b in spans.element_spans(block.copy())[0]] == plain_elements(raw)
        flags = np.array([rng.random() < 0.5 for _ in lines], np.bool_)
        kept = b"".join(line for line, flag in zip(lines, flags, strict=True) if flag)
        assert spans.joined(block, found, flags).tobytes() == kept


def plain_elements(raw):
    elements, start, depth, quoted, escaped = [], 0, 0, False, False
    for at, byte in enumerate(raw.decode("latin-1")):
        if quoted:
            quoted, escaped = escaped or byte != '"', not escaped and byte == "\\"
        elif byte == '"':
            quoted = True
        elif byte in ",]" and not depth:
            elements.append(raw[start:at].rstrip())
            start = at + 1
            if byte == "]":
                break
        else:
            depth = max(depth + (byte in "{[") - (byte in "}]"), 0)
    return [element for element in elements if element]


def test_kernels_match_plain_python_within_bounds(tmp_path):
    checked = {**os.environ, "NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    script = "from tests.dedupe_core.formats.test_json import fuzz_kernels; fuzz_kernels()"
    subprocess.run([sys.executable, "-c", script], env=checked, cwd=Path(__file__).parents[3], check=True)

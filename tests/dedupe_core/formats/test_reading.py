"""Input whose name does not say what it holds, or which holds its records in an unusual way."""

import gzip
import json

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dedupe_core.errors import DupelabError
from dedupe_core.formats import check_input, list_files, preview
from dedupe_core.formats.base import Input
from dedupe_core.pipeline.runs import apply, find
from tests.support.corpora import configure
from tests.support.formats import SUFFIXES, load, put, read, save, unpacked, write

OWL, TIDE = "An owl nests in the old bell tower", "The tide turns shortly after noon"
TEXTS = [OWL, TIDE, OWL]
ROWS = [{"id": str(number), "text": text} for number, text in enumerate(TEXTS)]
JSONL = "".join(json.dumps(row) + "\n" for row in ROWS)


def notes(path, **keys):
    return " ".join(check_input(list_files([str(path)]), Input(**keys)))


def run(path, **keys):
    """The counts of a run that is found and then applied from its record."""
    counts = find([str(path)], configure(input=keys), path.parent / "out").counts
    apply(path.parent / "out")
    return counts["input"], counts["removed"]


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("name", ["part-00000", "data.txt"])
def test_records_are_known_by_their_content(tmp_path, suffix, name):
    named = save(tmp_path / f"a.{suffix}", ROWS)
    path = put(tmp_path / name, named.read_bytes())
    assert read(path)["text"] == TEXTS
    assert f"Read {name} as" in notes(path)
    named.write_bytes(write(path, [1, 1, 0]).read_bytes())
    assert load(named) == ROWS[:2]


def test_a_folder_of_shards_without_suffixes(tmp_path):
    for name, content in {"part-00000.gz": JSONL, "part-00001": JSONL, "part-00002": ""}.items():
        put(tmp_path / "in" / name, content)
    put(tmp_path / "in/_SUCCESS", "")
    put(tmp_path / "in/README.md", OWL)
    assert run(tmp_path / "in") == (6, 4)
    assert unpacked(tmp_path / "out/kept/part-00000.gz").decode() == "".join(JSONL.splitlines(True)[:2])
    assert (tmp_path / "out/kept/README.md").read_text() == OWL


def test_compression_is_known_by_its_content(tmp_path):
    path = put(tmp_path / "a.jsonl", gzip.compress(JSONL.encode()))
    assert read(path, size=8)["text"] == TEXTS
    assert gzip.decompress(write(path, [1, 1, 1]).read_bytes()).decode() == JSONL


@pytest.mark.parametrize("name", ["part-00000", "dump.gz", "data.txt"])
def test_records_without_the_text_field_are_not_one_document(tmp_path, name):
    path = put(tmp_path / name, JSONL.replace('"text"', '"body"'))
    with pytest.raises(DupelabError, match=r"no field `text`.*--text"):
        run(path)
    assert run(path, text="body") == (3, 1)


def test_text_and_code_files_stay_one_document_each(tmp_path):
    texts = {"a.txt": "Images, text, and more\nare here, too, now\n", "b.txt": '{"a": 1}\n{"a": 2}\n'}
    texts |= {"c.txt": "[1] A note", "d.txt": '{"broken', "e": "text\nmore text\n"}
    code = {"a.py": "pass", "b.c": "int b;", "c.xml": '<?xml version="1.0"?><c/>', "fixture": JSONL}
    for folder, files in {"texts": texts, "code": code}.items():
        for name, content in files.items():
            put(tmp_path / folder / name, content)
        assert read(tmp_path / folder)["text"] == list(files.values())
        assert not notes(tmp_path / folder)


def test_many_text_files_of_records_need_their_format_named(tmp_path, monkeypatch):
    monkeypatch.setattr("dedupe_core.formats.names.MAX_TEXT_FILES_SNIFFED", 1)
    put(tmp_path / "a.txt", JSONL)
    put(tmp_path / "b.txt", JSONL)
    with pytest.raises(DupelabError, match=r"it holds JSON records\. Pass --format json,"):
        notes(tmp_path)
    assert read(tmp_path, format="json")["text"] == TEXTS * 2


def test_an_array_that_is_named_as_lines(tmp_path):
    assert read(put(tmp_path / "a.jsonl", json.dumps(ROWS, indent=1)))["text"] == TEXTS


def test_the_format_can_be_named(tmp_path):
    put(tmp_path / "in/a.log", JSONL)
    put(tmp_path / "in/b.log", JSONL)
    put(tmp_path / "in/README", "About these logs")
    assert read(tmp_path / "in", format="JSONL")["text"] == TEXTS * 2
    assert read(put(tmp_path / "a.jsonl", JSONL), format="document")["text"] == [JSONL]
    with pytest.raises(DupelabError, match=r"unknown format 'pdf'; the formats are jsonl"):
        configure(input={"format": "pdf"})


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_document_on_each_line(tmp_path, end):
    lines = [f"{OWL}{end}", end, f' "{TIDE}"\u2028\t{end}', OWL]
    path = put(tmp_path / "a.txt", "\ufeff" + "".join(lines))
    assert "--format lines" in notes(path)
    assert run(path, format="lines") == (4, 1)
    assert (tmp_path / "out/kept/a.txt").read_bytes().decode() == "\ufeff" + "".join(lines[:3])
    cut = write(path, [1, 0, 0, 0], {0: "An owl"}, format="lines")
    assert cut.read_bytes().decode() == f"\ufeffAn owl{end}"


def test_a_broken_line_of_text_is_named_or_set_aside(tmp_path):
    path = put(tmp_path / "a.txt", "déjà vu\n".encode() + b"\xff\n")
    with pytest.raises(DupelabError, match="line 2: the bytes are not valid UTF-8"):
        read(path, format="lines")
    assert read(path, format="lines", skip_bad=True)["text"] == ["déjà vu", None]
    assert write(path, [0, 1], format="lines").read_bytes() == b"\xff\n"


def test_shards_of_plain_lines_get_the_offer_too(tmp_path):
    put(tmp_path / "part-00000", OWL)
    put(tmp_path / "part-00001", TIDE)
    assert "as one document each. If every line is a document, pass --format lines" in notes(tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_named_field_makes_a_table_of_a_text_file(tmp_path, encoding):
    content = "Titre\tRésumé\r\n" + "".join(f"T\t{text}\r\n" for text in TEXTS)
    assert run(put(tmp_path / "export.txt", content.encode(encoding)), text="Résumé") == (3, 1)


@pytest.mark.parametrize("keys", [{"text": "body"}, {"id": "url"}, {"text": "body", "format": "lines"}])
def test_a_named_field_is_never_ignored(tmp_path, keys):
    put(tmp_path / "a.txt", OWL)
    put(tmp_path / "b.md", TIDE)
    with pytest.raises(DupelabError, match=r"There is no field `(body|url)` in a\.txt, b\.md"):
        notes(tmp_path, **keys)


def test_documents_beside_records_are_named(tmp_path):
    save(tmp_path / "a.jsonl", [{"body": OWL}])
    put(tmp_path / "b.md", TIDE)
    assert notes(tmp_path, text="body") == "Read b.md as one document a file, with no field `body`."


FOREIGN = {
    "RIS": "Provider: a library\n\nTY  - BOOK\r\nTI  - Owls\r\nER  - \r\n",
    "WARC": "WARC/1.1\r\nWARC-Type: conversion\r\nContent-Length: 4\r\n\r\nOwls\r\n\r\n",
    "MEDLINE": "\nPMID- 1\nTI  - Owls\n",
    "EndNote": "%0 Book\n%T Owls\n",
    "Web of Science": "FN An export\nVR 1.0\nPT J\n",
    "BibTeX": "% Saved today\n@book{owls,\n  title = {Owls}\n}\n",
    "mbox": "From a@example.org Mon Jan  1\nSubject: Owls\n\nHoot\n\n" * 2,
    "XML export": '<?xml version="1.0"?>\n<!DOCTYPE x>\n<PubmedArticleSet></PubmedArticleSet>',
}


@pytest.mark.parametrize("title", FOREIGN)
@pytest.mark.parametrize("names", [["a.txt"], ["a.x.gz", "b.x.gz"]])
def test_other_formats_of_records_are_refused_by_name(tmp_path, title, names):
    for name in names:
        put(tmp_path / name, FOREIGN[title])
    with pytest.raises(
        DupelabError, match=f"this is an? {title}.*(CSV|JSONL|tab-delimited).*--format document"
    ):
        notes(tmp_path)
    assert not notes(tmp_path, format="document")


def test_a_bibliography_among_sources_is_a_document(tmp_path):
    put(tmp_path / "paper.tex", OWL)
    put(tmp_path / "paper.bib", FOREIGN["BibTeX"])
    assert not notes(tmp_path)


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("field", ["data.text", "text"])
def test_records_under_a_key(tmp_path, indent, field):
    def spelt(rows):
        return json.dumps({"version": 1, "data": rows, "more": [1]}, indent=indent)

    path = put(tmp_path / "a.json", spelt(ROWS))
    assert read(path, text=field)["id"] == ["0", "1", "2"]
    assert run(path, text=field) == (3, 1)
    assert (tmp_path / "out/kept/a.json").read_text() == spelt(ROWS[:2])
    assert write(path, [0, 1, 0], {1: "é"}, text=field).read_text() == spelt(
        [{"id": "1", "text": "é"}]
    ).replace("\\u00e9", "é")


def test_the_innermost_list_holds_the_records(tmp_path):
    path = put(tmp_path / "a.json", json.dumps({"data": [{"parts": ROWS[:2]}, {"parts": ROWS[2:]}]}))
    assert run(path, text="data.parts.text") == (3, 1)
    assert load(tmp_path / "out/kept/a.json") == {"data": [{"parts": ROWS[:2]}, {"parts": []}]}
    assert len(read(path, text="data.parts.text", format="json-object")["text"]) == 1


def test_the_turns_of_a_chat_are_not_records(tmp_path):
    chat = {"messages": [{"role": "user", "content": OWL}, {"role": "assistant", "content": OWL}]}
    path = put(tmp_path / "a.json", json.dumps(chat, indent=1))
    assert read(path, text="messages.content")["text"] == [f"{OWL}\n{OWL}"]


@pytest.mark.parametrize("orient", ["columns", "index", "split", "table", "records"])
@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(rows=st.lists(st.tuples(st.text('a"\\{[,é\n', min_size=1), st.booleans()), min_size=1, max_size=5))
def test_json_as_pandas_writes_it(tmp_path_factory, orient, rows):
    texts, flags = map(list, zip(*rows, strict=True))
    frame = pd.DataFrame({"n": range(len(rows)), "text": texts}, index=range(10, 10 + len(rows)))
    path = put(tmp_path_factory.getbasetemp() / "pandas.json", frame.to_json(orient=orient))
    assert read(path)["text"] == texts
    assert load(write(path, flags)) == json.loads(frame[flags].to_json(orient=orient))
    frame.loc[10, "text"] = "cut"
    assert load(write(path, [1] * len(rows), {0: "cut"})) == json.loads(frame.to_json(orient=orient))


def test_json_with_a_list_for_each_column(tmp_path):
    path = put(tmp_path / "a.json", json.dumps({"text": TEXTS, "n": [1, 2, 3]}))
    assert preview([str(path)]).fields == ["text", "n"]
    assert run(path) == (3, 1)
    assert load(tmp_path / "out/kept/a.json") == {"text": TEXTS[:2], "n": [1, 2]}


def test_a_preference_pair_whose_answer_is_one_turn(tmp_path):
    rows = [
        {"ask": [{"from": "human", "value": "Why?"}], "chosen": {"from": "gpt", "value": t}} for t in TEXTS
    ]
    path = save(tmp_path / "a.json", rows)
    assert read(path, text=["ask", "chosen"])["text"][1] == f"human: Why?\n\ngpt: {TIDE}"
    assert run(path, text=["ask", "chosen"]) == (3, 1)


@pytest.mark.parametrize("suffix", ["jsonl", "json", "parquet", "arrow", "tsv", "xlsx"])
def test_files_may_name_their_fields_differently(tmp_path, suffix):
    save(tmp_path / "in/a.csv", [{"UT": "a", "AB": OWL}])
    save(tmp_path / f"in/b.{suffix}", [{"doi": "b", "abstract": TIDE}, {"doi": "c", "abstract": OWL}])
    with pytest.raises(DupelabError, match=r"--text 'AB\|OTHER'"):
        read(tmp_path / "in", text="AB")
    assert read(tmp_path / "in", text="AB|abstract", id="doi|UT")["id"] == ["a", "b", "c"]
    assert run(tmp_path / "in", text="AB|abstract") == (3, 1)
    cut = write(tmp_path / f"in/b.{suffix}", [1, 0], {0: "cut"}, text="AB|abstract")
    assert load(cut) == [{"doi": "b", "abstract": "cut"}]

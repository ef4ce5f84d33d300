import os
import sys
from importlib import import_module
from pathlib import Path, PureWindowsPath

import pytest
from upath import UPath

from dedupe_core.errors import DupelabError
from dedupe_core.formats import list_files
from dedupe_core.formats.kept_names import kept_name, shared_depth
from dedupe_core.formats.listing import list_input
from dedupe_core.pipeline import runs
from dedupe_core.pipeline.runs import apply, find
from tests.support.corpora import configure, removals
from tests.support.formats import put, read

LINE = '{"text": "x"}\n'


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make(*paths, content=LINE):
    for path in paths:
        put(UPath(path), content)


def names(*inputs, exclude=None):
    return [file.name for file in list_files(inputs, exclude and UPath(exclude).absolute())]


def test_names_mirror_the_layout():
    make("d/x/b.jsonl", "d/x/a.jsonl", "d/y/a.jsonl", "d/top.jsonl", "d/[odd].jsonl")
    assert names("d/x/a.jsonl") == ["a.jsonl"]
    assert names("d/x/") == ["a.jsonl", "b.jsonl"]
    assert names("d/y/a.jsonl", "d/x/a.jsonl") == ["y/a.jsonl", "x/a.jsonl"]
    assert names("d/*/a.jsonl") == names("d/**/a.jsonl") == ["x/a.jsonl", "y/a.jsonl"]
    assert names("d/*") == names("d/**") == names("d")
    assert names("d/x/../top.jsonl", "d/y") == ["top.jsonl", "y/a.jsonl"]
    assert names("d/[odd].jsonl") == ["[odd].jsonl"]


def test_each_file_comes_once():
    make("d/a.jsonl", "d/b.jsonl")
    UPath("d/link.jsonl").symlink_to("a.jsonl")
    UPath("d/loop").symlink_to(".")
    assert names("d/b.jsonl", "d", "d/*.jsonl", "./d/../d/a.jsonl") == ["b.jsonl", "a.jsonl"]


@pytest.mark.parametrize("given", ["d", "d/**/*.jsonl", "d/*"])
def test_hidden_files_studies_and_results_are_left_out(given):
    make(
        "d/a.jsonl",
        "d/.b.jsonl",
        "d/.git/c.jsonl",
        "d/study.duckdb",
        "d/study.duckdb.wal",
        "d/out/kept/a.jsonl",
    )
    make("d/old/run.json", "d/old/removed.parquet", "d/old/kept/a.jsonl")
    assert names(given, exclude="d/out") == ["a.jsonl"]


def test_results_can_be_named():
    make("out/run.json", "out/removed.parquet", "out/kept/a.jsonl", "out/own.jsonl", ".hidden/a.jsonl")
    make(*(f"out/{name}" for name in runs._RESULTS if name != "kept"))
    assert names("out/kept") == names("out/kept/*") == names(".hidden") == ["a.jsonl"]
    assert names("out", exclude="out") == ["own.jsonl"]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("missing.jsonl", "no such file"),
        ("*.parquet", "no file matches"),
        ("empty", "holds no input"),
        ("", "is empty"),
        ("a.jsonl.xz", r"\.xz files are not read"),
        ("old", r"\.xls files are not read"),
        ("pipe.jsonl", "not a regular file"),
        ("links", "cannot be read"),
        ("odd", "Rename it"),
        ("nonsense://a", "nonsense"),
    ],
)
def test_what_cannot_be_read_is_refused(given, cause):
    make("empty/.hidden", "a.jsonl.xz", "old/a.xls", "links/a.jsonl", "odd/\udcff.jsonl")
    UPath("links/b.jsonl").symlink_to("gone")
    os.mkfifo("pipe.jsonl")
    with pytest.raises(DupelabError, match=cause):
        names(given)


@pytest.mark.parametrize(
    ("protocol", "package", "advice"),
    [("s3", "s3fs", "`remote` extra"), ("gs", "gcsfs", "install gcsfs"), ("az", "adlfs", "install adlfs")],
)
def test_a_missing_back_end_is_named(monkeypatch, protocol, package, advice):
    monkeypatch.setitem(sys.modules, package, None)
    monkeypatch.delitem(import_module("fsspec.registry")._registry, protocol, raising=False)
    make("a.jsonl")
    for given, out in ((f"{protocol}://bucket/data", "out"), ("a.jsonl", f"{protocol}://bucket/out")):
        with pytest.raises(DupelabError, match=advice):
            find([given], configure(), out)


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        ([r"C:\data\a.jsonl", r"D:\data\a.jsonl"], ["C/data/a.jsonl", "D/data/a.jsonl"]),
        ([r"c:\data\a.jsonl", r"C:\data\x\b.jsonl"], ["a.jsonl", "x/b.jsonl"]),
        ([r"C:\a.jsonl", r"\\host\share\a.jsonl"], ["C/a.jsonl", "host/share/a.jsonl"]),
    ],
)
def test_names_of_files_on_windows_drives_lie_inside_kept(paths, expected):
    paths, kept = list(map(PureWindowsPath, paths)), PureWindowsPath(r"E:\out\kept")
    shared = shared_depth([path.parent.as_posix() for path in paths])
    found = [kept_name(path.as_posix(), shared) for path in paths]
    assert found == expected and all((kept / name).is_relative_to(kept) for name in found)


@pytest.mark.parametrize(
    "spelling", ["d/test.jsonl", "d/../d/test.jsonl", "soft.jsonl", "hard.jsonl", "d/te*"]
)
def test_an_evaluation_file_in_the_input_folder_is_the_reference_only(spelling):
    make("d/train.jsonl", content='{"text": "a question"}\n{"text": "something else"}\n')
    make("d/test.jsonl", content='{"text": "a question"}\n{"text": "never trained on"}\n')
    os.symlink("d/test.jsonl", "soft.jsonl")  # noqa: PTH211
    os.link("d/test.jsonl", "hard.jsonl")
    config = configure({"method": "exact", "against": "reference"}, reference={"paths": [spelling]})
    record = find(["d"], config, "out", and_apply=True)
    assert (record.counts["input"], record.counts["removed"]) == (2, 1)
    assert [path.name for path in UPath("out/kept").iterdir()] == ["train.jsonl"]
    assert "Left out of the input, as part of the reference: test.jsonl." in record.summary.notes
    assert apply("out", overwrite=True).left_out == ()
    with pytest.raises(DupelabError, match="part of the reference too"):
        find(["d/test.jsonl"], config, "other")


@pytest.mark.parametrize("given", ["corp", "corp/*", "corp/**/*.jsonl"])
def test_the_users_files_in_an_output_folder_are_read(given):
    make("corp/en/a.jsonl", "corp/de/a.jsonl")
    find(["corp/en"], configure(), "corp/en", and_apply=True)
    listing = list_input([given])
    assert (
        [file.name for file in listing.files]
        == names(given, exclude="corp/en")
        == ["de/a.jsonl", "en/a.jsonl"]
    )
    assert listing.notes == ["Left out of the input, as results of an earlier run: en/kept."]


def test_what_only_resembles_dupelabs_files_is_read():
    make(
        "d/study.duckdb", "d/export.duckdb.jsonl", "d/state.json", "d/dataset_info.json", "d/cache-hits.jsonl"
    )
    make("d/news.jsonl", content='{"text": "Written by dupelab, it says."}\n')
    assert {"export.duckdb.jsonl", "cache-hits.jsonl", "news.jsonl"} <= set(names("d"))


def test_what_is_passed_over_is_named():
    make("d/a.jsonl", "d/.more/b.jsonl", "d/.DS_Store", "d/.git/HEAD", "d/corpus.duckdb")
    os.mkfifo("d/pipe.jsonl")
    assert sorted(find(["d"], configure(), "out").summary.notes)[:3] == [
        "Left out of the input, as a study or one of its files: corpus.duckdb.",
        "Left out of the input, as hidden: .more.",
        "Left out of the input, as no regular file: pipe.jsonl.",
    ]


@pytest.mark.parametrize(
    "pattern", ["*/?.jsonl", "**/x/**/*.jsonl", "[!x]*/**/a.*", "**/**/b.jsonl", "x*/y/*.jsonl"]
)
def test_a_glob_matches_what_pythons_does(pattern):
    make(*(f"d/{folder}/{name}.jsonl" for folder in (".", "x", "x/y", "y/x", "y/x/z", "xx") for name in "ab"))
    expected = sorted({path.relative_to("d").parts for path in Path("d").glob(pattern)})
    assert expected and names(f"d/{pattern}") == ["/".join(parts) for parts in expected]


def test_a_glob_follows_a_link_to_a_folder():
    make("d/a.jsonl", "elsewhere/b.jsonl")
    UPath("d/linked").symlink_to("../elsewhere")
    assert names("d/**/*.jsonl") == names("d") == ["a.jsonl", "linked/b.jsonl"]
    assert names("d/*/*.jsonl") == ["linked/b.jsonl"]


@pytest.mark.parametrize("given", ["job/d", "job/d/*.jsonl"])
@pytest.mark.parametrize("home", ["job", "moved"])
def test_a_shard_added_after_find_is_named(tmp_path, given, home):
    make("job/d/a.jsonl")
    find([given], configure(), "job/out")
    make("job/d/b.jsonl")
    UPath("job").rename(home)
    assert apply(f"{home}/out").left_out == (str(tmp_path / home / "d/b.jsonl"),)


@pytest.mark.parametrize("inputs", [["d"], ["d/README.md", "d/a.jsonl", "d/a.jsonl.md5"]])
def test_a_readme_beside_shards_is_copied_and_not_read(tmp_path, inputs):
    make("d/a.jsonl")
    make("d/README.md", "d/a.jsonl.md5", content="x")
    assert find(inputs, configure(), "out").counts["input"] == 1
    apply("out")
    assert sorted(path.name for path in (tmp_path / "out/kept").iterdir()) == ["README.md", "a.jsonl"]


def test_a_folder_of_code(tmp_path):
    make("d/a.py", "d/sub/b.py", "d/README.md", content="print(1)\r\n")
    make("d/package.json", content='{\n"name": "p"}')
    make("d/logo.png", content=b"\x89PNG\0")
    make("d/notes.csv", content="id,text\n1,same\n2,same\n")
    record = find(["d"], configure(), "out")
    apply("out")
    assert removals(record) == {"a.py": "README.md", "sub/b.py": "README.md", "2": "1"}
    for name in ("README.md", "logo.png", "package.json"):
        assert (tmp_path / "out/kept" / name).read_bytes() == (tmp_path / "d" / name).read_bytes()
    assert not (tmp_path / "out/kept/a.py").exists()
    assert read("d/logo.png", ("bytes",))["field:bytes"] == [b"\x89PNG\0"]

"""dupelab deletes or replaces only what it wrote, unchanged."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from dedupe_core.config import Config
from dedupe_core.errors import DupelabError
from dedupe_core.execution import ownership, storage
from dedupe_core.pipeline.record import Record
from dedupe_core.pipeline.runs import apply, find
from dedupe_core.pipeline.summary import AuditSummary
from dupelab.saving import replaces_config, save_text
from tests.support.corpora import configure, families, write_jsonl
from tests.support.formats import put

CONFIG = configure({"method": "exact"}, input={"skip_bad": True})

AUDIT = AuditSummary(
    population=1,
    queued=1,
    right=1,
    wrong=0,
    unsure=0,
    wrong_copy=0,
    model_labelled=0,
    precision=None,
    sample="random",
    drawn_at="",
)


@pytest.fixture(autouse=True)
def corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_jsonl(Path("data/a.jsonl"), families(1, 20))
    put(Path("data/broken.jsonl"), '{"text": "whole"}\n{"text": "cut sh\n')


def run(out="out", **keys):
    return find(["data"], CONFIG, out, and_apply=True, overwrite=True, **keys)


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def assert_refused(work, cause):
    before = contents()
    with pytest.raises(DupelabError, match=cause):
        work()
    assert contents() == before


@pytest.mark.parametrize(
    "name", ["kept/mine.jsonl", "set_aside/x/mine.txt", "kept", "run.json", "cuts.parquet"]
)
@pytest.mark.parametrize("out", ["data", "."])
@pytest.mark.parametrize("and_apply", [False, True])
def test_a_users_file_with_a_results_name_stays(name, out, and_apply):
    put(Path(out, name), '{"text": "mine"}\n')
    assert_refused(
        lambda: find(["data"], CONFIG, out, and_apply=and_apply, overwrite=True), f"'{name}' is not"
    )


@pytest.mark.parametrize("name", ["kept/a.jsonl", "kept/new.txt", "kept/.hidden", "set_aside/broken.jsonl"])
def test_a_file_added_or_edited_stops_the_replacement(name):
    run()
    path = Path("out", name)
    put(path, path.read_bytes().swapcase() if path.exists() else "")
    for again in (run, lambda: apply("out", overwrite=True)):
        assert_refused(again, f"'{name}'")


def test_apply_keeps_edits_in_set_aside():
    run()
    Path("out/kept").rename("first")
    apply("out")
    Path("out/kept").rename("second")
    put(Path("out/set_aside/broken.jsonl"), '{"text": "cut short, and mended"}\n')
    assert_refused(lambda: apply("out"), "'set_aside/broken.jsonl' was changed")


def test_an_edit_during_the_run_stays_and_so_does_the_work():
    def edit(title, done, total):
        if title == "Writing":
            put(Path("out/kept/a.jsonl"), "edited")

    run()
    with pytest.raises(DupelabError, match="was changed"):
        run(progress=edit)
    assert Path("out/kept/a.jsonl").read_text() == "edited" and list(Path("out").rglob("*.done"))


def test_a_folder_is_recognised_after_a_copy_an_audit_and_a_glance():
    run()
    shutil.copytree("out", "copy", copy_function=shutil.copyfile)
    record = Record.open("copy")
    record.save_audit(AUDIT)
    put(Path("copy/kept/.DS_Store"), "icons")
    Path("copy/kept/broken.jsonl").unlink()
    apply("copy", overwrite=True)
    assert Record.open("copy").summary.audit == AUDIT
    run("copy")
    assert Record.open("copy").summary.audit is None


def test_an_audit_does_not_make_an_edited_summary_dupelabs():
    run()
    path = Path("out/run.json")
    path.write_text(path.read_text().replace("{", '{"remark": "mine",', 1))
    Record.open("out").save_audit(AUDIT)
    assert Record.open("out").summary.remark == "mine"
    assert_refused(run, "'run.json' was changed")


def test_a_summary_is_not_saved_over_that_of_a_later_run():
    record = run()
    record = replace(
        record, summary=record.summary.model_copy(update={"created": "2020-01-01T00:00:00+00:00"})
    )
    assert_refused(lambda: record.save_audit(AUDIT), "Another run")


@pytest.mark.parametrize("manifest", [None, "", '{"run": 3}'])
def test_a_folder_without_proof_applies_and_is_not_overwritten(manifest):
    find(["data"], CONFIG, "out")
    Path("out", ownership.MANIFEST).unlink()
    if manifest is not None:
        put(Path("out", ownership.MANIFEST), manifest)
    for overwrite in (False, True):
        apply("out", overwrite=overwrite)
    assert_refused(run, r"'run\.json' is not known.*Move or delete them yourself")


@pytest.mark.parametrize(("name", "target"), [("kept", "first"), ("kept/a.jsonl", "first/a.jsonl")])
def test_a_link_is_neither_followed_nor_replaced(name, target):
    run()
    Path("out/kept").rename("first")
    Path("out", name).parent.mkdir(exist_ok=True)
    Path("out", name).symlink_to(Path(target).absolute())
    assert_refused(run, f"'{name}' is a link")


@pytest.mark.parametrize("folder", [".dupelab-work", ".dupelab-trash"])
def test_a_users_file_in_a_work_folder_stays(folder):
    put(Path("out", folder, "mine.txt"), "mine")
    assert_refused(run, "mine.txt is not dupelab's")
    rescued = write_jsonl(Path("out", folder, "0" * 16, "a.jsonl"), ["rescued"])
    assert_refused(lambda: find([str(rescued)], CONFIG, "out"), "is input")


@pytest.mark.parametrize(
    "name", ["data/a.jsonl", "study.duckdb", "out/run.json", "out/kept/a.jsonl", "a.toml"]
)
def test_an_export_replaces_nothing_but_an_export(name):
    run()
    put(Path("study.duckdb"), "labels")
    ownership.save(storage.locate("a.toml"), Config().to_toml().encode(), "configuration", False)
    assert_refused(lambda: save_text(Path(name), "script", overwrite=True), "not known to be dupelab's")


def test_an_export_is_replaced_when_asked_until_it_is_edited():
    save_text(path := Path("new/script.py"), "first", overwrite=False)
    assert_refused(lambda: save_text(path, "second", overwrite=False), "pass --overwrite")
    save_text(path, "second", overwrite=True)
    assert path.read_text() == "second"
    path.write_text("first")
    assert_refused(lambda: save_text(path, "third", overwrite=True), "was changed")
    assert_refused(lambda: save_text(path, "third", overwrite=False), r"another name\.$")
    assert ownership.free_name(storage.locate(path), "export").name == "script-2.py"


def test_an_edited_configuration_stays():
    CONFIG.save(path := Path("dedupe.toml"))
    Config().save(path)
    assert replaces_config(path)
    path.write_text(path.read_text() + "# mine\n")
    for work in (lambda: CONFIG.save(path), lambda: replaces_config(path)):
        assert_refused(work, "was changed")

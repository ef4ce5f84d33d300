"""An approval knows when it is out of date, and protection holds for the whole family."""

import json
import random
import shutil
import tomllib

import pytest

from dedupe_core.config import Config
from dedupe_core.errors import DupelabError
from dedupe_core.kernels.hashing import digest_of, to_hex
from labels.decisions.approval import NeedsConfirmation
from labels.decisions.audit import NEXT_CONFIG
from labels.decisions.families import is_protected, largest_families
from labels.pool.plan import Plan
from labels.study import Study
from labels.verdicts import AUDIT, Label, Policy
from tests.support.corpora import configure, families, run_on, words, write_jsonl

SETTING = "minhash-w5-t0.8-16x7"
STOCK = "This page could not be found"


def template_rows(pairs):
    """One family of texts on a template, in which each text has one much closer twin."""
    rng = random.Random(1)
    frame = words(rng, 70)
    bodies = [" ".join(frame + words(rng, 22)) for _ in range(pairs)]
    return [
        {"id": f"form {number}{end}", "text": body + end}
        for number, body in enumerate(bodies)
        for end in ("", " too")
    ]


def scan(folder, rows, name="corpus.jsonl", **keys):
    study = Study(folder / "study.duckdb")
    study.scan(Plan(inputs=(str(write_jsonl(folder / name, rows)),), **keys))
    return study


def approve(study, name=SETTING):
    study.approvals.approve(study.approvals.propose(name), confirmed=True)
    return study.approvals.history()[0]


def run(study, config, out):
    return study.runs.start(study.pool().plan.inputs, config, str(out))


def removed_ids(record):
    return set(record.table()["id"].to_pylist())


def protect_largest(study, on=True):
    study.approvals.protect(int(largest_families(study.pool()).index[0]), study.snapshot(), on)


ROWS = [*template_rows(12), *families(3, 60), *[STOCK] * 4]


@pytest.fixture(scope="module")
def scanned_file(tmp_path_factory):
    return scan(tmp_path_factory.mktemp("scanned"), ROWS).path


@pytest.fixture
def study(scanned_file, tmp_path):
    return Study(shutil.copy(scanned_file, tmp_path))


def test_a_renewal_takes_in_protections_and_rejections_once(study, tmp_path):
    first = approve(study)
    assert study.approvals.up_to_date(first) == first.config
    before = run(study, first.config, tmp_path / "before")
    rejected = next(row for row in before.table().to_pylist() if row["stage"] == 2 and row["id"].isdigit())
    texts = (ROWS[int(rejected[side])] for side in ("id", "kept_id"))
    study.add_labels([Label("-".join(sorted(to_hex(digest_of(text)) for text in texts)), "distinct")], "one")
    protect_largest(study)
    study.approvals.exempt(digest_of(STOCK))
    (first,) = study.approvals.history()
    assert first.outdated == ["labels", "protections"]

    config = study.approvals.up_to_date(first, "two")
    spared = {name for name in removed_ids(before) if not name.isdigit() or ROWS[int(name)] == STOCK}
    assert len(spared) == 12 + 3
    assert removed_ids(run(study, config, tmp_path / "after")) == removed_ids(before) - spared - {
        rejected["id"]
    }
    assert (config.evidence["renews"], config.evidence["approved_by"]) == (1, "two")
    assert study.approvals.up_to_date(first) == config and len(study.approvals.history()) == 2

    protect_largest(study, on=False)
    assert study.approvals.up_to_date(study.approvals.history()[0], confirmed=True).keep.protect == ()


def test_on_another_corpus_a_renewal_reads_that_one_and_asks_again(study, tmp_path):
    approve(study)
    rows = [{"text": template_rows(1)[0]["text"] + f" end{number}"} for number in range(9)]
    scan(tmp_path, rows, "other.jsonl")
    (approval,) = study.approvals.history()
    with pytest.raises(NeedsConfirmation, match="removes 89%"):
        study.approvals.up_to_date(approval)
    config = study.approvals.up_to_date(approval, confirmed=True)
    assert config.evidence["corpus"]["inputs"] == [str(tmp_path / "other.jsonl")]


def test_protection_follows_a_family_through_a_rescan(study, tmp_path):
    protect_largest(study)
    longest = {"id": "form, longest", "text": template_rows(1)[0]["text"] + " with a longer ending"}
    scan(tmp_path, [longest, *template_rows(20), *families(3, 60)])
    pool = study.pool()
    assert list(is_protected(pool, study.state.protected)) == list(
        pool.documents["id"].str.startswith("form")
    )
    gone = removed_ids(run(study, approve(study).config, tmp_path / "out"))
    assert gone and all(name.isdigit() for name in gone)


def test_a_protection_that_covers_nothing_any_more_needs_one_yes(study, tmp_path):
    protect_largest(study)
    scan(tmp_path, [row | {"text": f"Revised {row['text']}"} for row in template_rows(12)] + families(3, 200))
    assert "none of the texts of 1 protected family" in study.approvals.propose(SETTING).warning
    approve(study)
    assert "protected" not in study.approvals.propose(SETTING).warning


@pytest.mark.parametrize("size", [10, 10_000])
def test_an_audit_shows_a_removal_that_was_rejected_before_it(study, tmp_path, size):
    record = run(study, approve(study).config, tmp_path / "out")
    audit = study.audits.start(record.folder, size)
    study.add_labels([Label(audit.removals[-1].key, "distinct")], "ada")
    result = study.audits.result(audit)
    assert (result.rejected, result.wrong) == (1, audit.complete)
    assert len(Config.load(tmp_path / "out" / NEXT_CONFIG).keep.apart) == 1


def test_a_new_policy_reaches_the_runs_record(study, tmp_path):
    record = run(study, approve(study).config, tmp_path / "out")
    audit = study.audits.start(record.folder, 5)
    study.add_labels([Label(each.key, "version", AUDIT + audit.name) for each in audit.removals], "ada")
    study.policy = Policy(version=False)
    assert json.loads((tmp_path / "out/run.json").read_text())["audit"]["wrong"] == 5


def test_a_family_is_spared_whole_although_the_study_holds_a_sample_of_it(tmp_path):
    study = scan(tmp_path, [*template_rows(150), *families(3, 60)], anchors=20, pairs_per_stratum=3)
    protect_largest(study)
    (sampled,) = study.state.protected.values()
    assert study.pool().facts.projected and len(sampled) < 250
    config = approve(study).config
    assert len(config.keep.protect) == 300
    gone = removed_ids(run(study, config, tmp_path / "out"))
    assert gone and all(name.isdigit() for name in gone)
    assert study.approvals.history()[0].outdated == []


def test_drawing_again_keeps_a_finished_audits_result(study, tmp_path):
    def judge(audit, verdicts):
        given = zip(audit.removals, verdicts, strict=True)
        study.add_labels([Label(each.key, verdict, AUDIT + audit.name) for each, verdict in given], "one")
        study.audits.update_records()
        return json.loads((tmp_path / "out/run.json").read_text())["audit"]

    run(study, approve(study).config, tmp_path / "out")
    first = study.audits.start(tmp_path / "out", 4)
    finished = judge(first, ["duplicate"] * 3 + ["distinct"])
    assert len(Config.load(tmp_path / "out" / NEXT_CONFIG).keep.apart) == 1
    second = study.audits.start(tmp_path / "out", everything=True)
    assert json.loads((tmp_path / "out/run.json").read_text())["audit"] == finished
    assert judge(second, ["duplicate"] * second.population)["right"] == second.population
    assert Config.load(tmp_path / "out" / NEXT_CONFIG).keep.apart == ()


def test_a_run_that_cut_text_is_not_said_to_have_removed_only_copies(tmp_path):
    run_on(tmp_path, ["one\nfoot", "two\nfoot", "foot"], configure({"method": "line"}))
    with pytest.raises(
        DupelabError, match=r"does not judge this run's \d cut passages? or 1 document removed"
    ):
        Study(tmp_path / "study.duckdb").audits.start(tmp_path / "out")


def test_an_approved_file_is_short_with_digests_and_evidence_last(study):
    pool = study.pool()
    near = pool.pairs["jaccard_w5"] > 0.8
    study.add_labels([Label(key, "version", "equal") for key in pool.keys[near][:15]], "one")
    study.add_labels([Label(key, "distinct", "equal") for key in pool.keys[~near][:20]], "one")
    config = approve(study).config
    text = config.to_toml()
    assert Config.model_validate(tomllib.loads(text)) == config
    assert text.index("threshold") < text.index("clusters") < text.index("apart") < text.index("[evidence]")
    assert text.count("\n") < 70 and "bucket_cap" not in text
    exact = study.comparing.compare()[SETTING].removal_precision
    written = config.evidence["estimates"]["removals"]["precision"]
    assert written["low"] == round(written["low"], 4)
    assert 0 <= exact.low - written["low"] < 1e-4

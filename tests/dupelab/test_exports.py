"""What is exported, what is refused, and how a tool's settings are compared."""

import ast
import json

import pytest
from datasketch import MinHashLSH

from dedupe_core.config import Config
from dedupe_core.errors import DupelabError
from dedupe_core.methods.minhash import MinHash
from dupelab.api.presets import load_preset, preset_names
from dupelab.cli import options
from dupelab.exports import TOOLS, CannotExport, compare_for, export
from dupelab.exports.fit import unverified_bands
from labels.estimates.comparison import compare
from labels.pool.plan import Plan
from labels.study import Study
from labels.verdicts import EQUAL, Label
from tests.support.commands import output_of
from tests.support.corpora import configure, families, run_on, write_jsonl

CONNECTED = {"clusters": "connected"}
UNVERIFIED = {"method": "minhash", "shingle": "char", "shingle_size": 24, "verify": False}
BANDS_AND_ROWS = {
    "datatrove": lambda table: (table["num_buckets"], table["hashes_per_bucket"]),
    "text-dedup": lambda table: (table["bands"], table["rows"]),
    "nemo-curator": lambda table: (table["num_bands"], table["minhashes_per_band"]),
    "data-juicer": lambda table: (table["num_bands"], table["num_rows_per_band"]),
    "datasketch": lambda table: table["params"],
}


def table_in(script, name):
    """Fails unless every value is a literal."""
    assignments = (node for node in ast.parse(script).body if isinstance(node, ast.Assign))
    call = next(node.value for node in assignments if ast.unparse(node.targets[0]) == name)
    return {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize(("bands", "rows"), [(60, 13), (13, 60), (2, 7)])
def test_bands_and_rows_are_never_swapped(tool, bands, rows):
    script = export(configure(UNVERIFIED | {"bands": bands, "rows": rows}, keep=CONNECTED), tool).script
    table = table_in(script, "OPTIONS")
    assert BANDS_AND_ROWS[tool](table) == (bands, rows)
    assert table.get("num_perm", table.get("num_permutations", bands * rows)) == bands * rows
    assert table.get("bands_per_iteration", 1) <= bands


@pytest.mark.parametrize("tool", TOOLS)
def test_users_text_is_only_ever_a_literal(tool):
    def script_for(name):
        scope = {"scope": name} if TOOLS[tool].takes_words else {}
        keep = CONNECTED | {"rule": "highest", "field": name}
        tables = {"input": {"text": name, "id": name}, "keep": keep, "evidence": {"approved_by": name}}
        return export(configure(UNVERIFIED | scope, **tables), tool).script

    odd = 'x\'"""\nprint(1)\r# {0} %s \\ é'
    plain, script = script_for("plain"), script_for(odd)
    assert table_in(script, "SETTING")["text"] == (odd,)
    assert table_in(script, "SETTING")["field"] == odd
    assert len(script.splitlines()) == len(plain.splitlines())
    assert script.isascii() and "import dupelab" not in script and "from dupelab" not in script


@pytest.mark.parametrize(
    ("tool", "stages", "tables", "cause"),
    [
        ("datatrove", [{"method": "minhash"}], {"keep": CONNECTED}, "accepts every collision"),
        ("text-dedup", [UNVERIFIED], {}, "connected clusters"),
        ("nemo-curator", [UNVERIFIED | {"shingle": "word"}], {"keep": CONNECTED}, "never words"),
        ("nemo-curator", [UNVERIFIED | {"scope": "source"}], {"keep": CONNECTED}, "scope"),
        ("data-juicer", [UNVERIFIED | {"same_numbers": True}], {"keep": CONNECTED}, "same_numbers = true"),
        ("datasketch", [UNVERIFIED | {"bands": 1}], {}, "at least 2 bands"),
        ("datasketch", [UNVERIFIED | {"min_cluster_size": 3}], {}, "min_cluster_size = 3"),
        ("datasketch", [{"method": "simhash"}], {}, "no such stage"),
        ("datasketch", [{"method": "exact"}], {}, "no such stage"),
        ("datasketch", [{"method": "exact", "field": "url"}, UNVERIFIED], {}, "stage 1"),
        ("datasketch", [{"method": "exact"}, UNVERIFIED | {"scope": "source"}], {}, "stage 1"),
        ("datasketch", [UNVERIFIED, UNVERIFIED], {}, "stage 2"),
        ("datasketch", [UNVERIFIED], {"reference": {"paths": ["test.jsonl"]}}, "`reference`"),
        ("datasketch", [UNVERIFIED], {"input": {"encoding": "cp1252"}}, "encoding"),
    ],
)
def test_other_pairs_are_refused_with_the_nearest_setting(tool, stages, tables, cause):
    with pytest.raises(CannotExport, match=cause) as refusal:
        export(configure(*stages, **tables), tool)
    assert refusal.value.nearest.stage[-1].describe() in str(refusal.value)
    assert export(refusal.value.nearest, tool).script


def test_a_key_that_exports_do_not_know_is_refused():
    class Extended(MinHash):
        stemming: bool = False

    assert export(Config(stage=(Extended(),)), "datasketch").script
    with pytest.raises(CannotExport, match="stemming = true"):
        export(Config(stage=(Extended(stemming=True),)), "datasketch")


@pytest.mark.parametrize("tool", TOOLS)
def test_every_preset_is_exported_or_has_a_nearest_that_is(tool):
    for name in preset_names():
        try:
            exported = export(load_preset(name), tool)
        except CannotExport as refusal:
            exported = export(refusal.nearest, tool)
        assert table_in(exported.script, "OPTIONS")


@pytest.mark.parametrize("threshold", [0.5, 0.7, 0.8, 0.9])
def test_the_nearest_bands_are_those_that_datasketch_picks(threshold):
    index = MinHashLSH(threshold, num_perm=128)
    assert unverified_bands(threshold) == (index.b, index.r)


def test_notes_say_what_does_not_carry_over():
    config = configure(
        UNVERIFIED, keep=CONNECTED | {"apart": [["0" * 16, "1" * 16]]}, input={"skip_bad": True}
    )
    nemo, datatrove = (" ".join(export(config, tool).notes) for tool in ("nemo-curator", "datatrove"))
    assert all(words in nemo for words in ("has not been run", "arbitrary copy", "`apart`", "`skip_bad`"))
    assert "`skip_bad`" in datatrove and "`apart`" not in datatrove


def test_the_command_prints_or_writes_and_replaces_nothing_unasked(tmp_path):
    script = output_of("export", "fineweb", "--to", "datatrove")
    assert table_in(script, "OPTIONS")["num_buckets"] == 14
    output_of("export", "fineweb", "--to", "datatrove", "--out", tmp_path)
    (written,) = tmp_path.glob("[!.]*")
    with pytest.raises(DupelabError, match="exists already"):
        output_of("export", "fineweb", "--to", "text-dedup", "--out", written)
    assert written.read_text() == script
    with pytest.raises(DupelabError, match="The tools are"):
        output_of("export", "fineweb", "--to", "spark")
    assert all(tool in options.TOOLS for tool in TOOLS)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Every pair is a duplicate, so the chained settings for other tools would win if they took part."""
    folder = tmp_path_factory.mktemp("study")
    study = Study(folder / "study.duckdb")
    pool = study.scan(Plan(inputs=(str(write_jsonl(folder / "corpus.jsonl", families(1, 150))),)))
    study.add_labels([Label(key, "duplicate", EQUAL) for key in pool.keys], "simulated", model=True)
    return study


def test_a_tools_settings_are_scored_as_it_runs_them_over_seeds(study, tmp_path):
    scored = compare_for(study, "datatrove", 0.5)
    for figures in scored.comparison.figures:
        assert export(figures.setting.config(study.pool().plan.input), "datatrove").script
    name = "minhash-w3-unverified-9x13-connected"
    stage = scored.comparison[name].setting.stage.model_dump()
    configs = [configure({"method": "exact"}, stage | {"seed": seed}, keep=CONNECTED) for seed in range(1, 6)]
    counts = [run_on(tmp_path, families(1, 150), each).summary.stages[1].removed for each in configs]
    assert min(counts) < max(counts)
    assert scored.spreads[name].removals == (min(counts), max(counts))
    assert scored.comparison[name].removals == (pytest.approx(sum(counts) / 5), min(counts), max(counts))


def test_they_stay_out_of_the_ordinary_comparison_and_can_be_approved(study):
    best = compare_for(study, "data-juicer", 0.5).comparison.recommended
    ordinary = compare(study.pool(), study.labels(), 0.5)
    assert not [each for each in ordinary.figures if each.setting.keep.clusters == "connected"]
    proposal = study.approvals.propose(best, 0.5)
    assert proposal.config.keep.clusters == "connected" and proposal.supported
    assert not proposal.config.evidence["recommended"]
    assert export(proposal.config, "data-juicer").script


def test_character_settings_get_figures_once_the_scan_is_extended(study):
    arguments = ("compare", "--study", study.path, "--for", "nemo-curator")
    assert "--extend" in output_of(*arguments)
    settings = json.loads(output_of(*arguments, "--extend", "--json"))["settings"]
    assert settings and all(each["over_seeds"]["removals"] and not each["need"] for each in settings)
    assert {(each["stage"]["shingle"], each["keep"]["rule"]) for each in settings} == {("char", "random")}
    assert "minhash-c24" in output_of(*arguments)
    assert "minhash-c24" not in output_of("compare", "--study", study.path, "--all")

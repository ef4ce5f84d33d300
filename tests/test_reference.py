"""The reference pages name all that the product has, and the pages about the code name only what exists."""

import dataclasses
import inspect
import json
import re
from pathlib import Path
from typing import get_args

import pytest
from pydantic import BaseModel
from typer.main import get_command

import dupelab
from dedupe_core.config import Config, Keep, Reference
from dedupe_core.formats.base import Input
from dedupe_core.matching.buckets import buckets_in_memory
from dedupe_core.matching.clusters import decide
from dedupe_core.methods import AnyStage
from dedupe_core.methods.checks import Check
from dedupe_core.methods.corpus_view import InMemory
from dedupe_core.pipeline.summary import Summary
from dedupe_core.text.documents import Documents
from dupelab.api.presets import preset_names
from dupelab.api.runs import RunOptions
from dupelab.api.study import ScanOptions
from dupelab.cli import app
from dupelab.resources import data_folder

ROOT = Path(__file__).parents[1]
COMMANDS = get_command(app).commands
STAGES = get_args(get_args(AnyStage)[0])
# Where a class's keys are, if that is not under the name of its method.
HEADINGS = {
    "Stage": "Keys of every stage",
    "Matcher": "Keys of every matching stage",
    "ShingleMatcher": "Shingles",
    "Cutter": "Cutting repeated passages",
}


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def sections(name):
    """Each heading of a page, with the text up to the next heading."""
    _, *parts = re.split(r"(?m)^#{2,} (.*)", page(name))
    return dict(zip(parts[::2], parts[1::2], strict=True))


def rows(text):
    """The cells of each table row that begins with code."""
    return [line[2:-2].split(" | ") for line in text.splitlines() if line.startswith("| `")]


def code_words(text):
    prose = re.sub(r"(?s)```.*?```", "", text)
    return set(re.findall(r"[\w-]+", " ".join(re.findall(r"`([^`]*)`", prose))))


def flags(words):
    return {word for word in words if word.startswith("-")}


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_has_all_its_options_and_no_others(name):
    parts = sections("reference/commands.md")
    shared = " ".join(row[0] for row in rows(parts["Shared options"]) if name in code_words(row[1]))
    real = flags(flag for each in COMMANDS[name].params for flag in each.opts + each.secondary_opts)
    assert real - code_words(f"{parts[name]} {shared}") == set()
    assert flags(code_words(" ".join([shared, *(row[0] for row in rows(parts[name]))]))) - real == set()


def call(name, function):
    """A call as the reference writes it, without annotations."""
    parameters = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return f"{name}{inspect.Signature(bare)}`"


@pytest.mark.parametrize("name", dupelab.__all__)
def test_a_public_name_has_its_signature_or_its_fields(name):
    text, value = page("reference/python.md"), getattr(dupelab, name)
    assert name in code_words(text)
    if inspect.isfunction(value) or value is dupelab.Study:
        assert f"`{call(name, value)}" in text
    if dataclasses.is_dataclass(value):
        assert {field.name for field in dataclasses.fields(value)} - code_words(text) == set()


@pytest.mark.parametrize(
    ("owner", "name"),
    [("Study", name) for name in vars(dupelab.Study) if not name.startswith("_")]
    + [("Record", name) for name in ("open", "table", "config", "counts")]
    + [("Config", name) for name in ("load", "save", "to_toml", "tables")],
)
def test_a_public_method_has_its_signature(owner, name):
    member = getattr(getattr(dupelab, owner), name)
    assert (call(name, member) if callable(member) else f"`{name}`") in page("reference/python.md")


def test_every_keyword_option_is_there():
    listed = code_words(" ".join(row[0] for row in rows(sections("reference/python.md")["Files"])))
    assert {*RunOptions.__annotations__, *ScanOptions.__annotations__} - listed == set()


def undocumented_keys(model, text):
    """The keys of a table that have no row with their default."""
    defaults = [(row[0], row[1].replace("`", "")) for row in rows(text)]

    def is_there(key, field):
        if field.default_factory or field.is_required() or key == "method":
            return any(name == f"`{key}`" for name, _ in defaults)
        default = "none" if field.default is None else json.dumps(field.default)
        pattern = rf"(?<![\w.]){re.escape(default)}(?![\w.])"
        return any(name == f"`{key}`" and re.search(pattern, cell) for name, cell in defaults)

    return [key for key, field in model.model_fields.items() if not is_there(key, field)]


@pytest.mark.parametrize(
    ("model", "name", "headings"),
    [
        (Config, "configuration", ["Top level"]),
        (Input, "configuration", ["input"]),
        (Keep, "configuration", ["keep"]),
        (Reference, "configuration", ["reference", "input"]),
        (Check, "methods", ["Further measures"]),
    ],
)
def test_a_table_has_its_keys_with_their_defaults(model, name, headings):
    parts = sections(f"reference/{name}.md")
    assert undocumented_keys(model, "".join(parts[heading] for heading in headings)) == []


@pytest.mark.parametrize("stage", STAGES)
def test_a_method_has_its_keys_with_their_defaults(stage):
    methods, parts = get_args(stage.model_fields["method"].annotation), sections("reference/methods.md")
    headings = [*methods, *(HEADINGS.get(base.__name__) for base in stage.__mro__)]
    assert set(methods) <= code_words(page("reference/methods.md").partition("\n## ")[0])
    assert undocumented_keys(stage, "".join(parts.get(heading, "") for heading in headings)) == []


def test_the_presets_are_those_that_ship():
    listed = code_words(" ".join(row[0] for row in rows(page("reference/presets.md"))))
    assert listed == set(preset_names())


def keys_within(annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for key, field in annotation.model_fields.items():
            yield from (key, *keys_within(field.annotation))
    for part in get_args(annotation):
        yield from keys_within(part)


def test_every_key_of_the_summary_is_there():
    assert set(keys_within(Summary)) - code_words(sections("reference/output.md")["run.json"]) == set()


def test_every_file_and_column_of_a_run_is_there(tmp_path):
    sample = data_folder() / "sample.jsonl"
    (tmp_path / "corpus.jsonl").write_bytes(sample.read_bytes() + b"{broken\n")
    (tmp_path / "test.jsonl").write_bytes(sample.read_bytes().splitlines()[0])
    record = dupelab.run(
        tmp_path / "corpus.jsonl",
        {"stage": [{"method": "exact", "against": "reference"}, {"method": "sentences"}]},
        out=tmp_path / "out",
        reference=tmp_path / "test.jsonl",
        skip_bad=True,
    )
    parts = sections("reference/output.md")
    listed = {row[0].strip("`/"): row[2] for row in rows(parts["A run's folder"])}
    assert {path.name for path in record.folder.iterdir()} <= listed.keys()
    for name in (name for name in listed if name.endswith(".parquet")):
        assert set(record.table(name).column_names) <= code_words(parts.get(name, listed[name]))


@pytest.mark.parametrize("name", ["statistics.md", "architecture.md"])
def test_the_modules_that_a_page_names_exist(name):
    pattern = r"\b(?:dedupe_core|labels|dupelab|tests|benchmarks|data|docs)/[\w/]*(?:\.\w+)?|[\w/]+\.py\b"
    named = re.findall(pattern, page(name))
    assert len(named) > 20
    assert [path for path in named if not (ROOT / path).exists()] == []


def test_the_example_of_a_new_method_works():
    names = {}
    exec(re.search(r"(?s)```python\n(.*?)```", page("architecture.md"))[1], names)
    stage, documents = names["SameLength"](), Documents.of(["a b c d", "a b c e", "w x y z", "a b c d e"])
    banding = stage.banding(InMemory(documents, len(documents)))
    found, _ = decide(stage, banding, Keep(), documents, buckets_in_memory(stage, banding, documents))
    assert (found.removed.tolist(), found.matched.tolist()) == ([1], [0])

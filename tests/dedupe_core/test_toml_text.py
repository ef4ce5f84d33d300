"""A written configuration is short, and means the same when it is read again."""

import random
import tomllib

from dedupe_core.config import Config
from dedupe_core.toml_text import toml_table
from tests.support.corpora import configure


def test_any_table_is_read_back_as_it_was():
    rng = random.Random(1)

    def text():
        return "".join(rng.choices("a.b =\"'\\\n\t#[]{},é\x7f\0", k=rng.choice([0, 1, 5, 60])))

    def value(depth):
        kind = rng.randrange(6 if depth else 4)
        if kind < 4:
            return [text(), rng.random(), rng.randrange(99), True][kind]
        items = [value(depth - 1) for _ in range(rng.randrange(5))]
        return items if kind == 4 else {text(): item for item in items}

    for _ in range(300):
        table = {text(): value(3) for _ in range(3)}
        assert tomllib.loads(toml_table("[t]", table)) == {"t": table}


def test_keys_whose_defaults_depend_on_others_are_written():
    config = configure({"method": "minhash", "threshold": 0.5, "bands": 16, "rows": 7})
    assert Config.model_validate(tomllib.loads(config.to_toml())) == config


def test_version_2_fixes_the_defaults_that_written_files_leave_out():
    """To change one of these, raise the version, and migrate version 2 to explicit keys."""
    stages = [{"method": name} for name in METHODS]
    config = configure(*stages, version=2, reference={"paths": ["tests"]})
    tables = config.tables()
    found = {name: tables[name] for name in ("input", "keep")} | dict(
        zip(METHODS, tables["stage"], strict=True)
    )
    for name, defaults in DEFAULTS.items():
        assert {key: found[name][key] for key in defaults} == defaults


METHODS = [
    "exact",
    "minhash",
    "simhash",
    "containment",
    "embedding",
    "substring",
    "line",
    "paragraph",
    "overlap",
]
DEFAULTS = tomllib.loads("""
[input]
ignore_in_turns = ["id", "timestamp", "created_at", "tool_call_id"]
ignore_in_parts = []
match_placeholders = false
skip_bad = false
[keep]
seed = 1
apart = []
protect = []
exempt = []
evaluation_stays = true
[exact]
min_cluster_size = 2
against = "all"
action = "remove"
bucket_cap = 256
symbols = true
same_numbers = false
nothing_replaced = false
optional = false
match_placeholders = false
normalise = false
[minhash]
min_cluster_size = 2
against = "all"
action = "remove"
bucket_cap = 256
symbols = true
same_numbers = false
nothing_replaced = false
fold_case = true
strip_accents = false
min_tokens = 0
seed = 1
above = false
min_bands = 1
weights = "set"
identifiers = false
also = []
[simhash]
min_cluster_size = 2
against = "all"
action = "remove"
bucket_cap = 256
symbols = true
same_numbers = false
nothing_replaced = false
fold_case = true
strip_accents = false
min_tokens = 0
seed = 1
bits = 64
weights = "set"
[containment]
min_cluster_size = 2
against = "all"
action = "remove"
bucket_cap = 256
symbols = true
same_numbers = false
nothing_replaced = false
fold_case = true
strip_accents = false
min_tokens = 20
seed = 1
[embedding]
min_cluster_size = 2
against = "all"
action = "remove"
bucket_cap = 256
symbols = true
same_numbers = false
nothing_replaced = false
recall = 0.99
keep_atypical = false
seed = 1
[substring]
min_cluster_size = 2
against = "all"
action = "cut"
[line]
min_cluster_size = 2
against = "all"
action = "cut"
[paragraph]
min_cluster_size = 2
against = "all"
action = "cut"
[overlap]
min_cluster_size = 2
against = "reference"
action = "cut"
padding = 0
min_piece = 0
""")

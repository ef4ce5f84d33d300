"""Hugging Face's `datasets` loads what is kept of a dataset, and finds the counts that it is told."""

import json

import datasets
import pytest
import yaml

from dedupe_core.pipeline.runs import find
from tests.support.corpora import configure
from tests.support.formats import put, save

PROSE = "# Trees\n\nA card.\n---\nnum_examples: 5\n"
SHARDS = {"train-00000-of-00003": "aab", "train-00001-of-00003": "b", "train-00002-of-00003": "c"}
CONFIGS = [
    {
        "config_name": "default",
        "data_files": [{"split": s, "path": f"data/{s}-*"} for s in ("train", "extra")],
    }
]


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)


def kept(tmp_path):
    find([str(tmp_path / "in")], configure(), tmp_path / "out", and_apply=True)
    return tmp_path / "out/kept"


def loaded(folder, *name):
    splits = datasets.load_dataset(str(folder), *name, cache_dir=str(folder.parent / "cache"))
    return {split: "".join(rows["text"]) for split, rows in splits.items()}


def shards(tmp_path, texts, suffix="parquet"):
    for name, letters in texts.items():
        save(tmp_path / f"in/data/{name}.{suffix}", [{"text": letter} for letter in letters])


def card(tmp_path, **header):
    put(tmp_path / "in/README.md", f"---\n{yaml.safe_dump(header)}---\n{PROSE}")


def info(**counts):
    splits = [{"name": name, "num_examples": count, "num_bytes": 99} for name, count in counts.items()]
    return {"splits": splits, "download_size": 999, "dataset_size": 99}


@pytest.mark.parametrize("suffix", ["parquet", "jsonl", "csv"])
@pytest.mark.parametrize("configs", [{"configs": CONFIGS}, {}])
def test_a_card_gets_the_kept_counts(tmp_path, suffix, configs):
    shards(tmp_path, SHARDS | {"extra-00000-of-00001": "de"}, suffix)
    card(tmp_path, license="mit", dataset_info=info(train=5, extra=2), **configs)
    folder = kept(tmp_path)
    assert loaded(folder) == {"train": "abc", "extra": "de"}
    stated = datasets.load_dataset_builder(str(folder), cache_dir=str(tmp_path / "new")).info.splits
    assert {name: split.num_examples for name, split in stated.items()} == {"train": 3, "extra": 2}
    _, header, prose = (folder / "README.md").read_text().split("---\n", 2)
    counts = [
        {"name": "train", "num_examples": 3, "num_bytes": 59},
        {"name": "extra", "num_examples": 2, "num_bytes": 99},
    ]
    assert yaml.safe_load(header)["dataset_info"] == {"splits": counts}
    assert (yaml.safe_load(header)["license"], prose) == ("mit", PROSE)


@pytest.mark.parametrize("header", [{"configs": CONFIGS}, {"dataset_info": info(train=2, extra=3)}, None])
def test_a_split_that_is_emptied_is_left_out_of_the_card(tmp_path, header):
    shards(tmp_path, {"extra-00000-of-00001": "abc", "train-00000-of-00001": "ab"})
    if header:
        card(tmp_path, **header)
    else:
        put(tmp_path / "in/README.md", PROSE)
    assert loaded(kept(tmp_path)) == {"extra": "abc"}


def test_each_configuration_has_its_own_counts(tmp_path):
    shards(tmp_path, {"en/train": "aab", "fr/train": "cddd"})
    configs = [{"config_name": "en", "data_dir": "data/en"}, {"config_name": "fr", "data_files": "data/fr/*"}]
    infos = [info(train=3) | {"config_name": "en"}, info(train=4) | {"config_name": "fr"}]
    card(tmp_path, configs=configs, dataset_info=infos)
    folder = kept(tmp_path)
    assert (loaded(folder, "en"), loaded(folder, "fr")) == ({"train": "ab"}, {"train": "cd"})
    assert (folder / "README.md").read_text().count("num_examples: 2") == 2


def test_counts_that_never_fitted_the_files_are_left_out(tmp_path):
    shards(tmp_path, SHARDS)
    card(tmp_path, dataset_info=info(train=500))
    assert loaded(kept(tmp_path)) == {"train": "abc"}


def test_the_older_file_of_infos(tmp_path):
    shards(tmp_path, SHARDS)
    stated = {"splits": {"train": {"name": "train", "num_examples": 5}}, "download_checksums": {"a": {}}}
    put(tmp_path / "in/dataset_infos.json", json.dumps({"someone--trees": stated}))
    folder = kept(tmp_path)
    assert loaded(folder) == {"train": "abc"}
    infos = json.loads((folder / "dataset_infos.json").read_text())
    assert infos == {"someone--trees": {"splits": {"train": {"name": "train", "num_examples": 3}}}}


@pytest.mark.parametrize(
    "readme", [PROSE, "---\n[not: yaml\n---\n", "---\n- a list\n---\n", "---\na: 1 # b\n---\n"]
)
def test_other_readmes_are_copied(tmp_path, readme):
    shards(tmp_path, SHARDS)
    put(tmp_path / "in/README.md", readme)
    assert (kept(tmp_path) / "README.md").read_text() == readme


def test_a_saved_dataset_with_an_emptied_shard_and_split(tmp_path):
    for name, letters in {"extra": "aaab", "train": "ab"}.items():
        save(tmp_path / f"source/data/{name}-00000-of-00001.jsonl", [{"text": letter} for letter in letters])
    before = datasets.load_dataset(str(tmp_path / "source"), cache_dir=str(tmp_path / "cache"))
    before.save_to_disk(tmp_path / "in", num_shards={"extra": 4, "train": 1})
    after = datasets.load_from_disk(kept(tmp_path))
    assert {split: "".join(rows["text"]) for split, rows in after.items()} == {"extra": "ab", "train": ""}
    for split, rows in after.items():
        assert {name: s.num_examples for name, s in rows.info.splits.items()} == {"extra": 2, "train": 0}
        assert not rows.info.download_checksums
        assert rows._fingerprint != datasets.load_from_disk(tmp_path / "in")[split]._fingerprint

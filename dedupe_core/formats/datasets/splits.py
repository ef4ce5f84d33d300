"""Which files make up each split of a Hugging Face dataset, by the rules that `load_dataset` documents."""

import posixpath
import re
from collections.abc import Collection, Mapping
from typing import Any

from fsspec.utils import glob_translate

Splits = dict[str, list[str]]
"""Each split's files, by their paths from the dataset's folder."""

_SHARD = re.compile(r"data/([^/]+)-\d{5}-of-\d{5}[^/]*")
_KEYWORDS = {
    "train": {"train", "training"},
    "validation": {"validation", "valid", "dev", "val"},
    "test": {"test", "testing", "eval", "evaluation"},
}


def splits_of(config: Mapping[str, Any], paths: Collection[str]) -> Splits:
    """Return the files of each split. `config` is an entry under `configs` in a dataset card, or is empty."""
    folder, listed = config.get("data_dir") or "", config.get("data_files")
    if not listed:
        below = {posixpath.relpath(path, folder or "."): path for path in _matching(folder, "**", paths)}
        return {split: [below[path] for path in found] for split, found in _by_name(below).items()}
    if isinstance(listed, list) and all(isinstance(entry, dict) for entry in listed):
        listed = {entry["split"]: entry["path"] for entry in listed}
    patterns = listed if isinstance(listed, dict) else {"train": listed}
    return {str(split): _matching(folder, globs, paths) for split, globs in patterns.items()}


def _matching(folder: str, globs: str | list[str], paths: Collection[str]) -> list[str]:
    found = []
    for glob in [globs] if isinstance(globs, str) else globs:
        pattern = re.compile(glob_translate(posixpath.normpath(posixpath.join(folder, glob))))
        found += sorted(filter(pattern.match, paths))
    return found


def _by_name(paths: Collection[str]) -> Splits:
    """Find splits by numbered shards, or else by keywords in folder names, or else in file names."""
    splits: Splits = {}
    for shard in filter(None, map(_SHARD.fullmatch, paths)):
        splits.setdefault(shard[1], []).append(shard[0])
    for part in (posixpath.dirname, posixpath.basename):
        splits = splits or {
            split: found
            for split, words in _KEYWORDS.items()
            if (found := [path for path in paths if words.intersection(re.split(r"[-._ 0-9/]", part(path)))])
        }
    return splits or {"train": list(paths)}

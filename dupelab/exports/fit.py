"""Whether a tool would match the pairs that a configuration does, and the nearest one that it can run.

Only keys that are named here may differ from their defaults, so a key that exports do not know is refused.
"""

import json
from collections.abc import Iterable
from functools import cache

import numpy as np

from dedupe_core.config import Config, Keep
from dedupe_core.config_model import ConfigModel
from dedupe_core.formats.base import Input
from dedupe_core.formats.streams import is_utf8
from dedupe_core.methods.exact import Exact
from dedupe_core.methods.minhash import (
    DEFAULT_THRESHOLD,
    PERMUTATION_BUDGET,
    MinHash,
    collision_probability,
)
from dupelab.exports.tools import Tool

CHARACTERS = 24
"""The shingle that stands in for words where a tool has none."""

_CONFIG_KEYS = ("input", "stage", "keep", "evidence")
_INPUT_KEYS: tuple[str, ...] = (
    "text",
    "id",
    "source",
    "vectors",
    "quotes",
    "skip_bad",
    "header",
    "match_placeholders",
)
_INPUT_KEYS += ("roles", "ignore_in_turns", "ignore_in_parts")  # a script stops at the first chat
_KEEP_KEYS: tuple[str, ...] = ("rule", "field", "seed", "clusters", "apart", "protect", "exempt")
_KEEP_KEYS += ("evaluation_stays", "times_as_text")
_STAGE_KEYS = ("shingle", "shingle_size", "fold_case", "strip_accents", "symbols", "bands", "rows", "seed")
# Without verification the threshold has no effect.
_VERIFYING_KEYS = ("verify", "threshold", "above")


def minhash_of(config: Config) -> MinHash | None:
    return next((stage for stage in config.stage if isinstance(stage, MinHash)), None)


def obstacles(config: Config, tool: Tool) -> list[str]:
    """Return clauses that say why the export would match other pairs than `config` does, if it would."""
    if not (stage := minhash_of(config)):
        return ["exports run MinHash, and the configuration has no such stage"]
    # Identical texts always collide, so MinHash alone does the work of an exact stage of the same scope.
    found = [
        f"it has no counterpart to stage {number} ({other.name})"
        for number, other in enumerate(config.stage, 1)
        if other is not stage and other != Exact(scope=stage.scope)
    ]
    if not tool.verifies and stage.verify:
        found.append("it accepts every collision, without checking the pair's Jaccard similarity")
    if not tool.verifies and config.keep.clusters != "connected":
        found.append("it chains matches into connected clusters")
    if not tool.takes_words and stage.shingle == "word":
        found.append("its shingles are characters, never words")
    if stage.bands < tool.min_bands:
        found.append(f"it needs at least {tool.min_bands} bands")
    if any("|" in name for name in (*config.input.text_fields, config.input.source or "")):
        found.append("it takes one name for a field, not several")
    unknown = [
        *_unusual(config, _CONFIG_KEYS),
        *_unusual(config.input, (*_INPUT_KEYS, *["encoding"] * is_utf8(config.input.encoding))),
        *_unusual(config.keep, _KEEP_KEYS),
        *_unusual(stage, _stage_keys(tool)),
    ]
    return found + [f"it has no counterpart to `{key}`" for key in unknown]


def nearest(config: Config, tool: Tool) -> Config:
    """The configuration that the tool can run with the most similar shingles and S-curve."""
    if stage := minhash_of(config):
        keys = stage.model_dump(include=set(_stage_keys(tool)))
        if stage.nothing_replaced:  # without that check, its low threshold would take far more
            keys["threshold"] = max(stage.threshold, DEFAULT_THRESHOLD)
    else:
        other = next((each for each in config.stage if hasattr(each, "shingling")), None)
        keys = other.model_dump(include={"shingle", "shingle_size"}) if other else {}
        keys |= {"threshold": DEFAULT_THRESHOLD if other else 0.95}
    stage = MinHash.model_validate(keys)
    changes: dict[str, object] = {"bands": max(stage.bands, tool.min_bands)}
    if stage.verify and not tool.verifies:
        bands, rows = unverified_bands(stage.threshold)
        changes = {"bands": bands, "rows": rows, "verify": False, "above": False}
        changes["threshold"] = DEFAULT_THRESHOLD
    if stage.shingle == "word" and not tool.takes_words:
        changes |= {"shingle": "char", "shingle_size": CHARACTERS}
    keep = config.keep.model_dump(include=set(_KEEP_KEYS))
    keep |= {} if tool.verifies else {"clusters": "connected"}
    keep |= {} if tool.tells_clusters else {"rule": "random", "field": None}
    return Config(
        input=Input.model_validate(config.input.model_dump(include=set(_INPUT_KEYS))),
        stage=(Exact(scope=stage.scope), stage.model_copy(update=changes)),
        keep=Keep.model_validate(keep),
    )


@cache
def unverified_bands(threshold: float) -> tuple[int, int]:
    """The bands and rows whose S-curve has the least area between it and a step at the threshold."""
    jaccard = (np.arange(1000) + 0.5) / 1000
    shapes = [
        (bands, rows)
        for rows in range(1, PERMUTATION_BUDGET + 1)
        for bands in range(1, PERMUTATION_BUDGET // rows + 1)
    ]
    return min(
        shapes,
        key=lambda shape: np.abs(collision_probability(jaccard, *shape) - (jaccard >= threshold)).sum(),
    )


def _stage_keys(tool: Tool) -> tuple[str, ...]:
    return (*_STAGE_KEYS, *_VERIFYING_KEYS, *["same_numbers"] * tool.verifies, *["scope"] * tool.takes_words)


def _unusual(table: ConfigModel, known: Iterable[str]) -> list[str]:
    values = table.model_dump(mode="json")
    return [
        key if isinstance(values[key], dict | list) else f"{key} = {json.dumps(values[key])}"
        for key, field in type(table).model_fields.items()
        if key not in known and getattr(table, key) != field.get_default(call_default_factory=True)
    ]

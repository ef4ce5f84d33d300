"""What earlier releases stored, rewritten as explicit keys of today's format that mean the same."""

import re
from collections.abc import Mapping
from typing import Any

V1_VECTOR_MARK = re.compile(" ?[\u2800-\u28ff]{8}\\Z")
"""What a study of format 1 put after each text to stand for its precomputed embedding."""

_CHAT_BOOKKEEPING = ["id", "type", "weight", "timestamp", "created_at", "tool_call_id"]


def config_from_v1(tables: Mapping[str, Any]) -> dict[str, Any]:
    """Tables of the wrong shape are passed on, for validation to explain."""
    upgraded = {**tables, "version": 2, "input": input_from_v1(tables.get("input", {}))}
    upgraded["keep"] = keep_from_v1(tables.get("keep", {}))
    if "reference" in tables:
        upgraded["reference"] = input_from_v1(tables["reference"])
    has_vectors = isinstance(upgraded["input"], Mapping) and upgraded["input"].get("vectors")
    stages = tables.get("stage", [{"method": "exact"}, {"method": "embedding" if has_vectors else "minhash"}])
    upgraded["stage"] = list(map(stage_from_v1, stages)) if isinstance(stages, list | tuple) else stages
    return upgraded


def input_from_v1(table: Any) -> Any:
    """Format 1 compared every turn of a chat, took placeholders for texts, and wanted a header."""
    chats = {"roles": ["all"], "ignore_in_turns": _CHAT_BOOKKEEPING, "ignore_in_parts": _CHAT_BOOKKEEPING}
    return _with_defaults(table, match_placeholders=True, header=True, **chats)


def keep_from_v1(table: Any) -> Any:
    """Format 1 knew nothing of splits, and ranked times as text."""
    if isinstance(table, Mapping) and table.get("field"):
        table = _with_defaults(table, times_as_text=True)
    return _with_defaults(table, evaluation_stays=False)


def stage_from_v1(table: Any) -> Any:
    """Format 1 had no symbols among its tokens. Only the stages that read tokens are told so."""
    if not isinstance(table, Mapping):
        return table
    method = table.get("method")
    if method in ("minhash", "simhash", "containment") or table.get("normalise") or table.get("same_numbers"):
        table = _with_defaults(table, symbols=False)
    return (
        _with_defaults(table, match_placeholders=True) if method == "exact" and table.get("field") else table
    )


def _with_defaults(table: Any, **defaults: Any) -> Any:
    return {**defaults, **table} if isinstance(table, Mapping) else table

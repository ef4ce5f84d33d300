"""Chats: lists of turns, each with a speaker, and how they become one text."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from dedupe_core.formats.values import BadRecord, as_string

ALL_ROLES = "all"
SYSTEM = "system"
TURN_BOOKKEEPING = ("id", "timestamp", "created_at", "tool_call_id")

_SPEAKER_KEYS = ("role", "from", "speaker")
_CONTENT_KEYS = ("content", "value", "text", "parts")
_USUAL_ROLES = {"human": "user", "developer": SYSTEM} | dict.fromkeys(("gpt", "ai", "model"), "assistant")
_TYPES_OF_TURN = ("human", "ai", SYSTEM, "tool")
"""LangChain names the speaker under `type`."""


def usual_role(name: str) -> str:
    """One name for each role, whichever chat format gave it: `human` is `user`, for example."""
    return _USUAL_ROLES.get(name := name.casefold(), name)


def role_of(value: Any) -> str | None:
    """The role of a turn, or None for any other value."""
    key = _speaker_key(value) if isinstance(value, dict) else None
    return key and usual_role(str(value[key]))


def roles_in(value: Any) -> Iterator[str]:
    """The role of every turn in a record, at any depth."""
    if role := role_of(value):
        yield role
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from roles_in(item)


def with_turns(value: Any, wanted: Callable[[str], bool]) -> Any:
    """A record, or a part of one, with None in place of each turn whose role is not wanted."""
    if role := role_of(value):
        return value if wanted(role) else None
    if isinstance(value, dict):
        return {key: with_turns(item, wanted) for key, item in value.items()}
    if isinstance(value, list) and value and isinstance(value[0], dict | list):
        return [with_turns(item, wanted) for item in value]
    return value


@dataclass(frozen=True)
class TextWriter:
    """Writes the value of a text field as text. A chat gets a line for each turn, such as `user: Hello`."""

    ignore_in_turns: tuple[str, ...] = TURN_BOOKKEEPING
    ignore_in_parts: tuple[str, ...] = ()

    def text(self, value: Any, field: str) -> str | None:
        if isinstance(value, dict) and not role_of(value):
            inner = ", ".join(f"{field}.{key}" for key in list(value)[:20])
            raise BadRecord(f"`{field}` holds an object, not text. Name one of its fields: {inner}")
        if isinstance(value, bytes):
            try:
                return value.decode()
            except UnicodeDecodeError:
                raise BadRecord(f"`{field}` is not valid UTF-8") from None
        return self._lines(value) if isinstance(value, list | dict) else as_string(value)

    def _lines(self, value: Any) -> str:
        """Tool calls, pictures and the like count too, or chats that differ in them would be identical."""
        if isinstance(value, list):
            return "\n".join(filter(None, map(self._lines, value)))
        if not isinstance(value, dict):
            return as_string(value) or ""
        ignored = self.ignore_in_turns if _speaker_key(value) else self.ignore_in_parts
        # Parquet gives every turn the keys of all the others, with nulls.
        rest = {key: item for key, item in value.items() if item is not None and key not in ignored}
        speaker = f"{rest.pop(key)}: " if (key := _speaker_key(rest)) else ""
        said = [self._lines(rest.pop(key)) for key in _CONTENT_KEYS if key in rest]
        if rest.get("type") == "text":  # it only says that the words are words
            del rest["type"]
        return speaker + "\n".join(filter(None, [*said, _spelled(rest)]))


def _speaker_key(value: Mapping[str, Any]) -> str | None:
    for key in _SPEAKER_KEYS:
        if value.get(key) is not None:
            return key
    return "type" if value.get("type") in _TYPES_OF_TURN else None


def _spelled(value: Any) -> str:
    if isinstance(value, dict):
        return " ".join(f"{key}: {_spelled(value[key])}" for key in sorted(value) if value[key] is not None)
    return " ".join(map(_spelled, value)) if isinstance(value, list) else as_string(value) or ""

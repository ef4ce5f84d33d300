"""A layout for TOML that stays short. `tomli_w` gives every digest a line, and every interval a table."""

from collections.abc import Iterator, Mapping
from typing import Any

import tomli_w

_WIDTH = 100


def toml_table(header: str, table: Mapping[str, Any]) -> str:
    return "\n".join([header, *_lines(table)]) + "\n"


def _lines(table: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in table.items():
        name = prefix + _key(key)
        line = f"{name} = {_inline(value)}"
        if len(line) <= _WIDTH or not value or not isinstance(value, Mapping | list):
            yield line
        elif isinstance(value, Mapping):
            yield from _lines(value, f"{name}.")
        else:
            items = [f"{_inline(item)}," for item in value]
            per_line = max(_WIDTH // (max(map(len, items)) + 2), 1)
            rows = (" ".join(items[start : start + per_line]) for start in range(0, len(items), per_line))
            yield from (f"{name} = [", *(f"    {row}" for row in rows), "]")


def _inline(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{_key(key)} = {_inline(each)}" for key, each in value.items()) + " }"
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    return tomli_w.dumps({"x": value}).removeprefix("x = ").removesuffix("\n")


def _key(key: str) -> str:
    return tomli_w.dumps({key: 0}).removesuffix(" = 0\n")

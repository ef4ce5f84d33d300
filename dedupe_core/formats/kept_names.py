"""What each input file is called under `kept/`. No name leads out of that folder."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from pathlib import PurePath

from dedupe_core.errors import DupelabError
from dedupe_core.execution.urls import is_web


def shared_depth(folders: Sequence[str]) -> int:
    """How many leading parts these absolute paths have in common."""
    levels = zip(*map(_parts, folders), strict=False)
    return len(list(takewhile(lambda parts: len(set(parts)) == 1, levels)))


def kept_name(path: str, shared: int) -> str:
    """Return a file's path under `kept/`, which is its path without the first `shared` parts."""
    return "/".join(_parts(path)[shared:])


def _parts(path: str) -> list[str]:
    """Split a path. A drive or host becomes a folder name, as `C:/data` would lead out of any folder."""
    parts = [part for part in path.split("/") if part]
    if is_web(path):
        return [parts[1].replace(":", "_"), *parts[2:]]
    return [path[0].upper(), *parts[1:]] if re.match("[A-Za-z]:(/|$)", path) else parts


def require_safe_names(names: list[str]) -> None:
    """Refuse names that clash, lead out of the output folder or cannot be stored."""
    for name, count in Counter(names).items():
        if count > 1:
            raise DupelabError(f"Two inputs would both be named {name!a} in the output. Give them two names.")
        path = PurePath(name)
        if (
            path.anchor
            or {"", ".", ".."} & {*name.split("/"), *path.parts}
            or re.search("[\ud800-\udfff]", name)
        ):
            raise DupelabError(f"The output cannot hold a file named {name!a}. Rename it.")

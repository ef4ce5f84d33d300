"""Published settings. Each is a configuration in `data/presets`, whose opening comment is its note."""

from itertools import takewhile
from pathlib import Path

from dedupe_core.config import Config
from dedupe_core.errors import DupelabError
from dupelab.resources import data_folder


def preset_names() -> list[str]:
    return sorted(path.stem for path in (data_folder() / "presets").glob("*.toml"))


def load_preset(name: str) -> Config:
    return Config.load(_path(name))


def preset_or_file(name: str) -> Config:
    return load_preset(name) if name in preset_names() else Config.load(name)


def preset_note(name: str) -> str:
    """What the preset does and where it departs from its source, as plain text with a line a paragraph."""
    lines = _path(name).read_text(encoding="utf-8").splitlines()
    comment = "\n".join(line[1:].strip() for line in takewhile(lambda line: line.startswith("#"), lines))
    return "\n\n".join(" ".join(paragraph.split()) for paragraph in comment.split("\n\n"))


def _path(name: str) -> Path:
    if name not in (names := preset_names()):
        raise DupelabError(f"There is no preset named {name!r}. The presets are {', '.join(names)}.")
    return data_folder() / "presets" / f"{name}.toml"

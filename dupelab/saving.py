"""Writing a report, script or configuration that the user has named. `ownership` has the rule."""

from pathlib import Path

from dedupe_core import ownership, storage
from dedupe_core.config import Config


def require_free(path: Path, overwrite: bool) -> None:
    ownership.require_free(storage.locate(path), "export", overwrite)


def replaces_config(path: Path) -> bool:
    """Whether a configuration stands there. Any other file is refused: it could be a corpus or a study."""
    if not path.exists():
        return False
    Config.load(path)
    return True


def save_text(path: Path, text: str, overwrite: bool) -> None:
    ownership.save(storage.locate(path), text.encode(errors="replace"), "export", overwrite)

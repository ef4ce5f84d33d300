"""Writing a report, script or configuration that the user has named. `ownership` has the rule."""

from pathlib import Path

from dedupe_core.execution import ownership, storage


def require_free(path: Path, overwrite: bool) -> None:
    ownership.require_free(storage.locate(path), "export", overwrite)


def replaces_config(path: Path) -> bool:
    """Whether a configuration that dupelab wrote stands there, unchanged. Any other file is refused."""
    place = storage.locate(path)
    ownership.require_free(place, "configuration", overwrite=True)
    return place.exists()


def save_text(path: Path, text: str, overwrite: bool) -> None:
    ownership.save(storage.locate(path), text.encode(errors="replace"), "export", overwrite)

"""Choose a deduplication setting from a few minutes of labelling, then run it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dedupe_core.config import Config
    from dedupe_core.errors import DupelabError
    from dedupe_core.pipeline.record import Record
    from dupelab.api.in_memory import Deduplicated, deduplicate
    from dupelab.api.runs import apply, find, run
    from dupelab.api.study import Study, scan
    from dupelab.exports import export

__all__ = [
    "Config",
    "Deduplicated",
    "DupelabError",
    "Record",
    "Study",
    "apply",
    "deduplicate",
    "export",
    "find",
    "run",
    "scan",
]

_HOMES = {
    "dedupe_core.config": ("Config",),
    "dedupe_core.errors": ("DupelabError",),
    "dedupe_core.pipeline.record": ("Record",),
    "dupelab.api.runs": ("apply", "find", "run"),
    "dupelab.exports": ("export",),
    "dupelab.api.in_memory": ("Deduplicated", "deduplicate"),
    "dupelab.api.study": ("Study", "scan"),
}


def __getattr__(name: str) -> Any:
    """Names load on first use, so that the command line starts at once."""
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module 'dupelab' has no attribute {name!r}")

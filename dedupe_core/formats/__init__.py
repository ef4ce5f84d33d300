"""The file formats that a corpus can come in."""

from dedupe_core.formats.inspection import Preview, check_input, preview, require_cuttable
from dedupe_core.formats.listing import list_files
from dedupe_core.formats.registry import format_of

__all__ = ["Preview", "check_input", "format_of", "list_files", "preview", "require_cuttable"]

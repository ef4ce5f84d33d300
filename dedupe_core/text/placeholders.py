"""Texts that only say that there is no text."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

LONGEST_PLACEHOLDER = 80
"""In bytes."""

_NULL = r"nan|nat|null|nil|none|undefined|#?n/?a|n\.a|\\n|missing|unknown|empty|not (available|applicable)"
_ABSENT = r"no \w+ (available|provided|found)|\w+ (not |un)available"
_BRACKETED = r"\[[^\]]*\]|\([^)]*\)|<[^>]*>|\{[^}]*\}"
_ONE = rf"""["']?({_NULL}|{_ABSENT}|{_BRACKETED}|[-–—?.]+|""|'')\.?["']?"""
# Joined fields may each hold one.
PLACEHOLDER = rf"(?i)^\s*{_ONE}(\s*\n\n\s*{_ONE})*\s*$"


def are_placeholders(texts: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """For each text, whether it is a usual spelling of null, or is short and wholly in brackets."""
    found = pc.binary_length(texts).fill_null(0).to_numpy() <= LONGEST_PLACEHOLDER
    if len(short := np.flatnonzero(found)):
        found[short] = pc.match_substring_regex(texts.take(short), PLACEHOLDER).fill_null(False)
    return found

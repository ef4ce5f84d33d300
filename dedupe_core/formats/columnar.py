"""The columnar formats, under the names by which the registry loads them."""

from dedupe_core.formats.arrow import Arrow
from dedupe_core.formats.parquet import Parquet

__all__ = ["Arrow", "Parquet"]

"""The index of a pandas frame that was saved as a range, which cannot have the gaps of removed rows."""

import json
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
import pyarrow as pa


@dataclass(frozen=True)
class RangeIndex:
    name: Any
    ids: range
    column: str
    """The name of the column that will hold the ids."""

    @classmethod
    def of(cls, schema: pa.Schema, rows: int | None) -> "RangeIndex | None":
        """Return the schema's range index, if any. As pandas does, ignore one that does not fit `rows`."""
        try:
            (index,) = schema.pandas_metadata["index_columns"]
            name, ids = index["name"], range(index["start"], index["stop"], index["step"])
        except (KeyError, TypeError, ValueError):
            return None
        if rows not in (None, len(ids)):
            return None
        spare = (f"__index_level_{level}__" for level in count())
        usable = name is not None and str(name) not in schema.names
        return cls(name, ids, str(name) if usable else next(n for n in spare if n not in schema.names))

    @property
    def counts_rows(self) -> bool:
        """Whether it is the index that pandas gives to any frame, or a slice of that."""
        return self.name is None and self.ids.step == 1

    def added_to(self, schema: pa.Schema) -> pa.Schema:
        """Return the schema with the index as a last column, as pandas saves any other index."""
        pandas = schema.pandas_metadata
        about = {"name": self.name, "field_name": self.column, "pandas_type": "int64", "numpy_type": "int64"}
        pandas |= {
            "index_columns": [self.column],
            "columns": [*pandas["columns"], about | {"metadata": None}],
        }
        metadata = schema.metadata | {b"pandas": json.dumps(pandas).encode()}
        return schema.append(pa.field(self.column, pa.int64())).with_metadata(metadata)

    def at(self, rows: np.ndarray) -> pa.Array:
        return pa.array(self.ids.start + self.ids.step * rows, pa.int64())

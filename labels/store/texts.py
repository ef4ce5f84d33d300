"""The `texts` table. A text that was ever assigned to a reviewer or labelled outlives a rescan."""

import json
from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from dedupe_core.text.documents import field_column
from labels.store.database import Connection


def add_texts(connection: Connection, documents: pa.Table, show: tuple[str, ...] = ()) -> None:
    """Store the texts that are new.

    `documents` has `digest`, `id`, `source` and `text`, and a column for each field in `show`.
    """
    shown = {name: documents[field_column(name)] for name in show}
    pictures = [column for column in shown.values() if pa.types.is_large_binary(column.type)]
    words = {name: column for name, column in shown.items() if pa.types.is_large_string(column.type)}
    fields = [json.dumps(row) for row in pa.table(words).to_pylist()] if words else pa.nulls(len(documents))
    rows = documents.select(["digest", "id", "source", "text"])
    rows = rows.append_column("fields", [fields] if words else fields)
    rows = rows.append_column("image", pictures[0] if pictures else pa.nulls(len(documents)))
    connection.register("new_texts", rows)
    connection.execute(
        "INSERT INTO texts SELECT * FROM new_texts WHERE digest NOT IN (SELECT digest FROM texts)"
    )


def replace_texts(connection: Connection, documents: pa.Table, show: tuple[str, ...]) -> None:
    """Store a scan's texts, and delete the earlier ones that no label or assignment refers to."""
    connection.register("new_digests", documents.select(["digest"]))
    connection.execute("""
        WITH named AS (SELECT pair FROM labels UNION SELECT pair FROM offers),
        needed AS (SELECT ('0x' || unnest(string_split(pair, '-')))::UBIGINT AS digest FROM named)
        DELETE FROM texts
        WHERE digest IN (SELECT digest FROM new_digests) OR digest NOT IN (SELECT digest FROM needed)
    """)
    add_texts(connection, documents, show)


def read_texts(connection: Connection, digests: Iterable[int]) -> dict[int, dict[str, Any]]:
    """Return the fields of `labels.texts.Text` for each of these digests that is stored."""
    wanted = ",".join(str(int(digest)) for digest in set(digests))
    if not wanted:
        return {}
    # Finding the rows first spares reading every text.
    found = connection.execute(f"SELECT rowid FROM texts WHERE digest IN ({wanted})").fetchall()
    rows = ",".join(str(row) for (row,) in found) or "-1"
    query = f"SELECT digest, id, text, source, fields, image FROM texts WHERE rowid IN ({rows})"
    return {
        digest: {"id": id_, "text": text, "source": source, "image": image}
        | {"fields": {k: v for k, v in json.loads(fields or "{}").items() if v}}
        for digest, id_, text, source, fields, image in connection.execute(query).fetchall()
    }


def read_ids(connection: Connection, scanned: bool) -> list[pa.Table]:
    """Return tables of `id` and `digest`: the stored texts, then a scan's documents and their copies."""
    tables = ["texts", "documents", "aliases"] if scanned else ["texts"]
    return [connection.sql(f"SELECT id, digest FROM {table}").to_arrow_table() for table in tables]

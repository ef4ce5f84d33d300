"""The `offers` table: which pair was assigned to which reviewer, how it was drawn, and when."""

import time
from collections.abc import Sequence

import pyarrow as pa

from labels.store.database import Connection
from labels.verdicts import reviewer_key


def add_assignments(
    connection: Connection, pairs: Sequence[str], drawn: Sequence[str], reviewer: str
) -> None:
    """Record that the pairs with these keys were handed out now. An empty name reserves them for nobody."""
    connection.register("chosen", pa.table({"pair": pairs, "drawn": drawn}))
    values = [reviewer_key(reviewer), time.time()]
    connection.execute("INSERT INTO offers SELECT pair, ?, drawn, ? FROM chosen", values)


def release_assignments(connection: Connection, reviewer: str) -> None:
    connection.execute("UPDATE offers SET reviewer = '' WHERE reviewer = ?", [reviewer_key(reviewer)])


def assigned_to_others(connection: Connection, reviewer: str, seconds: float, drawn: str = "") -> set[str]:
    """Return the keys that other reviewers got in the last `seconds`, if their `drawn` starts with this."""
    query = "SELECT pair FROM offers WHERE reviewer NOT IN (?, '') AND time > ? AND starts_with(drawn, ?)"
    values = [reviewer_key(reviewer), time.time() - seconds, drawn]
    return {key for (key,) in connection.execute(query, values).fetchall()}


def how_drawn(connection: Connection) -> dict[str, str]:
    """Return how each pair that was ever handed out was first drawn, by its key."""
    return dict(connection.execute("SELECT pair, drawn FROM offers ORDER BY time DESC").fetchall())

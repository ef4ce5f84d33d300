"""The `labels` table: an append-only log of every label that was given or withdrawn."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime

import pandas as pd
import pyarrow as pa

from dedupe_core.errors import DupelabError
from labels.store.database import Connection
from labels.verdicts import VERDICTS, Label


def append_labels(connection: Connection, labels: Sequence[Label], reviewer: str, model: bool) -> None:
    if not reviewer.strip():
        raise DupelabError("A reviewer needs a name.")
    if unknown := {label.verdict for label in labels} - {*VERDICTS, None}:
        raise DupelabError(f"{unknown.pop()!r} is not a label. The labels are {', '.join(VERDICTS)}.")
    events = {label.event: asdict(label) for label in labels}
    if not events:
        return
    connection.register("incoming", pa.Table.from_pylist(list(events.values())))
    connection.execute(
        """INSERT INTO labels BY NAME
        SELECT *, (SELECT count(*) FROM labels) + row_number() OVER () AS number,
            ? AS time, ? AS reviewer, ? AS model
        FROM incoming WHERE event NOT IN (SELECT event FROM labels)""",
        [datetime.now(UTC).isoformat(timespec="seconds"), reviewer.strip(), model],
    )


def read_log(connection: Connection) -> pd.DataFrame:
    return connection.sql("FROM labels ORDER BY number").to_arrow_table().to_pandas()


def log_length(connection: Connection) -> int:
    return connection.execute("SELECT count(*) FROM labels").fetchall()[0][0]

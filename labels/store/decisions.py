"""The `approvals` and `audits` tables. Their rows hold JSON, which `labels.decisions` parses."""

from labels.store.database import Connection


def add_approval(connection: Connection, config: str, basis: str) -> None:
    connection.execute("INSERT INTO approvals SELECT count(*) + 1, ?, ? FROM approvals", [config, basis])


def read_approvals(connection: Connection) -> list[tuple[int, str, str]]:
    """Return each approval's number, configuration and basis, the newest first."""
    return connection.execute("SELECT number, config, basis FROM approvals ORDER BY number DESC").fetchall()


def add_audit(connection: Connection, name: str, audit: str) -> None:
    connection.execute("INSERT INTO audits VALUES (?, ?)", [name, audit])


def read_audits(connection: Connection) -> list[str]:
    """Return the audits, the newest first."""
    return [row for (row,) in connection.execute("SELECT audit FROM audits ORDER BY rowid DESC").fetchall()]

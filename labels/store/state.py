"""The small values in the `meta` table, as one typed model."""

import json
from typing import Any

from pydantic import BaseModel, Field

from dedupe_core.config import Digest, parse
from labels.intervals import DEFAULT_FLOOR
from labels.store.database import Connection, put
from labels.verdicts import Policy

_OVERLAP_SAMPLE = "overlap:"


class State(BaseModel, frozen=True):
    """Each field is stored under its own name, except `overlap_samples`, which has a row for each run."""

    study: str = ""
    """A random identifier of the study."""
    revision: str | None = None
    """Changes whenever the pool does. It is None before the first scan."""
    policy: Policy = Field(default_factory=Policy)
    floor: float | None = Field(None, ge=0, le=1)
    """None until somebody sets it."""
    overlap: float = Field(0.1, ge=0, le=1)
    """The share of pairs that every reviewer is asked about."""
    guide: str = ""
    protected: dict[str, list[str]] = Field(default_factory=dict)
    """The digests of each protected family's members, under the digest of its first member."""
    traced: list[str] = Field(default_factory=list)
    """A digest of each protected family whose members have all been found, and of the corpus searched."""
    absent: list[str] = Field(default_factory=list)
    """The protected families of which the corpus that was last searched holds no text."""
    exempt: list[Digest] = Field(default_factory=list)
    """The digests of the protected groups of identical texts, of which every copy stays."""
    runs: list[str] = Field(default_factory=list)
    """The folders of the runs that were started or opened from the study, the newest first."""
    overlap_samples: dict[str, list[tuple[int, int]]] = Field(default_factory=dict)
    """For each run, the digests of the sampled pairs of a document and an evaluation item."""

    def floor_or(self, default: float = DEFAULT_FLOOR) -> float:
        return default if self.floor is None else self.floor


def read_state(connection: Connection) -> State:
    rows = connection.execute("SELECT key, value FROM meta WHERE key NOT IN ('plan', 'facts')").fetchall()
    values = {key: json.loads(value) for key, value in rows}
    samples = {
        key.removeprefix(_OVERLAP_SAMPLE): pairs
        for key, pairs in values.items()
        if key.startswith(_OVERLAP_SAMPLE)
    }
    return parse(State, values | {"overlap_samples": samples}, "study")


def update_state(connection: Connection, **values: Any) -> None:
    """Check and store new values for some fields of `State`."""
    for key, value in parse(State, values, "study").model_dump(mode="json", include=set(values)).items():
        put(connection, key, value)


def put_overlap_sample(connection: Connection, run: str, pairs: list[tuple[int, int]]) -> None:
    put(connection, _OVERLAP_SAMPLE + run, pairs)

"""Families are the groups of texts that chains of near pairs join. A protected one is spared whole."""

import pandas as pd

from dedupe_core.kernels.hashing import from_hex, to_hex
from labels.pool.pool import Pool


def largest_families(pool: Pool, count: int = 50) -> pd.DataFrame:
    """Return the `id`, `digest`, `source` and `family_size` of each large family's first member.

    The index is that member's row in `pool.documents`, which also identifies the family.
    """
    documents = pool.documents
    firsts = documents[(documents["family"] == documents.index) & (documents["family_size"] > 1)]
    return firsts.nlargest(count, "family_size")[["id", "digest", "source", "family_size"]]


def members(pool: Pool, family: int) -> pd.DataFrame:
    """Return the family's rows of `pool.documents`. If the scan sampled anchors, some can be missing."""
    return pool.documents[pool.documents["family"] == family]


def is_protected(pool: Pool, protected: dict[str, list[str]]) -> pd.Series:
    """Return whether each row of `pool.documents` is in a protected family.

    One protected member is enough, since a rescan can add members to a family.
    """
    digests = from_hex(digest for family in protected.values() for digest in family)
    families = pool.documents["family"]
    return families.isin(families[pool.documents["digest"].isin(digests)])


def with_protection(
    protected: dict[str, list[str]], pool: Pool, family: int, on: bool
) -> dict[str, list[str]]:
    """Return `State.protected` with this family added, or taken out."""
    digests = [to_hex(digest) for digest in members(pool, family)["digest"].tolist()]
    # After a rescan the family can have another first member, so older entries are known by shared members.
    own = set(digests)
    others = {name: old for name, old in protected.items() if own.isdisjoint(old)}
    earlier = [digest for name, old in protected.items() if name not in others for digest in old]
    return others | ({digests[0]: list(dict.fromkeys(digests + earlier))} if on else {})

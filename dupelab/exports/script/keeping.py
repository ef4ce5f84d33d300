"""Which copy of a cluster stays, and the removals that reviewers ruled out."""

import re
from collections.abc import Container, Iterable
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

from dupelab.exports.script.job import Job, Location, digest_of

Removals = dict[Location, Location | None]
"""Each removed document, with the one kept in its stead where the tool tells."""


class Copy(NamedTuple):
    location: Location
    digest: str
    length: int
    rank: Any


def in_keep_order(job: Job, locations: Container[Location]) -> list[Copy]:
    """Return the documents at these locations, sorted so that of two that match, the earlier stays."""
    copies = [
        Copy(each.location, digest_of(each.text), len(each.text), each.rank)
        for file in range(len(job.files))
        for each in job.documents(file)
        if each.location in locations
    ]
    match job.setting.rule:
        case "longest":
            copies.sort(key=lambda copy: -copy.length)
        case "last":
            copies.reverse()
        case "random":
            copies.sort(key=lambda copy: digest_of(f"{job.setting.seed} {copy.location}"))
        case "highest" | "lowest":
            ranks: dict[Location, Any] = {c.location: str(c.rank) for c in copies if c.rank not in (None, "")}
            for read in (float,) if job.setting.times_as_text else (float, instant, duration):
                with suppress(ValueError):  # other dates, and names, rank as text
                    ranks = {location: read(rank) for location, rank in ranks.items() if rank != "nan"}
                    break
            ranked = [copy for copy in copies if copy.location in ranks]
            ranked.sort(key=lambda copy: ranks[copy.location], reverse=job.setting.rule == "highest")
            copies = ranked + [copy for copy in copies if copy.location not in ranks]
    return copies


def instant(text: str) -> float:
    if not (time := datetime.fromisoformat(text.strip().replace("Z", "+00:00"))).tzinfo:
        raise ValueError(f"{text} has no offset from UTC")
    return time.timestamp()


def duration(text: str) -> float:
    if not (parts := re.fullmatch(r"(?:(\d+) days?,? )?(\d+):(\d\d)(?::(\d\d(?:\.\d+)?))?", text.strip())):
        raise ValueError(f"{text} is no duration")
    return sum(
        float(part or 0) * unit for part, unit in zip(parts.groups(), (86400, 3600, 60, 1), strict=True)
    )


def keep_one_of_each(job: Job, members: Iterable[tuple[Location, int]]) -> Removals:
    """Choose the removals, given each clustered document with the number of its cluster."""
    numbers = dict(members)
    clusters: dict[int, list[Copy]] = {}
    for copy in in_keep_order(job, numbers):
        clusters.setdefault(numbers[copy.location], []).append(copy)
    protected, apart = set(job.setting.protect), dict[str, list[str]]()
    for first, second in job.setting.apart:
        apart.setdefault(first, []).append(second)

    removals: Removals = {}
    for cluster in clusters.values():
        keeper, firsts = cluster[0], {copy.digest: copy for copy in reversed(cluster)}
        spared = set() if protected.isdisjoint(firsts) else set(firsts)
        for first in sorted(firsts.keys() & apart.keys()):
            for second in apart[first]:
                if second in firsts and spared.isdisjoint([first, second]):
                    spared.add(first if second == keeper.digest else second)
        for copy in cluster:
            if (kept := firsts[copy.digest] if copy.digest in spared else keeper) is not copy:
                removals[copy.location] = kept.location
    return removals

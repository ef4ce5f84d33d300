"""Finding every member of the protected families.

A study of a large corpus holds only some members of a family, and a rescan can bring new ones.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from dedupe_core.config import Config
from dedupe_core.corpus.shards import ingest
from dedupe_core.execution import storage
from dedupe_core.execution.runner import Progress, Resources, open_runner
from dedupe_core.formats.listing import list_input
from dedupe_core.kernels.hashing import from_hex, to_hex
from dedupe_core.methods.exact import Exact
from dedupe_core.pipeline.stages import run_stages
from labels.decisions.evidence import corpus_digest, digest
from labels.pool.plan import Plan
from labels.scan.trials import FAMILY
from labels.store.snapshot import Snapshot
from labels.store.state import read_state, update_state
from labels.store.stored import StoredStudy


def needs_tracing(now: Snapshot) -> bool:
    """Whether a protected family may have members in the scanned corpus that are not yet listed."""
    return any(_mark(now, members) not in now.state.traced for members in now.state.protected.values())


def trace_families(study: StoredStudy, progress: Progress) -> Snapshot:
    """List all members of the protected families, and return the study as it then is.

    If the study holds only a sample of the corpus, this reads the corpus once.
    """
    if not needs_tracing(now := study.snapshot()):
        return now
    if now.pool.facts.projected:
        digests, families = _corpus_families(now.pool.plan, study.path, progress)
    else:
        digests, families = (now.pool.documents[name].to_numpy() for name in ("digest", "family"))

    def known(members: list[str]) -> np.ndarray:
        return np.isin(digests, from_hex(members))

    def whole(members: list[str]) -> list[str]:
        found = np.unique(digests[np.isin(families, families[known(members)])])
        return list(dict.fromkeys([*members, *map(to_hex, found.tolist())]))

    with study.store.writing() as connection:
        protected = {name: whole(members) for name, members in read_state(connection).protected.items()}
        traced = [_mark(now, members) for members in protected.values()]
        absent = [name for name, members in protected.items() if not known(members).any()]
        update_state(connection, protected=protected, traced=traced, absent=absent)
    return study.snapshot()


def _corpus_families(plan: Plan, beside: Path, progress: Progress) -> tuple[np.ndarray, np.ndarray]:
    """Return each document's digest, and the number of the document that heads its family."""
    config = Config(stage=(Exact(), FAMILY.stage), keep=FAMILY.keep)
    with (
        TemporaryDirectory(prefix=f".{beside.name}.", dir=beside.parent) as folder,
        open_runner(storage.locate(folder), Resources(), progress) as runner,
    ):
        corpus = ingest(runner, list_input(plan.inputs).files, plan.input, ())
        return corpus.digests, run_stages(runner, corpus, config, np.zeros(len(corpus), bool)).representatives


def _mark(now: Snapshot, members: list[str]) -> str:
    return digest([corpus_digest(now), now.pool.plan.input.roles, members])

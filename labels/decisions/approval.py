"""The task of approving a setting: `Study.approvals`."""

import getpass
import json
import shlex
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import xxhash

from dedupe_core.config import Config
from dedupe_core.errors import DupelabError
from dedupe_core.formats.base import Input
from dedupe_core.kernels.hashing import to_hex
from dedupe_core.methods.exact import Exact
from labels.decisions.families import with_protection
from labels.estimates.comparing import Comparing
from labels.estimates.figures import setting_json
from labels.estimates.impact import heavily_reduced_sources
from labels.pool.pool import Pool
from labels.pool.settings import Setting
from labels.store.decisions import add_approval, read_approvals
from labels.store.snapshot import Snapshot
from labels.store.state import read_state, update_state
from labels.store.stored import StoredStudy
from labels.verdicts import with_verdicts

EXACT = Exact().name
MAX_CONCERNS = 5
"""How many concerns are spelled out when the user is asked to confirm."""

# Stored approvals hold a digest of exactly these keys of `[input]`, in this order, so they must not change.
_DIGESTED_KEYS = ("text", "id", "source", "vectors", "encoding", "quotes", "skip_bad")
# These keys decide which texts are read too. They are compared with the approved configuration's instead.
_COMPARED_KEYS = {"roles", "format", "header"}


class NeedsConfirmation(DupelabError):
    """The approval has consequences that need an explicit yes."""


@dataclass(frozen=True)
class Proposal:
    """A configuration that is ready to be approved."""

    name: str
    config: Config
    floor: float
    concerns: list[str]
    """Sentences on the consequences that the user must confirm."""
    supported: bool
    """Whether the labels show that its removal precision is at least the floor."""

    @property
    def warning(self) -> str:
        return " ".join(self.concerns[:MAX_CONCERNS])


@dataclass(frozen=True)
class Approval:
    number: int
    config: Config
    outdated: list[str]
    """Which of "labels" and "corpus" have changed since the approval."""


class Approvals:
    """Turns a setting or a preset into a configuration with the reviewers' verdicts and the evidence."""

    def __init__(self, study: StoredStudy, comparing: Comparing) -> None:
        self._study, self._comparing = study, comparing

    def propose(
        self,
        name: str | None = None,
        floor: float | None = None,
        by: str | None = None,
        preset: Config | None = None,
    ) -> Proposal:
        """Prepare the approval of a setting, of `exact` matching alone, or by default of the recommended one.

        `floor` replaces the study's floor for this call, and `by` is who approves. `preset` is the published
        configuration called `name`, if there is one. It is proposed if the study has no setting of that name.
        """
        now, comparison = self._study.snapshot(), self._comparing.compare(floor)
        pool, floor = now.pool, comparison.floor
        if not (name := name or comparison.recommended):
            raise DupelabError(
                f"No setting is recommended. {comparison.advice.summary} "
                f"{comparison.advice.next_step} You can also name a setting, or approve `{EXACT}`."
            )
        estimates: dict[str, Any] = {}
        if name == EXACT:
            config, unmeasured, concerns, supported = Config(stage=(Exact(),)), [], [], True
        elif preset and name not in pool.settings:
            config, supported = preset, False
            unmeasured = [stage.describe() for stage in preset.stage if stage.name != EXACT]
            concerns = [f"The study has no figures for it as a whole. It runs: {'; '.join(unmeasured)}."]
            concerns += _source_concerns(pool, [each.name for each in Setting.within(preset, name)])
        else:
            setting = pool.setting(name)
            figures = (comparison if setting.listed else self._comparing.compare(floor, [name]))[name]
            config, unmeasured = setting.config(pool.plan.input), setting.companions()
            concerns, supported = self.concerns(name, now), figures.qualifies
            estimates = {key: setting_json(figures)[key] for key in ("pairs", "removals")}
        evidence = {
            "setting": name,
            "approved_by": by or getpass.getuser(),
            "approved_at": datetime.now(UTC).isoformat(timespec="seconds"),
            "recommended": name == comparison.recommended,
            "min_precision": floor,
            "labels": comparison.labels,
            "model_labelled": int(now.labels["model"].sum()),
            "reviewers": sorted(set(now.standing["reviewer"])),
            "policy": now.policy.model_dump(),
            "estimates": _without_nulls(estimates) | {"projected": comparison.projected},
            "unmeasured_stages": unmeasured,
            "corpus": {
                "inputs": list(pool.plan.inputs),
                "documents": pool.facts.documents,
                "fingerprint": _basis(now)["corpus"],
            },
        }
        config = self.adapt(config).model_copy(update={"evidence": evidence})
        return Proposal(name, config, floor, concerns, supported)

    def approve(self, proposal: Proposal, confirmed: bool = False) -> Config:
        """Record the approval and return its configuration. A proposal with concerns must be `confirmed`."""
        if proposal.concerns and not confirmed:
            raise NeedsConfirmation(f"{proposal.name} needs an explicit yes. {proposal.warning}")
        basis = _basis(self._study.snapshot())
        with self._study.store.writing() as connection:
            add_approval(connection, json.dumps(proposal.config.tables()), json.dumps(basis))
        return proposal.config

    def adapt(self, config: Config) -> Config:
        """Return the configuration as it should run on the study's corpus.

        It reads the corpus as the scan did, and spares the pairs told apart and the protected texts.
        """
        now = self._study.snapshot()
        keep = with_verdicts(config.keep, now.labels, now.state.protected)
        keep = keep.model_copy(update={"exempt": tuple(sorted({*keep.exempt, *now.state.exempt}))})
        return config.model_copy(update={"input": now.pool.plan.input, "keep": keep})

    def concerns(self, name: str, now: Snapshot) -> list[str]:
        """Return a sentence for each consequence of approving this setting that needs an explicit yes."""
        if name == EXACT:
            return []
        found = _source_concerns(now.pool, [name])
        if unmeasured := now.pool.setting(name).companions():
            found.insert(0, f"It also runs stages that its figures leave out: {'; '.join(unmeasured)}.")
        return found

    def history(self) -> list[Approval]:
        """Return every approval, the newest first."""
        with self._study.store.reading() as connection:
            rows = read_approvals(connection)
        if not rows:
            return []
        now = self._study.snapshot()
        current, approvals = _basis(now), []
        for number, tables, basis in rows:
            config = Config.model_validate_json(tables)
            changed = {part: current[part] != digest for part, digest in json.loads(basis).items()}
            changed["corpus"] |= _compared(config.input) != _compared(now.pool.plan.input)
            approvals.append(Approval(number, config, [part for part in changed if changed[part]]))
        return approvals

    def protect(self, family: int, now: Snapshot, on: bool = True) -> None:
        """Make later approvals spare a family of the snapshot's pool, or with `on=False` no longer."""
        with self._study.store.writing() as connection:
            protected = with_protection(read_state(connection).protected, now.pool, family, on)
            update_state(connection, protected=protected)

    def exempt(self, digest: str | int, on: bool = True) -> None:
        """Make later approvals keep every copy of the text with this digest, or with `on=False` no longer."""
        name = digest.strip().lower() if isinstance(digest, str) else to_hex(int(digest))
        self._study.store.create()
        with self._study.store.writing() as connection:
            others = set(read_state(connection).exempt) - {name}
            update_state(connection, exempt=sorted(others | {name} if on else others))


def run_command(approved: Config, file: str | Path) -> str:
    """Return the shell command that runs an approved configuration, saved as `file`, on its corpus."""
    inputs = approved.evidence["corpus"]["inputs"]
    return shlex.join(["dupelab", "run", *inputs, "--config", str(file), "--out", "deduplicated"])


def _source_concerns(pool: Pool, names: list[str]) -> list[str]:
    judged = (pool.judged[name] for name in names if name in pool.judged)
    return [sentence for each in judged for sentence in heavily_reduced_sources(pool, each)]


def _basis(now: Snapshot) -> dict[str, str]:
    """Return digests of the labels and of the corpus, which later show whether an approval is outdated."""
    labels, options = now.labels, now.pool.plan.input.model_dump(mode="json")
    reading = {key: options[key] for key in _DIGESTED_KEYS} | {"encoding": options["encoding"] or "utf-8"}
    parts = {
        "labels": sorted(
            zip(labels.index, labels["duplicate"].fillna(0.5), labels["wrong_copy"], strict=True)
        ),
        "corpus": [list(now.pool.facts.files.values()), reading],
    }
    return {name: xxhash.xxh3_128_hexdigest(json.dumps(part).encode()) for name, part in parts.items()}


def _compared(options: Input) -> dict[str, Any]:
    return options.model_dump(include=_COMPARED_KEYS)


def _without_nulls(table: dict[str, Any]) -> dict[str, Any]:
    """Drop the None values at every depth, since TOML has no null."""
    return {
        key: _without_nulls(value) if isinstance(value, dict) else value
        for key, value in table.items()
        if value is not None
    }

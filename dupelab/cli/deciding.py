"""`approve` and `audit`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option
from typer import confirm as ask

from dedupe_core.wording import counted
from dupelab.cli import options
from dupelab.cli.terminal import confirm, percent, progress_bar, say

if TYPE_CHECKING:
    from labels.audit import Result


def approve(
    name: Annotated[str | None, Argument(help="A setting, or `exact`. Default: the recommended one.")] = None,
    out: Annotated[Path, Option(metavar="FILE", help="Where to write the configuration.")] = Path(
        "dedupe.toml"
    ),
    study: options.StudyPath = options.STUDY,
    min_precision: options.Floor = options.FLOOR,
    reviewer: Annotated[
        str | None, Option(metavar="NAME", help="Who approves (default: your login).")
    ] = None,
    yes: Annotated[bool, Option("--yes", help="Answer yes to every question.")] = False,
) -> None:
    """Record an approval, and write its configuration."""
    from dupelab.saving import replaces_config
    from labels import approval
    from labels.study import Study

    opened = Study(study)
    proposal = approval.propose(opened, name, min_precision, reviewer)
    if proposal.concerns:
        confirm(f"{proposal.warning} Approve {proposal.name} all the same?", yes)
    if replaces_config(out):
        confirm(f"{out} exists. Replace it?", yes)
    config = approval.approve(opened, proposal, confirmed=True)
    config.save(out)
    say(f"Approved {proposal.name}, and wrote {out}.")
    if not proposal.supported:
        say(f"The labels do not show that {min_precision:.0%} of its removals are right.")
    say(f"Run it with:\n  {approval.run_command(config, out)}")


def audit(
    folder: Annotated[str, Argument(metavar="DIR", help="What `find` or `run` wrote.")],
    study: options.StudyPath = options.STUDY,
    size: Annotated[
        int | None, Option("-n", "--size", min=1, help="How many to draw (default: 100).")
    ] = None,
    everything: Annotated[bool, Option("--all", help="Queue every removal, the riskiest first.")] = False,
    fresh: Annotated[bool, Option("--fresh", help="Draw again, although the run has an audit.")] = False,
) -> None:
    """Queue a random sample of a run's removals for labelling; later, show what was found."""
    from dedupe_core.record import Record
    from labels import audit as auditing
    from labels.study import Study

    opened, record = Study(study), Record.open(folder)
    current = None if fresh else auditing.audit_of(opened, record, complete=everything)
    if not current:
        if not (everything or size):
            everything = _review_them_all(len(auditing.auditable(record)))
        size = size or auditing.DEFAULT_SIZE
        with progress_bar() as progress:
            current = auditing.start_audit(opened, folder, size, everything, progress)
    result = auditing.recorded_result(opened, current)
    _print_audit(result)
    if result.rejected:
        say(f"To spare the rejected ones, run again with --config {record.folder / auditing.NEXT_CONFIG}")


def _review_them_all(count: int) -> bool:
    from labels.audit import DEFAULT_SIZE, FEW

    if not DEFAULT_SIZE < count <= FEW:
        return False
    remark = f"There are only {count} removals to judge."
    if sys.stdin.isatty():
        return ask(f"{remark} Review them all, the riskiest first?")
    say(f"{remark} --all queues them all, the riskiest first.")
    return False


def _print_audit(result: "Result") -> None:
    say(
        f"The audit holds {result.queued:,} of {counted(result.population, 'removal')}, "
        f"and {counted(result.labelled, 'is', 'are')} labelled."
    )
    if result.labelled:
        say(f"Right: {result.right}, wrong: {result.wrong}, unsure: {result.unsure}.")
    if result.precision:
        basis = "over all removals" if result.queued == result.population else "with an exact 95% interval"
        say(f"Removal precision is {percent(result.precision)}, {basis}. It is in run.json.")
    if result.labelled < result.queued:
        say("Label them in `dupelab app`, or with `dupelab pairs` and `dupelab label`.")

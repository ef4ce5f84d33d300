"""`export` and `report`."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dupelab.cli import options
from dupelab.cli.terminal import say


def export(
    file: Annotated[str, Argument(metavar="FILE", help="A configuration, or the name of a preset.")],
    to: Annotated[str, Option(metavar="TOOL", help=f"One of {options.TOOLS}.")],
    out: Annotated[
        Path | None, Option(metavar="PATH", help="The script's name or folder (default: print it).")
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Write a script that runs a setting with another tool."""
    from dupelab import exports
    from dupelab.api.presets import preset_or_file
    from dupelab.saving import save_text

    exported = exports.export(preset_or_file(file), to)
    if not out:
        print(exported.script, end="")
        print(*exported.notes, sep="\n", file=sys.stderr)
        return
    out = out / exported.file_name if out.is_dir() else out
    save_text(out, exported.script, overwrite)
    say(f"Wrote {out}. Run it, in an environment of its own, with:")
    say(f"  pip install {shlex.join(exports.TOOLS[to].packages)}")
    say(f"  python {shlex.quote(str(out))} INPUT... --out DIR")
    for note in exported.notes:
        say(f"\n{note}")


def report(
    run: Annotated[
        str | None,
        Argument(metavar="[DIR]", help="What `run` wrote (default: the last audited run, if any)."),
    ] = None,
    out: Annotated[
        Path, Option(metavar="FILE", help="An .html file, or an .md file for a dataset card's section.")
    ] = Path("report.html"),
    study: options.StudyPath = options.STUDY,
    texts: Annotated[
        bool, Option("--texts", help="Quote some removed documents and their kept copies.")
    ] = False,
    approval: Annotated[
        int | None, Option(metavar="N", help="Report on the approval with this number, instead of a run.")
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Write the evidence report, as one file that opens offline."""
    from dupelab.report import write_report
    from labels.study import Study

    write_report(Study(study), out, run, texts, overwrite=overwrite, approval=approval)
    say(f"Wrote {out}." + " It quotes documents, so share it only as you would the corpus." * texts)

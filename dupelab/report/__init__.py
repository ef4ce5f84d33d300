"""The evidence report: one HTML file that opens offline, or a section for a dataset card."""

from pathlib import Path

from dedupe_core.errors import DupelabError
from dupelab.report.markdown import render_markdown
from dupelab.report.page import render_page
from dupelab.report.subject import gather
from dupelab.saving import require_free, save_text
from labels.study import Study

__all__ = ["dataset_card", "report_html", "write_report"]


def report_html(
    study: Study,
    run: str | Path | None = None,
    texts: bool = False,
    floor: float | None = None,
    approval: int | None = None,
) -> str:
    """Return the report on the run in the folder `run`, or on the `approval` of that number, as HTML.

    With neither, it is about the last audited run, or else the last approval, or else the recommendation.
    It quotes documents only with `texts`. `floor` is by default the study's; if nobody has set that, it is
    the one that the approval used.
    """
    return render_page(gather(study, run, floor, approval), texts)


def dataset_card(
    study: Study, run: str | Path | None = None, floor: float | None = None, approval: int | None = None
) -> str:
    """Return a Markdown section on whether the data holds redundancies. It names no document or person."""
    return render_markdown(gather(study, run, floor, approval))


def write_report(
    study: Study,
    out: str | Path,
    run: str | Path | None = None,
    texts: bool = False,
    floor: float | None = None,
    overwrite: bool = False,
    approval: int | None = None,
) -> None:
    """Write `report_html` to the file `out`, or `dataset_card` if its name ends in `.md`."""
    suffix = Path(out).suffix.lower()
    if suffix not in (".html", ".htm", ".md"):
        raise DupelabError(f"{out}: a report's name ends in .html, or in .md for a dataset card.")
    if suffix == ".md" and texts:
        raise DupelabError("A dataset card quotes no documents. Leave out --texts, or write an .html file.")
    require_free(Path(out), overwrite)
    subject = gather(study, run, floor, approval)
    text = render_markdown(subject) if suffix == ".md" else render_page(subject, texts)
    save_text(Path(out), text, overwrite)

"""The report as one HTML file. Charts are drawn to SVG here, so the page has no script and loads nothing."""

from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import altair as alt
import jinja2
import vl_convert
from markupsafe import Markup

from dupelab.report import method, outcome, precision, summary
from dupelab.report.subject import Subject

_WIDTH = 780
_INK, _FAINT, _LINE = "#1d2433", "#5b6577", "#e4e7ee"
_TYPE = {"labelFontSize": 12, "titleFontSize": 12, "titleFontWeight": "normal", "labelColor": _FAINT}
_THEME = {
    "background": "transparent",
    "font": "Helvetica, Arial, sans-serif",
    "view": {"stroke": None},
    "axis": _TYPE
    | {"titleColor": _INK, "titlePadding": 10, "gridColor": _LINE, "domain": False, "tickColor": _LINE},
    "legend": _TYPE,
}


def render_page(subject: Subject, texts: bool) -> str:
    points = [
        method.similarity(subject),
        method.stages(subject),
        method.parameters(subject),
        method.collision_curve(subject),
        precision.precision(subject),
        outcome.overlap(subject),
        outcome.removals(subject, texts),
        outcome.most_copied(subject, texts),
        outcome.training(subject),
        precision.audit(subject),
        precision.reviewers(subject),
        outcome.by_source(subject),
        outcome.provenance(subject),
    ]
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"svg": _svg, "kind": lambda block: type(block).__name__}
    return templates.get_template("page.html").render(
        corpus=outcome.some_of(list(outcome.corpus_files(subject))),
        status=summary.status(subject),
        steps=[stage.describe() for stage in subject.config.stage],
        tiles=summary.tiles(subject),
        findings=summary.findings(subject),
        cautions=summary.cautions(subject),
        sections=points,
        texts=texts,
        written=datetime.now(UTC).date(),
        version=version("dupelab"),
    )


def _svg(chart: alt.LayerChart) -> Markup:
    """Vega escapes the text that it draws."""
    with alt.theme.enable("default"), alt.data_transformers.enable("default", max_rows=None):
        spec = chart.to_dict() | {"width": _WIDTH, "autosize": {"type": "fit-x", "contains": "padding"}}
    return Markup(vl_convert.vegalite_to_svg(spec, config=_THEME, allowed_base_urls=[]))

"""The pieces that pages are made of. None renders Markdown, so anybody's text is safe in them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from html import escape
from importlib.resources import files
from typing import Any, Literal

import altair as alt
import pandas as pd
import streamlit as st

from dedupe_core.errors import DupelabError
from dedupe_core.wording import counted as counted
from dupelab.app.pages.messages import for_app
from dupelab.charts.style import PICK
from labels.intervals import Interval, format_range, format_share

PAGES = "pages"
_MAX_BARS = 30
_ROW = 33
Tile = tuple[str, str, str]
"""A name, a value, and a line beneath."""


def apply_style() -> None:
    st.html(f"<style>{_style()}</style>")


def heading(title: str, purpose: str) -> None:
    st.html(f'<div class="heading"><h1>{escape(title)}</h1><p>{escape(purpose)}</p></div>')


def section(title: str, purpose: str = "") -> None:
    st.html(f'<div class="section"><h2>{escape(title)}</h2><p>{escape(purpose)}</p></div>')


def aside(text: str) -> None:
    st.html(f'<p class="aside">{escape(for_app(text))}</p>')


def note(text: str, kind: Literal["info", "good", "warning", "error"] = "info", title: str = "") -> None:
    role = "alert" if kind == "error" else "note"
    lead = f"<strong>{escape(title)}</strong>" if title else ""
    st.html(f'<div class="notice {kind}" role="{role}">{lead}<p>{escape(for_app(text))}</p></div>')


def tiles(*each: Tile) -> None:
    cells = (
        f"<div><span>{escape(a)}</span><b>{escape(b)}</b><small>{escape(c)}</small></div>" for a, b, c in each
    )
    st.html(f'<div class="tiles">{"".join(cells)}</div>')


def progress_line(figures: Sequence[tuple[str, str]], remark: str, trend: Sequence[float] = ()) -> None:
    """Draw (value, name) figures in a line, then `trend` as small bars, then the remark."""
    parts = [f"<b>{escape(figure)}</b> {escape(name)}" for figure, name in figures]
    if len(trend) > 1 and max(trend):
        shown = reversed(trend[:: -(len(trend) // _MAX_BARS + 1)])
        bars = "".join(f'<i style="height:{value / max(trend):.0%}"></i>' for value in shown)
        parts[-1] += f'<span class="trend" aria-hidden="true">{bars}</span>'
    line = "".join(f"<span>{part}</span>" for part in parts)
    line += f'<span class="aside" title="{escape(remark)}">{escape(remark)}</span>'
    st.html(f'<div class="progress">{line}</div>')


def share_tile(
    name: str, interval: Interval | None, floor: float | None = None, otherwise: str = "needs labels"
) -> Tile:
    if interval is None:
        return name, "–", otherwise
    ends = "counted" if interval.low == interval.high else format_range(interval.low, interval.high, floor)
    return name, format_share(interval.estimate, floor), ends


def share_figure(name: str, interval: Interval, floor: float | None = None) -> tuple[str, str]:
    """Return a share and its interval as one of the figures of `progress_line`."""
    _, share, ends = share_tile(name, interval, floor)
    return share, f"{name} ({ends})"


def count_tile(name: str, interval: Interval | None, otherwise: str = "needs labels") -> Tile:
    if interval is None:
        return name, "–", otherwise
    spread = f"{interval.low:,.0f} to {interval.high:,.0f}" if interval.low < interval.high else "counted"
    return name, f"{interval.estimate:,.0f}", spread


def moment(time: str) -> str:
    return f"{time[:10]} {time[11:16]} UTC"


def next_step(
    page: str, label: str, primary: bool = True, on_click: Callable[[], None] | None = None, **query: str
) -> None:
    """Draw a button that opens another page. `label` is Markdown, so it must never hold users' text."""
    if st.button(
        label,
        type="primary" if primary else "secondary",
        icon=":material/arrow_forward:",
        icon_position="right",
        on_click=on_click,
    ):
        go(page, **query)


def download(label: str, content: str | Callable[[], str | bytes], name: str) -> None:
    """Draw a download button. `label` is Markdown. If `content` is a function, a press calls it."""
    st.download_button(label, content, name, icon=":material/download:", on_click="ignore")


def go(page: str, **query: str) -> None:
    st.switch_page(st.session_state[PAGES][page], query_params=query)


def views(pages: Mapping[str, Callable[[], None]]) -> None:
    """Draw tabs, of which only the open one runs. The URL remembers it across a reload."""
    key = f"view-{next(iter(pages))}"
    # Streamlit's own binding to the address would not let another page link to a tab.
    asked = st.query_params.get("view", "")
    st.session_state[key] = asked if asked in pages else next(iter(pages))
    tabs = st.tabs(list(pages), key=key, on_change=lambda: st.query_params.update(view=st.session_state[key]))
    for tab, draw in zip(tabs, pages.values(), strict=True):
        if tab.open:
            with tab, explained():
                draw()


def chart(
    drawn: alt.TopLevelMixin, key: str, on_pick: Callable[[dict[str, Any]], None] | None = None
) -> None:
    """Draw a chart. When a mark is clicked, `on_pick` is called with the mark's fields."""

    def picked() -> None:
        if on_pick and (marks := st.session_state[key]["selection"].get(PICK)):
            on_pick(marks[0])

    # Checking a chart against Vega-Lite's schema takes longer than drawing it, and is left to the tests.
    spec = drawn.to_dict(validate=False)
    del spec["config"]  # Altair's default size; the page sets the width
    st.vega_lite_chart(spec=spec, width="stretch", key=key, on_select=picked if on_pick else "ignore")


def table(rows: pd.DataFrame, columns: Mapping[str, Any], max_rows: int = 10, **options: Any) -> Any:
    """Draw a table of only these `columns`, each mapped to a title or a column configuration."""
    height: Any = "content" if len(rows) <= max_rows else round(_ROW * (max_rows + 1.5))
    shown = rows[list(columns)].reset_index(drop=True)
    return st.dataframe(
        shown, column_config=columns, hide_index=True, height=height, placeholder="–", **options
    )


def pick_row(rows: pd.DataFrame, columns: Mapping[str, Any], key: str, max_rows: int = 6) -> int:
    """Draw a table in which one row is always selected, and return that row's position."""
    # Streamlit knows a choice by its position, but rows come and go, so it is remembered by its index.
    widget = f"{key}-{hash(tuple(rows.index))}"

    def remember() -> None:
        for position in st.session_state[widget]["selection"]["rows"]:
            st.session_state[key] = rows.index[position]

    chosen = max(int(rows.index.get_indexer([st.session_state.get(key, -1)])[0]), 0)
    options = {
        "selection_mode": "single-row-required",
        "selection_default": {"selection": {"rows": [chosen]}},
    }
    event = table(rows, columns, max_rows, key=widget, on_select=remember, **options)
    return next(iter(event["selection"]["rows"]), chosen)


def number(title: str, form: str = "localized", help: str | None = None) -> Any:
    return st.column_config.NumberColumn(title, format=form, help=help)


@contextmanager
def explained() -> Iterator[None]:
    """Show a user's error as a note on the page, and carry on after the block."""
    try:
        yield
    except (DupelabError, OSError) as error:
        note(str(error), "error")


@cache
def _style() -> str:
    return (files(__package__) / "style.css").read_text(encoding="utf-8")

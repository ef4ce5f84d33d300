"""The setting that a visitor is looking at. It follows them from view to view, and on to Approve."""

from collections.abc import Sequence
from functools import partial

import streamlit as st

from dedupe_core.methods.minhash import MinHash
from dupelab.app.pages import ui
from labels.decisions.approval import EXACT
from labels.estimates.figures import Comparison, Figures
from labels.estimates.impact import by_source, dominant_family
from labels.pool.pool import Pool
from labels.store.snapshot import Snapshot

NEW_APPROVAL = "New approval"
_KEY = "setting"


def choose(name: str) -> None:
    st.session_state[_KEY] = name


def chosen(comparison: Comparison) -> str:
    """Return the visitor's choice, or else the recommended setting, the best so far, or a default."""
    names = judged_names(comparison)
    wishes = (
        st.session_state.get(_KEY),
        comparison.recommended,
        None if comparison.labels else MinHash().name,
    )
    return next((name for name in wishes if name in names), names[0])


def judged_names(comparison: Comparison) -> list[str]:
    return [figures.setting.name for figures in comparison.figures if not figures.need]


def selector(
    comparison: Comparison, names: Sequence[str], current: str, title: str = "Setting", key: str = _KEY
) -> str:
    def remember() -> None:
        st.session_state[key] = st.session_state[f"{key}-box"].removesuffix(mark)

    # The options carry the mark themselves, since the browser answers with an option's text.
    mark = " (recommended)"
    shown = {name: name + mark * (name == comparison.recommended) for name in names}
    st.session_state[f"{key}-box"] = shown[current]
    st.selectbox(title, shown.values(), key=f"{key}-box", on_change=remember, width=420)
    return current


def select(pool: Pool, comparison: Comparison) -> str:
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        name = selector(comparison, judged_names(comparison), chosen(comparison))
        ui.aside(pool.setting(name).describe())
    return name


def summary(now: Snapshot, figures: Figures) -> None:
    """Draw tiles of what a setting does, beyond removing identical copies."""
    pool = now.pool
    judged = pool.judged[figures.setting.name]
    name, count, spread = ui.count_tile("Documents removed", figures.removals)
    if figures.text_share:
        spread = f"{figures.text_share.estimate:.1%} of the text" + ", projected" * pool.facts.projected
    tiles = [
        (name, count, spread),
        ui.share_tile("Removals right", figures.removal_precision, now.floor),
        ui.count_tile("Duplicates left", figures.duplicates_left),
        ui.share_tile("Pair precision", figures.precision),
        ui.share_tile("Pair recall", figures.recall),
    ]
    if len(rates := by_source(pool, judged)) > 1 and rates["removed"].iloc[0]:
        tiles.append(("Worst hit source", f"{rates['rate'].iloc[0]:.0%}", str(rates.index[0]) or "(none)"))
    ui.tiles(*tiles)
    if warning := dominant_family(pool, judged):
        ui.note(f"{warning} You can read and protect it under Corpus, Families.", "warning")


def offer_approval(label: str, name: str, primary: bool = True) -> None:
    ui.next_step("Approve", label, primary, on_click=partial(choose, name), view=NEW_APPROVAL)


def has_chosen() -> bool:
    return st.session_state.get(_KEY, EXACT) != EXACT

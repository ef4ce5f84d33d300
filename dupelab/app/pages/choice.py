"""The setting that a visitor is looking at. It follows them from view to view, and on to Approve."""

from collections.abc import Sequence
from functools import partial

import streamlit as st

from dedupe_core.methods.exact import Exact
from dedupe_core.methods.minhash import MinHash
from dupelab.app.pages import jobs, state, ui
from labels.decisions.approval import EXACT, MAX_CONCERNS
from labels.decisions.tracing import needs_tracing
from labels.estimates.figures import Comparison, Figures
from labels.estimates.impact import by_source, dominant_family
from labels.intervals import format_floor
from labels.store.snapshot import Snapshot

NEW_APPROVAL = "New approval"
_KEY = "setting"
# A source is named when it loses this many times the share that the others lose.
_HARD_HIT = 2


def choose(name: str) -> None:
    st.session_state[_KEY] = name


def chosen(comparison: Comparison) -> str:
    """Return the visitor's choice, or else the recommended setting, the best so far, or a default."""
    names = tried_names(comparison)
    wishes = (
        st.session_state.get(_KEY),
        comparison.recommended,
        None if comparison.labels else MinHash().name,
    )
    return next((name for name in wishes if name in names), names[0])


def tried_names(comparison: Comparison) -> list[str]:
    return [figures.setting.name for figures in comparison.figures if not figures.need]


def selector(
    comparison: Comparison, names: Sequence[str], current: str, title: str = "Setting", key: str = _KEY
) -> str:
    def remember() -> None:
        by_title = {title: name for name, title in shown.items()}
        st.session_state[key] = by_title[st.session_state[f"{key}-box"]]

    # The options are whole titles, since the browser answers with an option's text.
    words = {each.setting.name: each.setting.describe() for each in comparison.figures}
    words[EXACT] = Exact().describe()
    shown = {
        name: f"{words[name]} ({name})" + ", recommended" * (name == comparison.recommended) for name in names
    }
    st.session_state[f"{key}-box"] = shown[current]
    st.selectbox(title, shown.values(), key=f"{key}-box", on_change=remember, width=820)
    return current


def select(comparison: Comparison) -> str:
    return selector(comparison, tried_names(comparison), chosen(comparison))


def summary(now: Snapshot, figures: Figures) -> None:
    """Draw tiles of what a setting does once it is approved, beyond removing identical copies."""
    pool = state.study().comparing.approved_pool(now)
    trial = pool.trials[figures.setting.name]
    name, count, spread = ui.count_tile("Documents removed", figures.removals)
    if figures.text_share:
        spread = f"{figures.text_share.estimate:.1%} of the text" + ", projected" * pool.facts.projected
    unknown = "needs labels" if len(trial.removed) else "it removes nothing"
    tiles = [
        (name, count, spread),
        ui.share_tile("Removals right", figures.removal_precision, now.floor, unknown),
        ui.count_tile("Duplicates left", figures.duplicates_left),
        ui.share_tile("Pair precision", figures.precision, otherwise=unknown),
        ui.share_tile("Pair recall", figures.recall),
    ]
    if len(rates := by_source(pool, trial)) > 1:
        worst, others = rates["rate"].iloc[0], rates[1:].sum()
        if worst > _HARD_HIT * others["removed"] / others["documents"]:
            tiles.append(("Worst hit source", f"{worst:.0%}", str(rates.index[0]) or "(none)"))
    ui.tiles(*tiles)
    if other_data := figures.describe_other_data(now.floor):
        ui.aside(other_data)
    if warning := dominant_family(pool, trial):
        ui.note(f"{warning} You can read and protect it under Corpus, Families.", "warning")


def warn_unsupported(floor: float) -> None:
    ui.note(f"The labels do not show that {format_floor(floor)} of its removals are right.", "warning")


def confirmed(name: str, concerns: list[str]) -> bool:
    """Ask for a yes to the concerns about a setting, and return whether none is waiting for one."""
    if not concerns:
        return True
    ui.note("\n".join(concerns[:MAX_CONCERNS]), "warning", "This needs an explicit yes")
    return st.checkbox(
        "Yes, remove that much", key=f"confirm-{hash((name, *concerns))}", persist_state="page"
    )


def with_whole_families(now: Snapshot) -> Snapshot | None:
    """Return the study once all members of its protected families are known. Until then, show progress."""
    if not needs_tracing(now):
        return now
    trace = state.study().approvals.trace
    name = f"tracing-{hash((now.state.revision, *now.state.protected, *now.state.traced))}"
    if now.pool.facts.projected and not jobs.result(name, "Finding the protected families' members", trace):
        return None
    return trace()


def offer_approval(label: str, name: str, primary: bool = True) -> None:
    ui.next_step("Approve", label, primary, on_click=partial(choose, name), view=NEW_APPROVAL)


def has_chosen() -> bool:
    return st.session_state.get(_KEY, EXACT) != EXACT

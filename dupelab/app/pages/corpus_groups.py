"""The corpus's largest groups of identical and of similar texts, to read and to protect."""

from html import escape

import streamlit as st

from dupelab.app.pages import cards, state, ui
from labels.decisions.families import is_protected, largest_families, members
from labels.pool.pool import pair_key
from labels.store.snapshot import Snapshot

_MAX_FAMILIES = 50
_MAX_MEMBERS = 200
_MAX_CHARACTERS = 20_000


def identical(now: Snapshot) -> None:
    facts, study = now.pool.facts, state.study()
    groups = {group.digest: group for group in facts.identical_groups}
    # A text stays protected when a later scan no longer counts it among the largest groups.
    if not (digests := list(dict.fromkeys([*groups, *now.state.exempt]))):
        return
    ui.section(
        "The most repeated texts",
        "A run keeps one copy of each. Keep them all where the rows are different things, as with an error "
        "page or a stock reply.",
    )
    texts = study.texts(int(digest, 16) for digest in digests)
    for digest in digests:
        group, held = groups.get(digest), texts.get(int(digest, 16))
        text = held.text if held else facts.openings.get(digest, f"The text with the digest {digest}")
        count = ui.counted(group.copies, "copy", "copies") if group else "Protected earlier"
        place = f"The first is {group.id}, in {group.file}." if group else ""
        if group and (len(text) > _MAX_CHARACTERS or (not held and len(text) != group.characters)):
            place += f" This is the start of its {group.characters:,} characters."
        with st.container(horizontal=True, gap="medium", wrap=False):
            st.html(
                f'<details class="repeated"><summary><b>{count}</b> {escape(text[:300])}</summary>'
                f'<div class="excerpt">{escape(text[:_MAX_CHARACTERS])}</div>'
                f'<p class="aside">{escape(place)}</p></details>'
            )
            key = f"exempt-{digest}"
            st.session_state[key] = digest in now.state.exempt
            st.toggle("Keep every copy", key=key, on_change=_exempt, args=[digest, key])


def _exempt(digest: str, key: str) -> None:
    state.study().approvals.exempt(digest, st.session_state[key])


def families(now: Snapshot) -> None:
    pool = now.pool
    if (every := largest_families(pool, len(pool.documents))).empty:
        ui.note("No texts are alike enough to form a family.")
        return
    ui.aside(
        "A family is a group of similar texts, such as one template or one page in many versions. From a "
        "protected family, a run removes only identical copies."
    )
    protected = is_protected(pool, now.state.protected)
    listed = every.assign(protected=protected.map({True: "yes", False: ""}))
    listed = listed[protected[every.index] | every.index.isin(every.index[:_MAX_FAMILIES])]
    left, right = st.columns([3, 2], gap="medium")
    with left:
        columns = {"id": "Longest member", "family_size": ui.number("Texts"), "protected": "Protected"}
        family = int(listed.index[ui.pick_row(listed, columns, "families")])
    texts = members(pool, family)
    with right:
        others = texts[1 : _MAX_MEMBERS + 1]
        columns = {"id": "Other members", "source": "Source", "length": ui.number("Characters")}
        other = ui.pick_row(others, columns, "members")
    key, protect = f"protect-{family}", state.study().approvals.protect
    st.session_state[key] = bool(protected[family])
    st.toggle("Protect this family", key=key, on_change=lambda: protect(family, now, st.session_state[key]))
    if pool.facts.projected:
        ui.aside(f"The study holds {len(texts):,} of its texts. Protection covers the whole family.")
    cards.read_pair(now, pair_key(int(texts["digest"].iloc[0]), int(others["digest"].iloc[other])), "family")

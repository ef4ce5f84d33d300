"""Corpus: what the scan found, and its families."""

from functools import partial

import streamlit as st

from dupelab import charts
from dupelab.app.pages import cards, choice, corpus_form, jobs, state, ui
from labels.decisions.approval import EXACT
from labels.decisions.families import is_protected, largest_families, members
from labels.estimates.collisions import buckets
from labels.pool.measures import main_measures
from labels.pool.pool import pair_key
from labels.store.snapshot import Snapshot

_MAX_MEMBERS = 200


def draw() -> None:
    ui.heading(
        "Corpus", "Scan your documents for pairs that may be duplicates. Nothing is changed or removed."
    )
    if jobs.watch(jobs.SCAN):
        return
    if (now := state.snapshot()) and now.scan:
        ui.views(
            {
                "Overview": partial(_overview, now),
                "Families": partial(_families, now),
                "Scan again": partial(corpus_form.draw, now.pool.plan),
            }
        )
    else:
        corpus_form.draw()


def _overview(now: Snapshot) -> None:
    pool, facts = now.pool, now.pool.facts
    near = pool.pairs.loc[pool.pairs["core"], "weight"]
    ui.tiles(
        ("Documents", f"{facts.documents:,}", f"in {ui.counted(len(facts.files), 'file')}"),
        (
            "Identical copies",
            f"{facts.identical:,}",
            f"{facts.identical_characters / max(facts.characters, 1):.1%} of the text",
        ),
        ("Distinct texts", f"{facts.distinct:,}", f"and {facts.empty:,} without text" if facts.empty else ""),
        ("Near pairs", f"{near.sum():,.0f}", f"{(near > 0).sum():,} kept for labelling"),
        ("Settings tried", f"{len(pool.judged):,}", "on the same pairs"),
    )
    if facts.set_aside:
        ui.note(f"{ui.counted(facts.set_aside, 'broken record')} had to be left out.", "warning")
    if facts.projected:
        ui.note(
            f"The corpus is large, so the study follows {facts.anchors:,} documents drawn at random, each "
            "compared with all the rest. Counts of removals are projected from them, and a run gives the "
            "true ones."
        )
    with st.container(horizontal=True, vertical_alignment="center"):
        if pool.pairs.empty:
            ui.section(
                "No near duplicates",
                "No two texts are alike without being identical, so exact matching is all you need.",
            )
            choice.offer_approval("Approve exact matching", EXACT)
        else:
            ui.section(
                "How alike the near pairs are",
                "Somewhere along these scales duplicates end. Your labels find out where.",
            )
            ui.next_step("Label", "Go on labelling" if len(now.log) else "Start labelling")
    if not pool.pairs.empty:
        for column, measure in zip(st.columns(2, gap="large"), main_measures(pool), strict=False):
            with column:
                table = buckets(pool, measure)
                ui.chart(
                    charts.histogram(table.assign(pairs=table["core"]), measure), f"found-{measure.column}"
                )
    ui.aside(
        f"Scanned {ui.moment(facts.scanned)}: "
        f"{', '.join(pool.plan.inputs[:5])}{' and more' * (len(pool.plan.inputs) > 5)}"
    )


def _families(now: Snapshot) -> None:
    pool = now.pool
    if (families := largest_families(pool)).empty:
        ui.note("No texts are alike enough to form a family.")
        return
    ui.aside(
        "A family is a group of texts joined by chains of near pairs, such as one template or one page in "
        "many versions. Protect one, and an approved setting removes nothing from it but identical copies."
    )
    protected = is_protected(pool, now.state.protected)
    left, right = st.columns([3, 2], gap="medium")
    with left:
        columns = {"id": "Longest member", "family_size": ui.number("Texts"), "protected": "Protected"}
        position = ui.pick_row(
            families.assign(protected=protected.map({True: "yes", False: ""})), columns, "families"
        )
    family = int(families.index[position])
    texts = members(pool, family)
    with right:
        others = texts[1 : _MAX_MEMBERS + 1]
        columns = {"id": "Other members", "source": "Source", "length": ui.number("Characters")}
        other = ui.pick_row(others, columns, "members")
    key = f"protect-{family}"
    st.session_state[key] = bool(protected[texts.index].all())
    st.toggle(
        "Protect this family",
        key=key,
        on_change=lambda: state.study().approvals.protect(family, now, st.session_state[key]),
    )
    if pool.facts.projected:
        ui.aside(
            f"The study knows {len(texts):,} of its members. Protection spares the clusters that hold those, "
            "so other members of the family can still go."
        )
    cards.read_pair(now, pair_key(int(texts["digest"].iloc[0]), int(others["digest"].iloc[other])), "family")

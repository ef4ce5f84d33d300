"""Connects the labelling card to the study, for labelling pairs or only reading them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import streamlit as st

from dupelab.app.card import CardPair, LabelEvent, PastLabel, label_card, open_in_card, show_pair
from dupelab.app.pages import state, ui
from labels.estimates.collisions import pair_table
from labels.pool.measures import Measure
from labels.review.labelling import Assignment
from labels.store.snapshot import Snapshot
from labels.verdicts import AUDIT, Label

Supply = Callable[[int, frozenset[str]], Sequence[CardPair]]


def card_pair(now: Snapshot, assignment: Assignment, **more: Any) -> CardPair:
    kept: Literal["b"] | None = "b" if assignment.drawn.startswith(AUDIT) else None
    return CardPair(
        assignment.key,
        assignment.a,
        assignment.b,
        state.study().labelling.scores(assignment.key, now),
        kept,
        assignment.drawn,
        **more,
    )


def labelling(now: Snapshot, queue: str, supply: Supply, header: Callable[[Snapshot], None]) -> None:
    """Draw the labelling card for the current reviewer.

    `supply` gives it pairs, and `header` draws above it from a fresh snapshot after each save.
    """
    study, reviewer = state.study(), state.reviewer()

    def save(events: list[LabelEvent]) -> None:
        labels = [Label(e.key, e.verdict, e.drawn, e.note, e.wrong_copy, e.id) for e in events]
        study.labelling.save(labels, reviewer, now)

    def history(count: int) -> list[PastLabel]:
        nonlocal now
        now = study.snapshot()  # the card asks after every save, so this one read serves the header too
        given = now.labels_by(reviewer).head(count)
        titles = study.labelling.titles(list(given["pair"]), now)
        columns = (given["pair"], given["verdict"], titles, given["note"], given["wrong_copy"])
        return [PastLabel(*label) for label in zip(*columns, strict=True)]

    def load(key: str) -> CardPair | None:
        given = now.labels_by(reviewer)
        earlier = given.loc[given["pair"] == key, ["verdict", "note", "wrong_copy"]].to_dict("records")
        pair = _stored(now, key)
        return pair and replace(pair, **(earlier[0] if earlier else {}))

    label_card(
        study=now.state.study,
        reviewer=reviewer,
        queue=queue,
        next_pairs=supply,
        load_pair=load,
        save=save,
        history=history,
        header=lambda: header(now),
    )


def read_pair(now: Snapshot, key: str, widget: str, remark: str = "") -> None:
    if pair := _stored(now, key):
        show_pair(replace(pair, remark=remark), key=widget, height=360)


def browse(now: Snapshot, rows: np.ndarray, measures: Sequence[Measure], widget: str) -> None:
    """List these rows of the pool's pairs, and show the chosen pair beneath the list."""
    if not len(rows):
        ui.aside("The pool holds no such pair.")
        return
    pairs = pair_table(now.pool, now.labels, rows)
    columns: dict[str, Any] = {"id_a": "A", "id_b": "B", "verdict": "Label"}
    columns |= {each.column: ui.number(each.title, "%d" if each.is_distance else "%.2f") for each in measures}
    if len(pairs) < len(rows):
        ui.aside(
            f"{len(pairs)} of the {len(rows):,} that the pool keeps, drawn at random; the labelled ones "
            "first."
        )
    read_pair(now, pairs["key"].iloc[ui.pick_row(pairs, columns, f"pairs-{widget}", 5)], widget)


def offer_to_change(key: str, is_own: bool) -> None:
    title = "Change this label" if is_own else "Give your own label"
    if st.button(title, icon=":material/edit:", on_click=open_in_card, args=[key]):
        ui.go("Label")


def _stored(now: Snapshot, key: str) -> CardPair | None:
    """Load a pair for the card. If it is in an audit, mark which side the run kept."""
    labelling = state.study().labelling
    for assignment in labelling.load([key]):
        return replace(card_pair(now, assignment), kept=labelling.kept_side(key))
    return None

"""Connects the labelling card to the study, for labelling pairs or only reading them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Literal

import streamlit as st

from dupelab.app.card import CardPair, LabelEvent, PastLabel, label_card, open_in_card, show_pair
from dupelab.app.pages import state, ui
from dupelab.app.pages.messages import for_app
from labels.review.labelling import Assignment, describe_held
from labels.review.strategy import Strategy
from labels.store.snapshot import Snapshot
from labels.verdicts import AUDIT, OVERLAP, SETTLED, Label, settlements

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


def labelling(
    now: Snapshot, queue: Strategy | str, supply: Supply, header: Callable[[Snapshot], None]
) -> None:
    """Draw the labelling card for the current reviewer.

    `queue` is a strategy, `SETTLED`, an audit's name, or a name that starts with `OVERLAP`. `supply` gives
    the card its pairs, and `header` draws above it from a fresh snapshot after each save.
    """
    study, reviewer = state.study(), state.reviewer()

    def save(events: list[LabelEvent]) -> None:
        labels = [Label(e.key, e.verdict, e.drawn, e.note, e.wrong_copy, e.id, e.undoes) for e in events]
        study.labelling.save(labels, reviewer, now)

    def history(count: int) -> list[PastLabel]:
        nonlocal now
        now = study.snapshot()  # the card asks after every save, so this one read serves the header too
        given = now.labels_by(reviewer).head(count)
        titles = study.labelling.titles(list(given["pair"]), now)
        columns = (
            given["pair"],
            given["verdict"],
            titles,
            given["note"],
            given["wrong_copy"],
            given["event"],
        )
        return [PastLabel(*label) for label in zip(*columns, strict=True)]

    def load(key: str) -> CardPair | None:
        given = now.labels_by(reviewer)
        earlier = given.loc[given["pair"] == key, ["verdict", "note", "wrong_copy"]].to_dict("records")
        pair = _stored(now, key)
        if pair and (remark := settled_as(now, key)):
            pair = replace(pair, drawn=SETTLED, remark=f"{remark} Your label settles it again.")
        return pair and replace(pair, **(earlier[0] if earlier else {}))

    def why_empty() -> str:
        held = study.labelling.held_by_others(reviewer, _source(queue))
        return describe_held(len(held)) if held else ""

    label_card(
        study=now.state.study,
        reviewer=reviewer,
        queue=str(queue),
        next_pairs=supply,
        load_pair=load,
        save=save,
        history=history,
        header=lambda: header(now),
        why_empty=why_empty,
        reword=for_app,
    )


def settled_as(now: Snapshot, key: str) -> str:
    """Say who settled the pair and how, or return an empty string if it is not settled."""
    found = settlements(now.standing[now.standing["pair"] == key])
    return "".join(f"Settled as {each.verdict} by {each.reviewer}." for each in found.itertuples())


def read_pair(now: Snapshot, key: str, widget: str, remark: str = "") -> None:
    if pair := _stored(now, key):
        show_pair(replace(pair, remark=remark), key=widget, height=360)


def offer_to_change(key: str, is_own: bool) -> None:
    title = "Change this label" if is_own else "Give your own label"
    if st.button(title, icon=":material/edit:", on_click=open_in_card, args=[key]):
        ui.go("Label")


def _source(queue: Strategy | str) -> Strategy | str:
    """Return the queue's strategy, or how its pairs are drawn."""
    if isinstance(queue, Strategy) or queue == SETTLED:
        return queue
    return OVERLAP if queue.startswith(OVERLAP) else AUDIT + queue


def _stored(now: Snapshot, key: str) -> CardPair | None:
    """Load a pair for the card. If it is in an audit, mark which side the run kept."""
    labelling = state.study().labelling
    for assignment in labelling.load([key]):
        return replace(card_pair(now, assignment), kept=labelling.kept_side(key))
    return None

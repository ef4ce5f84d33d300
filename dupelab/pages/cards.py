"""The study's pairs in the card: to label, or to read."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import streamlit as st

from dedupe_core.formats.base import Input
from dedupe_core.vectors.ready import without_mark
from dupelab.card import CardPair, LabelEvent, PastLabel, label_card, open_in_card, show_pair
from dupelab.pages import state, ui
from labels.audit import audits
from labels.collisions import pair_table
from labels.desk import Desk, load_pairs, pair_scores, pair_titles
from labels.live import Snapshot
from labels.measures import Measure
from labels.queue import Offer
from labels.texts import Text
from labels.verdicts import AUDIT, Label

Supply = Callable[[int, frozenset[str]], Sequence[CardPair]]


def side(text: Text, reading: Input | None) -> Text:
    words = without_mark(text.text) if reading and reading.vectors else text.text
    return replace(text, text=words)


def card_pair(now: Snapshot, offer: Offer, **more: Any) -> CardPair:
    reading = now.scan.plan.input if now.scan else None
    kept: Literal["b"] | None = "b" if offer.drawn.startswith(AUDIT) else None
    return CardPair(
        offer.key,
        side(offer.a, reading),
        side(offer.b, reading),
        pair_scores(now.scan, offer.key),
        kept,
        offer.drawn,
        **more,
    )


def labelling(now: Snapshot, queue: str, supply: Supply, header: Callable[[Snapshot], None]) -> None:
    """The card, for the visitor. `header` is given the study as it stands after each save."""
    live, desk = state.live(), Desk(state.study(), state.reviewer())

    def save(events: list[LabelEvent]) -> None:
        desk.save([Label(e.key, e.verdict, e.drawn, e.note, e.wrong_copy, e.id) for e in events], now)

    def history(count: int) -> list[PastLabel]:
        nonlocal now
        now = live.snapshot()  # the card asks after every save, so this one read serves the header too
        own = desk.own(now).head(count)
        titles = pair_titles(desk.study, now.scan, list(own["pair"]))
        columns = (own["pair"], own["verdict"], titles, own["note"], own["wrong_copy"])
        return [PastLabel(*label) for label in zip(*columns, strict=True)]

    def load(key: str) -> CardPair | None:
        own = desk.own(now)
        earlier = own.loc[own["pair"] == key, ["verdict", "note", "wrong_copy"]].to_dict("records")
        pair = _stored(now, key)
        return pair and replace(pair, **(earlier[0] if earlier else {}))

    label_card(
        study=now.remembered["study"],
        reviewer=desk.reviewer,
        queue=queue,
        next_pairs=supply,
        load_pair=load,
        save=save,
        history=history,
        header=lambda: header(now),
    )


def read_pair(now: Snapshot, key: str, place: str, remark: str = "") -> None:
    if pair := _stored(now, key):
        show_pair(replace(pair, remark=remark), key=place, height=360)


def browse(now: Snapshot, rows: np.ndarray, measures: Sequence[Measure], place: str) -> None:
    """A list of these pairs of the pool, and the chosen one beneath it."""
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
    read_pair(now, pairs["key"].iloc[ui.pick_row(pairs, columns, f"pairs-{place}", 5)], place)


def offer_to_change(key: str, is_own: bool) -> None:
    title = "Change this label" if is_own else "Give your own label"
    if st.button(title, icon=":material/edit:", on_click=open_in_card, args=[key]):
        ui.go("Label")


def _stored(now: Snapshot, key: str) -> CardPair | None:
    """A pair of an audit is shown as it was there, the removed text beside the copy kept."""
    for offer in load_pairs(state.study(), [key]):
        removals = (each for audit in audits(state.study()) for each in audit.removals if each.key == key)
        pair = card_pair(now, offer)
        if removal := next(removals, None):
            return replace(pair, kept="b" if removal.removed < removal.kept else "a")
        return pair
    return None

"""The labelling card, and its read-only twin.

The browser leads. Each request carries the unsaved events and asks for the pairs that the card lacks; the
reply acknowledges and delivers. No request depends on an earlier one, so a restarted server just carries on.
"""

import hashlib
import json
import logging
import time
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import Any

import streamlit as st
from pydantic import BaseModel, Field
from streamlit.components.v2.types import ComponentRenderer

from dedupe_core.errors import DupelabError
from dupelab.card.model import CardPair, LabelEvent, PastLabel, Verdict
from dupelab.card.payload import DEEPEST, pair_payload, shorten

__all__ = [
    "CardPair",
    "LabelEvent",
    "PastLabel",
    "Verdict",
    "label_card",
    "open_in_card",
    "show_pair",
]

HISTORY_LENGTH = 10
# Long texts are delivered a few at a time, so that they do not hold up acknowledgements.
_DELIVERY_SECONDS = 0.3
# Choosing pairs takes longer than saving, so unless the card lacks this many, it is left to ask again.
_RUNNING_LOW = 20
_OPENING = "dupelab-card-opening"

NextPairs = Callable[[int, frozenset[str]], Sequence[CardPair]]


class _Request(BaseModel):
    id: str = ""
    events: list[LabelEvent] = []
    held: frozenset[str] = frozenset()
    want: int = Field(0, ge=0, le=100)
    load: str | None = None
    depth: int = Field(0, ge=0, le=DEEPEST)
    opened: str | None = None


@dataclass
class _Reply:
    id: str
    saved: list[str] = field(default_factory=list)
    pairs: list[dict[str, Any]] = field(default_factory=list)
    loaded: dict[str, Any] | None = None
    exhausted: bool | None = None
    history: list[dict[str, Any]] | None = None
    error: str | None = None


def label_card(
    *,
    study: str,
    reviewer: str,
    next_pairs: NextPairs,
    load_pair: Callable[[str], CardPair | None],
    save: Callable[[list[LabelEvent]], None],
    history: Callable[[int], Sequence[PastLabel]],
    queue: str = "pool",
    header: Callable[[], None] | None = None,
) -> None:
    """Draw the card, at most once on a page. Labels rerun only the card and its header.

    `study`, `reviewer` and `queue` name the place where the browser keeps unsaved events.
    `next_pairs(n, held)` gives up to n pairs that the reviewer has not labelled, none with a key in `held`.
    `load_pair(key)` gives any pair, labelled or not.
    `save(events)` stores events in order, once per id, or raises; the card then sends them again.
    `history(n)` gives the reviewer's n latest standing labels, newest first.
    `header()` draws above the card after every save: the place for progress.
    """
    scope = hashlib.sha256(json.dumps([study, reviewer, queue]).encode()).hexdigest()[:24]
    key = f"dupelab-card-{scope}"
    page_run = uuid.uuid4().hex

    def answer(request: _Request) -> _Reply:
        reply = _Reply(request.id)
        try:
            if request.events:
                save(request.events)
            past = history(HISTORY_LENGTH)[:HISTORY_LENGTH]
            reply.history = [{**vars(label), "title": shorten(label.title)} for label in past]
            reply.saved = [event.id for event in request.events]
            if request.load is not None:
                pair = load_pair(request.load)
                reply.loaded = {"key": request.load, "pair": pair and pair_payload(pair, request.depth)}
            if request.want > (_RUNNING_LOW if request.events else 0):
                _deliver(next_pairs(request.want, request.held), request.want, reply)
        except DupelabError as error:
            reply.error = str(error)
        except Exception:
            # Streamlit would replace the card with a traceback, and so stop it from trying again.
            logging.getLogger(__name__).exception("The labelling card's request failed")
            reply.error = "The server failed; its log has the cause."
        return reply

    @st.fragment
    def exchange() -> None:
        request = _read_request(key)
        reply = st.session_state.get(f"{key}-reply")
        if request.id and (reply is None or reply.id != request.id):
            reply = st.session_state[f"{key}-reply"] = answer(request)
        opening = st.session_state.get(_OPENING)
        if opening and opening["id"] == request.opened:
            opening = st.session_state[_OPENING] = None
        above = st.container() if header else None
        _mount(
            key, {"scope": scope, "page_run": page_run, "opening": opening, "reply": reply and vars(reply)}
        )
        if header and above:
            with above:
                header()

    exchange()


def open_in_card(key: str) -> None:
    """Have the next card drawn show this pair, on this page or another. Fit for `on_click`."""
    st.session_state[_OPENING] = {"id": uuid.uuid4().hex, "key": key}


def show_pair(pair: CardPair, *, key: str = "pair", height: int = 420) -> None:
    """Draw a pair to read, scores included. `height` caps the texts; `key` tells several on a page apart."""
    widget = "dupelab-pair-" + hashlib.sha256(json.dumps([key, pair.key]).encode()).hexdigest()[:24]

    @st.fragment
    def draw() -> None:
        _mount(
            widget,
            {"scope": widget, "height": height, "pair": pair_payload(pair, _read_request(widget).depth)},
        )

    draw()


def _deliver(pairs: Sequence[CardPair], wanted: int, reply: _Reply) -> None:
    deadline = time.monotonic() + _DELIVERY_SECONDS
    for pair in pairs[:wanted]:
        reply.pairs.append(pair_payload(pair))
        if time.monotonic() > deadline:
            break
    reply.exhausted = len(reply.pairs) == len(pairs) < wanted


def _read_request(key: str) -> _Request:
    return _Request.model_validate((st.session_state.get(key) or {}).get("request") or {})


def _mount(key: str, data: dict[str, Any]) -> None:
    _component()(key=key, data=data, on_request_change=lambda: None)


@cache
def _component() -> ComponentRenderer:
    def read(*names: str) -> str:
        return "\n".join((files(__name__) / name).read_text(encoding="utf-8") for name in names)

    # A component is a single module, so the scripts are joined rather than imported.
    scripts = read("pair.js", "outbox.js", "session.js", "card.js")
    return st.components.v2.component("dupelab_card", js=scripts, css=read("card.css"))

"""The labelling card, and a read-only view of a pair. Both are one Streamlit component.

The browser holds the queue and starts every exchange. A request carries the unsaved labels and asks for more
pairs; the reply acknowledges the labels and delivers the pairs. No request depends on an earlier one, so the
card carries on after the server restarts.
"""

import hashlib
import json
import logging
import time
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.resources import files
from typing import Any

import streamlit as st
from pydantic import BaseModel, Field
from streamlit.components.v2.types import ComponentRenderer

from dedupe_core.errors import DupelabError
from dupelab.app.card.model import CardPair, LabelEvent, PastLabel, Verdict
from dupelab.app.card.payload import MAX_DEPTH, pair_payload, shorten, side_digest
from labels.verdicts import reviewer_key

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
# Choosing pairs is slower than saving. A request that saves gets pairs only if it asks for more than this.
_RUNNING_LOW = 20
_OPENING = "dupelab-card-opening"

NextPairs = Callable[[int, frozenset[str]], Sequence[CardPair]]


class _Load(BaseModel):
    """A request for one pair. `depth` and `change` choose the page of its diff."""

    id: str = ""
    key: str = ""
    depth: int = Field(0, ge=0, le=MAX_DEPTH)
    change: int = Field(0, ge=0)
    digest_a: str = ""
    """The text that the card shows as A, if it shows the pair already."""


class _Request(BaseModel):
    id: str = ""
    events: list[LabelEvent] = []
    held: frozenset[str] = frozenset()
    """The keys of the pairs that the browser has queued or labelled, and so does not need."""
    want: int = Field(0, ge=0, le=100)
    load: _Load | None = None
    opened: str | None = None
    """The id of the last call of `open_in_card` that the browser has acted on."""


@dataclass
class _Reply:
    id: str
    saved: list[str] = field(default_factory=list)
    pairs: list[dict[str, Any]] = field(default_factory=list)
    loaded: dict[str, Any] | None = None
    exhausted: bool | None = None
    why_empty: str = ""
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
    why_empty: Callable[[], str] = str,
    reword: Callable[[str], str] = str,
) -> None:
    """Draw the card, at most once on a page. A label reruns only the card and its header.

    The browser keeps unsaved labels under `study` and `reviewer`. A new `queue` starts the card afresh.
    `next_pairs(n, held)` returns up to n pairs for the reviewer to label, none with a key in `held`.
    `load_pair(key)` returns any pair, labelled or not.
    `save(events)` stores events in order, once per id. If it raises, the card sends them again. The events
    can come from any of the reviewer's queues.
    `history(n)` returns the reviewer's n latest labels that still stand, newest first.
    `header()` draws above the card after every save, for example to show progress.
    `why_empty()` returns what to say when the queue runs out, if that is not because all is labelled.
    `reword(message)` returns an error's message as the card should show it.
    """
    owner = _digest(study, reviewer_key(reviewer))
    scope = _digest(study, reviewer, queue)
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
                reply.loaded = _loaded(load_pair(request.load.key), request.load)
            if request.want > (_RUNNING_LOW if request.events else 0):
                _deliver(next_pairs(request.want, request.held), request.want, reply)
                reply.why_empty = why_empty() if reply.exhausted else ""
        except DupelabError as error:
            reply.error = reword(str(error))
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
        above = st.container(key="dupelab-header") if header else None
        data = {"owner": owner, "scope": scope, "page_run": page_run, "opening": opening}
        _mount(key, {**data, "reply": reply and vars(reply)})
        if header and above:
            with above:
                header()

    exchange()


def open_in_card(key: str) -> None:
    """Show this pair in the next card that is drawn, on any page. It can serve as an `on_click` callback."""
    st.session_state[_OPENING] = {"id": uuid.uuid4().hex, "key": key}


def show_pair(pair: CardPair, *, key: str = "pair", height: int = 420) -> None:
    """Draw a pair to read, with its scores.

    `height` is the most pixels that the texts take. Several pairs on one page each need their own `key`.
    """
    widget = f"dupelab-pair-{_digest(key, pair.key)}"

    @st.fragment
    def draw() -> None:
        load = _read_request(widget).load or _Load()
        _mount(
            widget, {"scope": widget, "height": height, "pair": pair_payload(pair, load.depth, load.change)}
        )

    draw()


def _digest(*names: str) -> str:
    return hashlib.sha256(json.dumps(names).encode()).hexdigest()[:24]


def _loaded(pair: CardPair | None, load: _Load) -> dict[str, Any]:
    # A queue can order the two texts differently from `load_pair`, and they must not change sides.
    if pair and side_digest(pair.b) == load.digest_a:
        pair = replace(pair, a=pair.b, b=pair.a)
    return {"id": load.id, "pair": pair and pair_payload(pair, load.depth, load.change)}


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
    scripts = read("streamlit.js", "pair.js", "outbox.js", "undo.js", "session.js", "card.js")
    return st.components.v2.component("dupelab_card", js=scripts, css=read("card.css"))

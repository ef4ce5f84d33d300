"""An app that shows the card over `pairs.json`, and saves to `events.jsonl`.

Saving fails while a file named `broken` exists, and waits while one named `slow` does. A second argument
shares the app on that address, behind a new token.
"""

import json
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path

import streamlit as st

from dedupe_core.errors import DupelabError
from dupelab.app.card import CardPair, PastLabel, label_card, open_in_card, show_pair
from dupelab.app.main import serve
from labels.texts import Text

EVENTS = Path("events.jsonl")
LOCK = threading.RLock()


def read_pair(record):
    for name in "ab":
        image = record[name].pop("image", None)
        record[name] = Text(**record[name], image=image and bytes.fromhex(image))
    return CardPair(**record)


PAIRS = {pair.key: pair for pair in map(read_pair, json.loads(Path("pairs.json").read_text()))}


def events():
    with LOCK:
        return [json.loads(line) for line in EVENTS.read_text().splitlines()]


def standing(reviewer):
    labels = {}
    for event in events():
        if event["reviewer"].casefold() == reviewer.casefold():
            labels.pop(event["key"], None)
            if event["verdict"]:
                labels[event["key"]] = {name: event[name] for name in ("verdict", "note", "wrong_copy")}
    return labels


def main():
    st.set_page_config(layout="wide")
    st.session_state["page_runs"] = st.session_state.get("page_runs", 0) + 1
    reviewer = st.query_params.get("reviewer", "first")
    if "read" in st.query_params:
        show_pair(PAIRS[st.query_params["read"]])
        return

    def save(batch):
        while Path("slow").exists():
            time.sleep(0.05)
        if Path("broken").exists():
            raise DupelabError("The disk is full.")
        with LOCK, EVENTS.open("a") as log:
            known = {event["id"] for event in events()}
            new = [event for event in batch if event.id not in known]
            log.write("".join(json.dumps({**vars(event), "reviewer": reviewer}) + "\n" for event in new))

    def next_pairs(count, held):
        taken = held | standing(reviewer).keys()
        return [pair for key, pair in PAIRS.items() if key not in taken][:count]

    def load_pair(key):
        """As in a study, a loaded pair knows nothing of its queue, and its texts can change sides."""
        if pair := PAIRS.get(key):
            first, second = sorted([pair.a, pair.b], key=lambda side: side.text)
            return replace(pair, a=first, b=second, drawn="", remark="", **standing(reviewer).get(key, {}))
        return None

    def history(count):
        latest = reversed(standing(reviewer).items())
        return [PastLabel(key, title=PAIRS[key].a.id, **label) for key, label in latest][:count]

    label_card(
        study="study",
        reviewer=reviewer,
        queue=st.query_params.get("queue", "pool"),
        next_pairs=next_pairs,
        load_pair=load_pair,
        save=save,
        history=history,
        header=lambda: st.text(
            f"{len(standing(reviewer))} labelled, page runs: {st.session_state.page_runs}"
        ),
    )
    st.text_input("Open a pair", key="wanted", on_change=lambda: open_in_card(st.session_state.wanted))


EVENTS.touch()
host = sys.argv[2] if len(sys.argv) > 2 else None
serve(Path("study.duckdb"), port=int(sys.argv[1]), host=host, open_browser=False, main=main)

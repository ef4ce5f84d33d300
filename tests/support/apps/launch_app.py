"""Shows what `launch()` says. Takes the arguments of `serve` as JSON."""

import json
import sys
from pathlib import Path

import streamlit as st

from dupelab.app.server import launch, serve


def main():
    st.text(f"study={launch().study.name} shared={launch().shared} user={launch().user}")


serve(Path("mine.duckdb"), open_browser=False, main=main, **json.loads(sys.argv[1]))

"""`streamlit run app.py` opens the app on `study.duckdb` in the current folder."""

import streamlit as st

from dupelab.app.main import app_arguments

# Streamlit looks for this very assignment, and only then serves the app behind our guard.
app = st.App(**app_arguments())

"""The two ways to start the app with its pages: `dupelab app`, and `streamlit run app.py`."""

from functools import partial

from dupelab.app import server


def _draw_pages() -> None:
    from dupelab.app import pages  # slow to import, and the server should announce its address at once

    pages.main()


serve = partial(server.serve, main=_draw_pages)
app_arguments = partial(server.app_arguments, _draw_pages)

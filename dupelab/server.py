"""The former home of `dupelab.app.main.serve`."""

from dupelab.app.main import serve as serve

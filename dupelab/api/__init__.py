"""The Python API. `dupelab` exports its public names."""

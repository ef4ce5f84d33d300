"""Vectors: making them from texts, reading ready ones, and finding the near pairs among them."""

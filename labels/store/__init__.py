"""The study's DuckDB file. All SQL is in this package, and `stored.StoredStudy` is its typed face."""

from labels.store.database import FORMAT_VERSION, Connection, Store, get, put

__all__ = ["FORMAT_VERSION", "Connection", "Store", "get", "put"]

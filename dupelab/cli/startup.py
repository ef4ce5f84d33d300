"""Starting quickly."""

import gc
import os


def collect_garbage_seldom() -> None:
    """Imports make a million objects that stay, and the collector would search them every few hundred."""
    gc.set_threshold(500_000)


def keep_freed_memory() -> None:
    """Arrow's allocator would hand each block back to the system, and fault it in again for the next."""
    os.environ.setdefault("MIMALLOC_PURGE_DELAY", "1000")

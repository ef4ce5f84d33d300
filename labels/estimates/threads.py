"""Limits linear algebra to one thread. On small matrices and busy cores, more threads are far slower."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)
_TURN = threading.RLock()


@contextmanager
def one_thread() -> Iterator[None]:
    """Limit BLAS to one thread. The limit holds for the whole process, so callers wait for each other."""
    with _TURN, _controller().limit(limits=1, user_api="blas"):
        yield

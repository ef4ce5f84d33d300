"""Where tasks run. The same task functions go to threads or to a cluster, and meet only in files."""

import logging
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor, as_completed, wait
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import pyarrow as pa
from pydantic import ByteSize, Field
from threadpoolctl import threadpool_limits
from upath import UPath

from dedupe_core.config_model import ConfigModel
from dedupe_core.errors import DupelabError, OutsideError, missing_extra
from dedupe_core.execution import storage
from dedupe_core.execution.urls import redact

Progress = Callable[[str, int, int], None]
"""Told the step's title, the tasks done and the tasks in all. An exception from it cancels the work."""

Task = Callable[..., pa.Table]
"""Takes a folder for its bulky output, then its own arguments, and returns a small table."""

Cleanup = Callable[..., None]
"""Takes a task's own arguments once it is marked as done, and may destroy what the task read."""

_TASKS_IN_MEMORY = 32
_TASK_SIZE_FILE = "task-bytes"


def no_progress(title: str, done: int, total: int) -> None:
    """For work that nobody watches."""


class Resources(ConfigModel):
    """What the work may use. None of it changes a result."""

    threads: int | None = Field(None, ge=1, le=1024)
    scheduler: str | None = None
    work_folder: str | None = None
    """Where a scan keeps its pieces: beside the study, unless a cluster needs them elsewhere."""
    memory_limit: ByteSize = Field(ByteSize(1 << 30), ge=1 << 20)
    """Bytes. Tasks are sized by it, and one that cannot be cut smaller spills to disk."""

    @property
    def task_bytes(self) -> int:
        """The largest task size. It ignores the thread count, so that any machine can resume a run."""
        return self.memory_limit // _TASKS_IN_MEMORY


@dataclass(frozen=True)
class TaskRunner:
    folder: UPath
    executor: Executor
    threads: int
    """For work that stays in this process."""
    memory_limit: int
    _settle_task_bytes: Callable[[], int]
    progress: Progress = no_progress
    prefix: str = ""

    @property
    def task_bytes(self) -> int:
        """About how much data one task should hold. Once it is read, it stays the same for resumed runs."""
        return self._settle_task_bytes()

    def within(self, name: str, title: str) -> "TaskRunner":
        return replace(self, folder=self.folder / name, prefix=f"{title}: ")

    def outputs(self, step: str, count: int) -> list[UPath]:
        """The folders that the tasks of a step are given."""
        return [self.folder / step / str(index) for index in range(count)]

    def run(
        self, step: str, task: Task, arguments: Sequence[tuple[Any, ...]], cleanup: Cleanup | None = None
    ) -> list[pa.Table]:
        """Run a task for each tuple, except those that an interrupted run finished."""
        folders = self.outputs(step, len(arguments))
        title = (self.prefix + step.replace("-", " ")) if self.prefix else step.replace("-", " ").capitalize()
        self.progress(title, 0, len(arguments))
        futures = [
            self.executor.submit(_run_once, task, cleanup, folder, *task_arguments)
            for folder, task_arguments in zip(folders, arguments, strict=True)
        ]
        try:
            for done, future in enumerate(as_completed(futures), 1):
                if future.exception():
                    break
                self.progress(title, done, len(futures))
            # In order, so that of several errors the one that comes first in the input is reported.
            return [future.result() for future in futures]
        finally:
            wait([future for future in futures if not future.cancel()])

    def forget(self, step: str) -> None:
        """Make a resumed run repeat a step, before its files are moved away."""
        storage.remove_tree(self.folder / step)

    def discard(self, step: str, name: str) -> None:
        """Free the bulky files of a step whose consumers have all finished."""
        for path in (self.folder / step).glob(f"*/{name}"):
            path.unlink()


@contextmanager
def open_runner(folder: UPath, resources: Resources, progress: Progress) -> Iterator[TaskRunner]:
    """Start the threads, or connect to the cluster, for tasks whose files go in `folder`."""

    @cache
    def settle_task_bytes() -> int:
        if begun_with := _stored_task_bytes(folder):
            return begun_with
        storage.write_bytes(folder / _TASK_SIZE_FILE, b"%d" % resources.task_bytes)
        return resources.task_bytes

    threads = resources.threads or pa.cpu_count()
    with (
        _raising_lost_interrupts(progress) as progress,
        threadpool_limits(1, "blas"),  # the tasks fill the cores already
        _cluster(resources.scheduler) if resources.scheduler else ThreadPoolExecutor(threads) as executor,
    ):
        yield TaskRunner(folder, executor, threads, resources.memory_limit, settle_task_bytes, progress)


def tasks_fit(folder: UPath, resources: Resources) -> bool:
    """Whether the interrupted work in `folder` can go on within the memory limit that is now asked for."""
    return _stored_task_bytes(folder) <= resources.task_bytes


def _stored_task_bytes(folder: UPath) -> int:
    """The task size by which the work in `folder` was divided, or 0 if no step has needed one yet."""
    stored = folder / _TASK_SIZE_FILE
    return int(stored.read_bytes()) if stored.exists() else 0


@contextmanager
def _raising_lost_interrupts(progress: Progress) -> Iterator[Progress]:
    """Python drops a Ctrl-C that lands in one of numba's callbacks. The next report of progress raises it."""
    if threading.current_thread() is not threading.main_thread():
        yield progress
        return
    usual, dropped = sys.unraisablehook, threading.Event()

    def report(title: str, done: int, total: int) -> None:
        if dropped.is_set():
            raise KeyboardInterrupt
        progress(title, done, total)

    sys.unraisablehook = lambda lost: dropped.set() if lost.exc_type is KeyboardInterrupt else usual(lost)
    try:
        yield report
    finally:
        sys.unraisablehook = usual


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise missing_extra("cluster", "A Dask scheduler") from error
    try:
        client = Client(address, set_as_default=False, timeout=10)
    except (OSError, ValueError) as error:
        raise OutsideError(f"No Dask scheduler answers at {redact(address)}: {error}") from error
    log = logging.getLogger("distributed.client")
    level = log.level
    log.setLevel(logging.CRITICAL)  # the error below tells of a dead scheduler, once
    try:
        yield client.get_executor(pure=False)
    except KilledWorker as error:
        raise OutsideError(
            f"Several Dask workers died on one task, as they do when memory runs out: {error.task}."
        ) from error
    except Exception as error:
        lost = isinstance(error, CancelledError) or client.status != "running"
        if isinstance(error, DupelabError) or not lost:
            raise
        raise OutsideError(f"The Dask scheduler at {redact(address)} no longer answers.") from error
    finally:
        client.close()
        log.setLevel(level)


def _run_once(task: Task, cleanup: Cleanup | None, folder: UPath, *arguments: Any) -> pa.Table:
    checkpoint = folder.with_name(f"{folder.name}.done")
    if not checkpoint.exists():
        try:
            result = task(folder, *arguments)
        except Exception:
            if not checkpoint.exists():  # or else a worker given up for dead finished first, and tidied up
                raise
        else:
            storage.write_table(checkpoint, result)
            if cleanup:
                cleanup(*arguments)
            return result
    return pa.ipc.open_file(storage.read_range(checkpoint, 0, None)).read_all()

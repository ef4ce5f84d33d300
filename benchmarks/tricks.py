"""Time `dupelab run` with and without each trick that is kept only for its speed.

python -m benchmarks.tricks CORPUS [--tricks NAME...] [--repeats 5] [-- OPTIONS OF THE RUN]

A trick stays only if it saves a tenth of some run that users make. Each run is a fresh process in which one
trick is patched out. The runs take turns, so that a busy machine slows all of them alike.
"""

import argparse
import os
import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from tempfile import gettempdir, mkdtemp
from typing import Any

ALL_TRICKS = "all tricks"
_CHILD = "import sys; from benchmarks.tricks import run_without; run_without(sys.argv.pop(1))"


def _exit_normally() -> None:
    os._exit = sys.exit  # type: ignore[assignment]


def _collect_garbage_as_usual() -> None:
    from dupelab import cli

    cli.collect_garbage_seldom = lambda: None


def _load_kernels_as_numba_does() -> None:
    from dedupe_core.kernels import jit

    def load_overload(cache: Any, *arguments: Any) -> Any:
        cache._cache_file._source_stamp = cache._sources_digest
        return jit.FunctionCache.load_overload(cache, *arguments)

    jit._KernelCache.load_overload = load_overload  # type: ignore[method-assign, assignment]


def _count_references() -> None:
    from dedupe_core.kernels import jit

    jit.lean_kernel = jit.kernel


def _never_take_turns() -> None:
    from dedupe_core.execution import threads

    threads._SMALL_FILE = 0


def _use_one_tokeniser() -> None:
    from dedupe_core.kernels.jit import lean_kernel
    from dedupe_core.text import tokens

    @lean_kernel
    def split_nothing(
        data: Any,
        start: Any,
        at: Any,
        end: Any,
        ranges: Any,
        pairs: Any,
        roles: Any,
        symbols: Any,
        sums: Any,
        token: Any,
        hashes: Any,
        spans: Any,
        count: Any,
    ) -> Any:
        return at, token, count

    tokens.split_ascii = split_nothing  # type: ignore[assignment]


def _parse_json_in_python() -> None:
    from dedupe_core.formats.json import parsing

    parsing.all_objects = lambda block, spans: False


WITHOUT: dict[str, Callable[[], None]] = {
    "quick-exit": _exit_normally,
    "garbage-collector": _collect_garbage_as_usual,
    "quick-load": _load_kernels_as_numba_does,
    "lean-kernel": _count_references,
    "taking-turns": _never_take_turns,
    "ascii-tokeniser": _use_one_tokeniser,
    "arrow-json": _parse_json_in_python,
}
"""For each trick, the patch that takes it out."""
_COMPILED_DIFFERENTLY = ("lean-kernel", "ascii-tokeniser")


def run_without(trick: str) -> None:
    """Run the command in `sys.argv` in this process, without one trick."""
    from dupelab import cli

    # A patch imports modules, which must happen under the setting that the command would have made first.
    if trick != "garbage-collector":
        cli.collect_garbage_seldom()
    if trick != ALL_TRICKS:
        WITHOUT[trick]()
    cli.main()


def timed_run(trick: str, arguments: list[str]) -> tuple[float, float, bytes]:
    """Return the CPU seconds and wall seconds of one run without `trick`, and its table of removals."""
    environment = dict(os.environ)
    if trick in _COMPILED_DIFFERENTLY:
        environment["NUMBA_CACHE_DIR"] = str(Path(gettempdir(), f"dupelab-kernels-without-{trick}"))
    out = Path(mkdtemp())
    try:
        cpu, wall = _children_cpu_seconds(), time.perf_counter()
        command = [sys.executable, "-c", _CHILD, trick, "run", *arguments, "--out", str(out)]
        subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=True)
        cpu, wall = _children_cpu_seconds() - cpu, time.perf_counter() - wall
        return cpu, wall, (out / "removed.parquet").read_bytes()
    finally:
        shutil.rmtree(out)


def _children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run", nargs="+", metavar="CORPUS", help="what `dupelab run` is given")
    parser.add_argument("--tricks", nargs="+", choices=WITHOUT, default=list(WITHOUT))
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_intermixed_args()
    variants = [ALL_TRICKS, *options.tricks]
    # The first round also compiles the kernels and fills the page cache, so it is not timed.
    if len({timed_run(variant, options.run)[2] for variant in variants}) > 1:
        sys.exit("A trick changes the removals.")
    rounds = [
        {variant: timed_run(variant, options.run)[:2] for variant in variants} for _ in range(options.repeats)
    ]
    print(f"{'':<26}{'CPU, s':>8}{'ratio':>7}{'wall, s':>9}{'ratio':>7}")
    for variant in variants:
        row = f"{'with' if variant == ALL_TRICKS else 'without'} {variant}".ljust(26)
        for clock, width in enumerate((8, 9)):
            seconds = median(times[variant][clock] for times in rounds)
            ratio = median(times[variant][clock] / times[ALL_TRICKS][clock] for times in rounds)
            row += f"{seconds:{width}.2f}{ratio:7.2f}"
        print(row)
    print("Medians. A trick saves a tenth where the ratio is 1.11 or more.")


if __name__ == "__main__":
    main()

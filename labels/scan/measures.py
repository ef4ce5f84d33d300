"""Which pairs a scan has yet to measure, and their rows for the pool."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa

from dedupe_core.methods.measures import measure_pairs
from labels.pool.plan import Plan
from labels.pool.pool import Trial


def measure(table: pa.Table, a: np.ndarray, b: np.ndarray, plan: Plan, threads: int = 1) -> pd.DataFrame:
    """Return the columns of `Pool.pairs`, except the weight, for the pairs of rows `a` and `b` of `table`."""
    values = measure_pairs(plan.measures(), table, a, b, threads)
    core = np.any([each.passes(values[each], cutoff) for each, cutoff in plan.core().items()], axis=0)
    return pd.DataFrame({"a": a, "b": b, "core": core} | {each.column: values[each] for each in values})


def sampled_removals(trials: Iterable[Trial], known: pd.Index) -> tuple[np.ndarray, np.ndarray]:
    """Return the pairs of rows in these settings' samples of removals whose codes are not `known`."""
    codes = np.concatenate([np.empty(0, np.int64), *(each.sample_codes for each in trials)])
    codes = np.setdiff1d(codes, known)
    return codes >> 32, codes & 0xFFFFFFFF

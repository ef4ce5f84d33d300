"""The share of duplicates among any pairs of the pool: by bucket of a measure, or in a sample of removals."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from labels.estimates.bins import Sums
from labels.estimates.observations import Observations
from labels.estimates.posterior import posterior_of
from labels.estimates.shares import Share
from labels.estimates.threads import one_thread
from labels.estimates.totals import squared_weights
from labels.intervals import Interval
from labels.pool.pool import Pool


def bucket_shares(
    pool: Pool, labels: pd.DataFrame, column: str, edges: Sequence[float], rows: np.ndarray | None = None
) -> pd.DataFrame:
    """Estimate the share of duplicates in each bucket of a measure.

    A bucket runs from `start` up to `end`, and the last includes its end. Its row has the weighted `pairs`,
    the `share` with `low` and `high` (NaN if unknown), the number of `labels`, and how many of those say
    `duplicates`. `rows` restricts the estimate to those rows of `pool.pairs`.
    """
    values, size = pool.pairs[column].to_numpy(float), len(edges) - 1
    inside = np.flatnonzero((values >= edges[0]) & (values <= edges[-1]))
    inside = inside if rows is None else np.intersect1d(inside, rows)
    bucket = np.digitize(values[inside], edges[1:-1])
    totals = sparse.csc_array(
        (pool.pairs["weight"].to_numpy()[inside], (bucket, inside)), (size, len(values))
    )
    observations = Observations.of(pool, labels)
    shares = [each or (np.nan,) * 3 for each in _shares(pool, observations, totals, range(size))]
    counted = {"labels": observations.rows, "duplicates": observations.rows[observations.duplicate == 1]}
    return pd.DataFrame(
        {"start": edges[:-1], "end": edges[1:], "pairs": totals.sum(axis=1)}
        | dict(zip(("share", "low", "high"), np.transpose(shares), strict=True))
        | {
            name: np.bincount(bucket[np.isin(inside, labelled)], minlength=size)
            for name, labelled in counted.items()
        }
    )


def sample_precision(pool: Pool, labels: pd.DataFrame, rows: np.ndarray, removals: float) -> Interval | None:
    """Estimate the precision of a number of `removals` from a uniform sample, given as `rows` of pairs."""
    weights = np.full(len(rows), removals / max(len(rows), 1))
    totals = sparse.csc_array((weights, (np.zeros_like(rows), rows)), (1, len(pool.pairs)))
    return _shares(pool, Observations.of(pool, labels), totals)[0]


@one_thread()
def _shares(
    pool: Pool, observations: Observations, totals: sparse.csc_array, by_anchor: Sequence[int] = ()
) -> list[Interval | None]:
    if not len(observations):
        return [None] * totals.shape[0]
    posterior = posterior_of(pool, observations)
    sums = Sums.of(totals, squared_weights(pool, totals, by_anchor), posterior.bins.of_pair)
    share = Share.of(*posterior.count(sums))
    return [share.interval(row, observations.informative) for row in range(totals.shape[0])]

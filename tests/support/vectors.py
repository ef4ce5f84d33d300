"""Seeded vectors, and the rules of an embedding stage worked out by brute force."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dedupe_core.pipeline.runs import find
from tests.support.corpora import configure


def unit(vectors):
    vectors = np.asarray(vectors, np.float64)
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def turned(rng, vectors, cosine):
    """Vectors at exactly this cosine from the given ones."""
    vectors, noise = unit(vectors), rng.standard_normal(np.shape(vectors))
    across = unit(noise - (noise * vectors).sum(axis=-1, keepdims=True) * vectors)
    return cosine * vectors + np.sqrt(1 - cosine**2) * across


def families(seed, count=300, dimensions=24):
    """Most are turned from an earlier one, so that pairs occur at every cosine. Their lengths differ."""
    rng, rows = np.random.default_rng(seed), []
    for _ in range(count):
        if rows and rng.random() < 0.7:
            rows.append(turned(rng, rows[rng.integers(len(rows))], rng.uniform(0.75, 0.999)))
        else:
            rows.append(unit(rng.standard_normal(dimensions)))
    return (rng.permutation(rows) * rng.uniform(0.1, 30, (count, 1))).astype(np.float32)


def cosines(first, second=None):
    return unit(first) @ unit(first if second is None else second).T


def direct(scores, threshold, order=None):
    """Each removed id with its best match among those kept before it."""
    kept, removed = [], {}
    for row in range(len(scores)) if order is None else order:
        best = max(kept, key=scores[row].__getitem__, default=None)
        if best is not None and scores[row, best] >= threshold:
            removed[str(row)] = str(best)
        else:
            kept.append(row)
    return removed


def write_vectors(path, vectors, **columns):
    rows = pa.array(list(vectors), pa.list_(pa.float32()))
    pq.write_table(pa.table({"id": list(map(str, range(len(rows)))), "vector": rows} | columns), path)
    return str(path)


def run_vectors(folder, vectors, *stages, columns=None, resources=None, **tables):
    corpus = write_vectors(folder / "corpus.parquet", vectors, **(columns or {}))
    config = configure(*stages, **({"input": {"vectors": "vector"}} | tables))
    return find([corpus], config, folder / "out", and_apply=True, overwrite=True, resources=resources)

"""Buckets from the vectors that probe one IVF list: one for each near pair, and one for each crowd."""

import numpy as np

from dedupe_core.embeddings.quantised import near, row_tiles
from dedupe_core.kernels.ragged import Ragged


def near_buckets(vectors: np.ndarray, members: int, min_dot: np.float32, max_neighbours: int) -> Ragged:
    """Return buckets of rows of the quantised `vectors`. A pair is near if its product reaches `min_dot`.

    The first `members` rows belong to the list, and the rest only probe it. Every near pair with a member in
    it shares a bucket. Rows with more than `max_neighbours` form crowds, whose pairs are neither listed nor
    all computed.
    """
    vectors = vectors.astype(np.float32)
    neighbours = np.zeros(len(vectors), np.int64)
    found = [np.empty((2, 0), np.int64)]

    def compare(rows: np.ndarray, columns: np.ndarray, column_vectors: np.ndarray) -> None:
        for a, b in near(vectors[rows], column_vectors, min_dot):
            pairs = np.stack([rows[a], columns[b]])
            pairs = pairs[:, pairs[0] < pairs[1]]
            np.add.at(neighbours, pairs.ravel(), 1)
            found.append(outside_crowds(pairs))

    def outside_crowds(pairs: np.ndarray) -> np.ndarray:
        return pairs[:, (neighbours[pairs] <= max_neighbours).any(axis=0)]

    for tile in row_tiles(members):
        onward = np.arange(tile.start, len(vectors))
        crowded = neighbours[tile.start :] > max_neighbours
        rows, in_crowd = onward[: tile.stop - tile.start], crowded[: tile.stop - tile.start]
        compare(rows[~in_crowd], onward, vectors[tile.start :])
        if in_crowd.any():
            compare(rows[in_crowd], onward[~crowded], vectors[onward[~crowded]])
    pairs = outside_crowds(np.concatenate(found, axis=1))
    crowds = _chains(vectors, np.flatnonzero(neighbours > max_neighbours), min_dot)
    return Ragged.join([Ragged(pairs.T.ravel(), np.arange(0, pairs.size + 1, 2)), *crowds])


def _chains(vectors: np.ndarray, rows: np.ndarray, min_dot: np.float32) -> list[Ragged]:
    """Return the groups of these rows that near pairs connect, by breadth-first search."""
    chains = []
    while len(rows):
        chain, rows, turn = rows[:1], rows[1:], 0
        while turn < len(chain) and len(rows):
            searching = chain[turn : turn + 512]
            reached = np.zeros(len(rows), np.bool_)
            for _, b in near(vectors[searching], vectors[rows], min_dot):
                reached[b] = True
            chain, rows, turn = np.concatenate([chain, rows[reached]]), rows[~reached], turn + len(searching)
        if len(chain) > 1:
            chains.append(Ragged(chain, np.array([0, len(chain)])))
    return chains

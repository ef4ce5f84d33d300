"""From the members of one cell to buckets: one for each near pair, and one for each crowd."""

import numpy as np

from dedupe_core.embeddings.quantised import near, row_tiles
from dedupe_core.kernels.ragged import Ragged


def near_buckets(codes: np.ndarray, hosts: int, least: np.float32, most_neighbours: int) -> Ragged:
    """Every near pair with one of the first `hosts` rows in it shares a bucket.

    Rows with more than `most_neighbours` are a crowd, whose pairs are neither listed nor all computed.
    """
    codes = codes.astype(np.float32)
    neighbours = np.zeros(len(codes), np.int64)
    found = [np.empty((2, 0), np.int64)]

    def compare(rows: np.ndarray, columns: np.ndarray, column_codes: np.ndarray) -> None:
        for a, b in near(codes[rows], column_codes, least):
            pairs = np.stack([rows[a], columns[b]])
            pairs = pairs[:, pairs[0] < pairs[1]]
            np.add.at(neighbours, pairs.ravel(), 1)
            found.append(outside_crowds(pairs))

    def outside_crowds(pairs: np.ndarray) -> np.ndarray:
        return pairs[:, (neighbours[pairs] <= most_neighbours).any(axis=0)]

    for tile in row_tiles(hosts):
        onward = np.arange(tile.start, len(codes))
        crowded = neighbours[tile.start :] > most_neighbours
        rows, in_crowd = onward[: tile.stop - tile.start], crowded[: tile.stop - tile.start]
        compare(rows[~in_crowd], onward, codes[tile.start :])
        if in_crowd.any():
            compare(rows[in_crowd], onward[~crowded], codes[onward[~crowded]])
    pairs = outside_crowds(np.concatenate(found, axis=1))
    crowds = _chains(codes, np.flatnonzero(neighbours > most_neighbours), least)
    return Ragged.join([Ragged(pairs.T.ravel(), np.arange(0, pairs.size + 1, 2)), *crowds])


def _chains(codes: np.ndarray, rows: np.ndarray, least: np.float32) -> list[Ragged]:
    """The groups of these rows that near pairs connect. A row that is reached is compared with no more."""
    chains = []
    while len(rows):
        chain, rows, turn = rows[:1], rows[1:], 0
        while turn < len(chain) and len(rows):
            searching = chain[turn : turn + 512]
            reached = np.zeros(len(rows), np.bool_)
            for _, b in near(codes[searching], codes[rows], least):
                reached[b] = True
            chain, rows, turn = np.concatenate([chain, rows[reached]]), rows[~reached], turn + len(searching)
        if len(chain) > 1:
            chains.append(Ragged(chain, np.array([0, len(chain)])))
    return chains

"""SimHash (Charikar 2002), searched through permuted tables (Manku, Jain and Das Sarma 2007)."""

import math
from functools import cache, partial
from itertools import combinations
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from dedupe_core.kernels.bits import mix, popcount
from dedupe_core.kernels.jit import kernel
from dedupe_core.kernels.ragged import Ragged
from dedupe_core.methods.banding import Banding, Bands
from dedupe_core.methods.corpus_view import CorpusView
from dedupe_core.methods.measures import SimHashDistance
from dedupe_core.methods.shingled import ShingleMatcher
from dedupe_core.methods.sketches import Sketch
from dedupe_core.methods.verifier import Verifier
from dedupe_core.text.documents import Documents

# Partitioning one key costs about as much as this many comparisons of fingerprints.
_KEY_COST = 60
# Larger buckets are a crowd, not chance, and are left to the stage's cap.
_MAX_SPLIT = 1 << 14


def largest_distance(bits: int) -> int:
    return 8 + bits // 16


def match_probability(cosine: np.ndarray, bits: int, distance: int) -> np.ndarray:
    """Return the probability that a pair with this cosine is within the distance.

    Each bit differs with probability θ/π, so the Hamming distance is binomial.
    """
    flip = np.arccos(np.clip(cosine, -1, 1)) / np.pi
    terms = [math.comb(bits, k) * flip**k * (1 - flip) ** (bits - k) for k in range(distance + 1)]
    return np.sum(np.array(terms, float), axis=0)


class SimHash(ShingleMatcher):
    method: Literal["simhash"] = "simhash"
    bits: int = Field(64, ge=64, le=1024, multiple_of=64)
    distance: int = Field(3, ge=0)
    weights: Literal["set", "count"] = "set"

    scores_are_distances: ClassVar[bool] = True

    @model_validator(mode="after")
    def _searchable(self) -> Self:
        if self.distance > largest_distance(self.bits):
            raise ValueError(
                f"distance {self.distance} cannot be searched without comparing most pairs; "
                f"the largest for {self.bits} bits is {largest_distance(self.bits)}"
            )
        return self

    @property
    def name(self) -> str:
        return self._name(f"d{self.distance}of{self.bits}", *(["count"] if self.weights == "count" else []))

    def describe(self) -> str:
        weights = ["weighted by count"] if self.weights == "count" else []
        return self._describe("SimHash", f"at most {self.distance} of {self.bits} bits differ", *weights)

    @property
    def cutoff(self) -> float:
        return self.distance

    @property
    def measure(self) -> SimHashDistance:
        return SimHashDistance(self.shingling, self.bits, self.weights == "count", self.seed)

    def banding(self, corpus: CorpusView) -> Banding:
        masks = _table_masks(self.bits, self.distance, corpus.size)
        return Banding(partial(self._band_keys, masks), len(masks), split_buckets=self._split_buckets)

    def scorer(self, documents: Documents) -> Verifier:
        return self._with_min_tokens(self.measure.verifier(documents, self.distance), documents)

    def sketch(self) -> Sketch:
        return Sketch(self.measure, self.distance, self._one_plane)

    def _band_keys(self, masks: np.ndarray, documents: Documents) -> Bands:
        fingerprints = self.measure.fingerprints(documents)
        return Bands(_table_keys(fingerprints, masks), hints=fingerprints)

    def _split_buckets(self, buckets: Ragged, fingerprints: np.ndarray) -> Ragged:
        return Ragged(*_connected_parts(*buckets, fingerprints, self.distance))

    def _one_plane(self, documents: Documents) -> np.ndarray:
        return self.measure.fingerprints(documents)[:, :, None]


@cache
def _table_masks(bits: int, distance: int, corpus_size: int) -> np.ndarray:
    """Return the bits that each table keys on, as masks of shape (tables, bits / 64).

    There is a table for every way to leave out `distance` blocks of bits, so a pair within the distance
    agrees in at least one table.
    """

    def cost(blocks: int) -> float:
        chance_neighbours = corpus_size / 2 ** (bits * (blocks - distance) / blocks)
        return math.comb(blocks, distance) * (_KEY_COST + chance_neighbours / 2)

    blocks = min(range(distance + 1, distance + 7), key=cost)
    block_of_bit = np.arange(bits) * blocks // bits
    chosen = [np.isin(block_of_bit, kept) for kept in combinations(range(blocks), blocks - distance)]
    return np.packbits(chosen, axis=1, bitorder="little").view(np.uint64)


@kernel
def _table_keys(fingerprints: np.ndarray, masks: np.ndarray) -> np.ndarray:
    keys = np.empty((len(fingerprints), len(masks)), np.uint64)
    for document in range(len(fingerprints)):
        for table in range(len(masks)):
            key = mix(np.uint64(table + 1))
            for word in range(masks.shape[1]):
                key = mix(key ^ fingerprints[document, word] & masks[table, word])
            keys[document, table] = key
    return keys


@kernel
def _connected_parts(
    members: np.ndarray, offsets: np.ndarray, fingerprints: np.ndarray, distance: int
) -> tuple[np.ndarray, np.ndarray]:
    """Split each bucket into the groups that pairs within the distance connect, and drop lone members.

    Most members share a key only by chance. Members are rows of `fingerprints`.
    """
    out, out_offsets = np.empty(len(members), np.int64), np.zeros(len(members) + 1, np.int64)
    filled = parts = 0
    order, leads = members.copy(), fingerprints[members, 0]
    for bucket in range(len(offsets) - 1):
        start, end = offsets[bucket], offsets[bucket + 1]
        while start < end:
            # order[start:reached] is the part so far; its members take turns to look for more.
            turn, reached = start, end if end - start > _MAX_SPLIT else start + 1
            while turn < reached < end:
                if _any_near(leads[reached:end], leads[turn], distance):
                    for other in range(reached, end):
                        apart = 0
                        for word in range(fingerprints.shape[1]):
                            apart += popcount(
                                fingerprints[order[turn], word] ^ fingerprints[order[other], word]
                            )
                        if apart <= distance:
                            order[reached], order[other] = order[other], order[reached]
                            leads[reached], leads[other] = leads[other], leads[reached]
                            reached += 1
                turn += 1
            if reached - start > 1:
                for member in order[start:reached]:
                    out[filled] = member
                    filled += 1
                parts += 1
                out_offsets[parts] = filled
            start = reached
    return out[:filled], out_offsets[: parts + 1]


@kernel
def _any_near(words: np.ndarray, word: np.uint64, distance: int) -> bool:
    minimum = 64
    for i in range(len(words)):
        minimum = min(minimum, popcount(words[i] ^ word))
    return minimum <= distance

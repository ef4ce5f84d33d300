"""SimHash fingerprints (Charikar 2002), and the Hamming distance between them."""

import numpy as np

from dedupe_core.kernels.bits import mix, popcount
from dedupe_core.kernels.jit import kernel


@kernel
def vote(features: np.ndarray, offsets: np.ndarray, words: int, seed: int) -> np.ndarray:
    """Return fingerprints of shape (rows, words). Each bit is the majority vote of a row's features."""
    fingerprints = np.zeros((len(offsets) - 1, words), np.uint64)
    hashes, votes = np.empty(len(features), np.uint64), np.empty(64, np.int64)
    low_bits = np.uint64(0x0101010101010101)
    for word in range(words):
        salt = mix(np.uint64(seed << 8 | word))
        for i in range(len(features)):
            hashes[i] = mix(features[i] + salt)
        for row in range(len(fingerprints)):
            start, end = offsets[row], offsets[row + 1]
            votes[:] = 0
            # The bytes of one sum count eight bit positions at once, for up to 255 features.
            for at in range(start, end, 255):
                block = hashes[at : min(at + 255, end)]
                for shift in range(8):
                    counts = np.uint64(0)
                    for i in range(len(block)):
                        counts += block[i] >> np.uint64(shift) & low_bits
                    for byte in range(8):
                        votes[8 * byte + shift] += np.int64(counts >> np.uint64(8 * byte) & np.uint64(255))
            # Ties would lean to 0 and draw short texts together; the least hash settles them.
            tiebreak = mix(hashes[start:end].min())
            for bit in range(64):
                lead = 2 * votes[bit] - (end - start) + np.int64(tiebreak >> np.uint64(bit) & np.uint64(1))
                fingerprints[row, word] |= np.uint64(lead > 0) << np.uint64(bit)
    return fingerprints


@kernel
def hamming(fingerprints: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return, for each pair of rows `a[i]` and `b[i]` of `fingerprints`, the number of bits that differ."""
    distances = np.zeros(len(a))
    for pair in range(len(a)):
        for word in range(fingerprints.shape[1]):
            distances[pair] += popcount(fingerprints[a[pair], word] ^ fingerprints[b[pair], word])
    return distances

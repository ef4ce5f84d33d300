"""datasketch's MinHash and LSH index propose pairs; this script verifies and clusters them, in memory."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from datasketch import MinHash, MinHashLSH
from scipy.cluster.hierarchy import DisjointSet
from xxhash import xxh64_intdigest

from dupelab.exports.script.command import Options
from dupelab.exports.script.job import Document, Job
from dupelab.exports.script.keeping import Removals, in_keep_order, keep_one_of_each
from dupelab.exports.script.tokens import numbers_in


class Shingled(NamedTuple):
    scope: str
    shingles: np.ndarray
    numbers: Counter[str]


def shingled(job: Job, document: Document, same_numbers: bool) -> Shingled:
    words, size = job.as_words(document).encode().split(), job.setting.shingle_size
    hashes = {xxh64_intdigest(b" ".join(words[at : at + size])) for at in range(len(words) - size + 1)}
    numbers = Counter(numbers_in(document.text, job.setting.symbols) if same_numbers else ())
    return Shingled(document.scope, np.fromiter(hashes, np.uint64), numbers)


def match_score(a: Shingled, b: Shingled, options: Options) -> float:
    """The Jaccard similarity of two candidates, or 0 if they do not match."""
    if a.numbers - b.numbers and b.numbers - a.numbers:
        return 0
    shared = len(np.intersect1d(a.shingles, b.shingles, assume_unique=True))
    jaccard = shared / (len(a.shingles) + len(b.shingles) - shared)
    passes = jaccard > options["threshold"] if options["above"] else jaccard >= options["threshold"]
    return jaccard if passes or not options["verify"] else 0


def find_removals(job: Job, options: Options) -> Removals:
    documents = {
        each.location: shingled(job, each, options["same_numbers"])
        for file in range(len(job.files))
        for each in job.documents(file)
    }
    order = in_keep_order(job, documents)
    blank = MinHash(
        options["num_perm"],
        options["seed"],
        hashfunc=lambda value: value & 0xFFFFFFFF,
        scheme=options["scheme"],
    )
    index = MinHashLSH(num_perm=options["num_perm"], params=options["params"])
    clusters, firsts = DisjointSet(range(len(order))), dict[tuple[str, str], int]()
    for rank, copy in enumerate(order):
        document = documents[copy.location]
        if (first := firsts.setdefault((copy.digest, document.scope), rank)) != rank:
            clusters.merge(first, rank)
            continue
        sketch = blank.copy()
        sketch.update_batch(document.shingles.tolist())
        scores = {
            other: match_score(document, documents[order[other].location], options)
            for other in sorted(index.query(sketch))
        }
        matches = [other for other, score in scores.items() if score]
        if matches and options["clusters"] == "direct":
            matches = [max(matches, key=scores.__getitem__)]
        else:
            index.insert(rank, sketch)
        for other in matches:
            clusters.merge(other, rank)
    return keep_one_of_each(job, ((copy.location, clusters[rank]) for rank, copy in enumerate(order)))

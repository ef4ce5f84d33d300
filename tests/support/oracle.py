"""The rules of deduplication in plain Python, by brute force, for texts of lower-case ASCII words."""

from collections import defaultdict

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components


def shingles(text, size):
    tokens = text.split()
    return {tuple(tokens[i : i + size]) for i in range(max(len(tokens) - size + 1, 1))}


def jaccard(a, b):
    return len(a & b) / len(a | b)


def longest_first(texts):
    return sorted(range(len(texts)), key=lambda i: -len(texts[i]))


def direct(order, keys, closeness, cap=None):
    """`closeness(a, b)` is None where there is no match; candidates share one of `keys[document]`."""
    kept, removed = defaultdict(list), {}
    rank = {document: place for place, document in enumerate(order)}
    for document in order:
        candidates = {other for key in keys[document] for other in kept[key][:cap]}
        matches = [(c, -rank[other]) for other in candidates if (c := closeness(document, other)) is not None]
        if matches:
            removed[document] = order[-max(matches)[1]]
        else:
            for key in keys[document]:
                kept[key].append(document)
    return removed


def connected(order, keys, closeness):
    size = len(order)
    edges = [
        (a, b) for a in range(size) for b in range(a) if keys[a] & keys[b] and closeness(a, b) is not None
    ]
    graph = coo_matrix((np.ones(len(edges)), np.array(edges, int).reshape(-1, 2).T), shape=(size, size))
    _, component = connected_components(graph, directed=False)
    first = {}
    return {d: first[component[d]] for d in order if first.setdefault(component[d], d) != d}

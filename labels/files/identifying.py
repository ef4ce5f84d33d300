"""Finding the pair that a row of a label file means.

Its key, texts and ids must not contradict each other.
"""

from collections.abc import Sequence, Set
from contextlib import suppress
from itertools import permutations, product

from dedupe_core.errors import DupelabError
from dedupe_core.execution.runner import Progress
from dedupe_core.kernels.hashing import digest_of
from labels.files.catalogue import Catalogue
from labels.files.cells import may_have_been
from labels.files.rows import Row, Side
from labels.pool.pool import key_digests, pair_key
from labels.store.stored import StoredStudy
from labels.texts import Text


def identify(
    study: StoredStudy, rows: Sequence[Row], offered: Set[str], progress: Progress
) -> tuple[list[str | None], dict[int, Text]]:
    """Return each row's key, and the texts that the study may not hold yet.

    A key is None if the row's texts are identical or one is empty. `offered` holds the keys of all pairs that
    the study has handed out.
    """
    sides = [side for row in rows for side in row.sides]
    digests = {digest_of(side.text) for side in sides if side.text}
    digests |= {digest for row in rows if row.key for digest in key_digests(row.key)}
    catalogue = Catalogue(study, {id_ for side in sides for id_ in side.spellings}, digests)
    obstacle = ""
    if not catalogue.complete and not all(_is_certain(row, catalogue, offered) for row in rows):
        try:
            catalogue.read_corpus(progress)
        except DupelabError as error:
            obstacle = f". The study holds only a part of the corpus, which cannot be read again: {error}"
    keys = [_key(row, catalogue, offered, obstacle.rstrip(".")) for row in rows]
    pairs = [set(key_digests(key)) - catalogue.blank for key in keys]
    needed = {digest for pair in pairs if len(pair) == 2 for digest in pair}
    return (
        [key if len(pair) == 2 else None for key, pair in zip(keys, pairs, strict=True)],
        {digest: text for digest, text in catalogue.new_texts.items() if digest in needed},
    )


def _is_certain(row: Row, catalogue: Catalogue, offered: Set[str]) -> bool:
    """Return whether the row is identified without reading the rest of the corpus.

    Ids alone suffice only if the study handed the pair out, since another document could have the same id.
    """
    with suppress(DupelabError):
        return _key(row, catalogue, offered) in (row.key, _key_of_texts(row)) or (
            _key(row, catalogue, offered) in offered
        )
    return False


def _key(row: Row, catalogue: Catalogue, offered: Set[str], obstacle: str = "") -> str:
    of_texts = _key_of_texts(row)
    from_elsewhere = of_texts == row.key and (row.reviewer or row.key not in offered)
    if of_texts and (from_elsewhere or not any((row.key, *(side.id for side in row.sides)))):
        for side in row.sides:
            catalogue.new_texts.setdefault(
                digest_of(side.text), Text(side.id, side.text, side.source or None)
            )
        return of_texts
    for key in filter(None, (row.key, of_texts)):
        known = [catalogue.ids_of[digest] for digest in key_digests(key)]
        if not all(known):
            continue
        if any(all(map(_agrees, sides, known)) for sides in permutations(row.sides)):
            return key
        column = "the `pair` column" if key == row.key else "the texts"
        raise row.error(
            f"by {column}, the ids should be {min(known[0])!r:.80} and {min(known[1])!r:.80}. "
            "Mend the row, or empty its ids"
        )
    if row.key:
        raise row.error(f"the study does not hold the texts that the `pair` column names{obstacle}")
    return _key_of_ids(row, catalogue, offered, obstacle)


def _key_of_texts(row: Row) -> str:
    a, b = (side.text for side in row.sides)
    return pair_key(digest_of(a), digest_of(b)) if a and b else ""


def _key_of_ids(row: Row, catalogue: Catalogue, offered: Set[str], obstacle: str) -> str:
    candidates = []
    for side in row.sides:
        if not (found := next(filter(None, map(catalogue.digests_of.get, side.spellings)), None)):
            cause = f"no document has the id {side.id!r:.80}{obstacle}" if side.id else "an id is missing"
            raise row.error(cause)
        candidates.append(found & {digest_of(side.text)} or found)
    keys = (
        {pair_key(*digests) for digests in product(*candidates)} if max(map(len, candidates)) < 100 else set()
    )
    if len(keys) != 1 and len(keys := keys & offered) != 1:
        repeated = row.sides[len(candidates[0]) == 1].id
        raise row.error(f"several documents have the id {repeated!r:.80}. Give text_a and text_b as well")
    return keys.pop()


def _agrees(side: Side, ids: Set[str]) -> bool:
    return not side.id.strip() or side.id in ids or any(may_have_been(side.id, id_) for id_ in ids)

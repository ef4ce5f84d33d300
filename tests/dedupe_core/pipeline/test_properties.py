"""What must hold of every run, on random corpora and configurations."""

import random
from itertools import combinations, pairwise

import pytest
import xxhash

from dedupe_core.execution.runner import Resources
from dedupe_core.pipeline.runs import apply, find
from tests.support.corpora import configure, families, write_jsonl
from tests.support.formats import SUFFIXES, load, save
from tests.support.oracle import jaccard, shingles

SEEDS = range(25)
BROKEN = '{"id": "broken", "text": "cut sh\n'


def random_rows(rng):
    texts = families(rng.random(), rng.randint(5, 90), rng.choice([4, 15, 40]))
    texts += rng.choices([*texts, "", " "], k=rng.randrange(8))
    return [
        {"id": f"{n:03}", "text": text, "source": rng.choice("ab"), "quality": rng.randrange(12)}
        for n, text in enumerate(rng.sample(texts, len(texts)))
    ]


def random_stage(rng, cutting):
    size = {"shingle_size": rng.choice([1, 2, 3, 5])}
    banding = {"bands": rng.choice([4, 20]), "rows": rng.choice([1, 3]), "verify": rng.random() < 0.8}
    minhash = {"method": "minhash", "threshold": rng.choice([0.3, 0.5, 0.8, 1])} | size
    stages = [{"method": "exact"}, minhash, minhash | banding]
    stages += [{"method": "simhash", "distance": rng.choice([0, 3, 10])} | size]
    stages += [{"method": "substring", "tokens": rng.choice([3, 10])}] * cutting
    return rng.choice(stages) | ({"scope": "source"} if rng.random() < 0.25 else {})


def random_config(rng, cutting=False, **keep):
    rule = rng.choice(["longest", "first", "last", "random", "highest", "lowest"])
    drawn = {"rule": rule, "seed": rng.randrange(9), "clusters": rng.choice(["direct", "connected"])}
    drawn |= {"field": "quality"} if rule in ("highest", "lowest") else {}
    stages = [random_stage(rng, cutting) for _ in range(rng.randint(1, 3))]
    return configure(*stages, keep=drawn | keep, input={"skip_bad": True})


def run(folder, rows, config):
    corpus = write_jsonl(folder / "corpus.jsonl", rows)
    record = find([str(corpus)], config, folder / "out", and_apply=True)
    return record, load(folder / "out" / "kept" / "corpus.jsonl")


def digest(row):
    return xxhash.xxh64_hexdigest(row["text"].encode())


@pytest.mark.parametrize("seed", SEEDS)
def test_every_document_is_accounted_for(tmp_path, seed):
    rng = random.Random(seed)
    rows, config, broken = random_rows(rng), random_config(rng, cutting=True), rng.randrange(3)
    corpus = write_jsonl(tmp_path / "corpus.jsonl", rows)
    lines = corpus.read_text().splitlines(keepends=True)
    for _ in range(broken):
        lines.insert(rng.randrange(len(lines)), BROKEN)
    corpus.write_text("".join(lines))
    items = [row | {"id": f"item-{row['id']}"} for row in rng.sample(rows, rng.choice([0, 3]))]
    if items:
        paths = [str(write_jsonl(tmp_path / "reference.jsonl", items))]
        config = configure(**config.tables(), reference={"paths": paths})
    record = find([str(corpus)], config, tmp_path / "out", and_apply=True)

    removed = record.table().to_pylist()
    kept = [row["id"] for row in load(tmp_path / "out" / "kept" / "corpus.jsonl")]
    assert kept == sorted(kept)
    assert sorted(kept + [row["id"] for row in removed]) == [row["id"] for row in rows]
    aside = tmp_path / "out" / "set_aside" / "corpus.jsonl"
    assert (aside.read_text() if aside.exists() else "") == BROKEN * broken
    counts = [record.counts[name] for name in ("input", "kept", "removed", "set_aside")]
    assert counts == [len(lines), len(kept), len(removed), broken]
    for row in removed:
        assert row["kept_id"] in ([item["id"] for item in items] if row["kept_is_reference"] else kept)
    assert {row["id"] for row in rows if not row["text"].strip()} <= set(kept)


@pytest.mark.parametrize("seed", SEEDS)
def test_each_direct_removal_meets_its_rule_against_a_better_copy(tmp_path, seed):
    rng = random.Random(seed)
    rows, config = random_rows(rng), random_config(rng, clusters="direct")
    removed = run(tmp_path, rows, config)[0].table().to_pylist()
    gone_at = {row["id"]: row["stage"] for row in removed}
    rank = {
        "longest": lambda row: (-len(row["text"]), row["id"]),
        "first": lambda row: row["id"],
        "last": lambda row: -int(row["id"]),
        "highest": lambda row: (-row["quality"], row["id"]),
        "lowest": lambda row: (row["quality"], row["id"]),
    }.get(config.keep.rule)
    for removal in removed:
        stage = config.stage[removal["stage"] - 1]
        own, match = rows[int(removal["id"])], rows[int(removal["matched_id"])]
        assert gone_at.get(match["id"], 99) > removal["stage"]
        assert not rank or rank(match) < rank(own)
        assert not stage.scope or own["source"] == match["source"]
        if stage.method == "exact":
            assert own["text"] == match["text"]
        elif stage.method == "simhash":
            assert removal["score"] <= stage.distance
        else:
            similarity = jaccard(*(shingles(row["text"], stage.shingle_size) for row in (own, match)))
            assert removal["score"] == pytest.approx(similarity)
            assert similarity >= stage.threshold or not stage.verify


@pytest.mark.parametrize("seed", SEEDS)
def test_a_second_run_removes_nothing_more(tmp_path, seed):
    rng = random.Random(seed)
    config = random_config(rng)
    first, kept = run(tmp_path / "first", random_rows(rng), config)
    assert not first.counts["capped"]
    assert run(tmp_path / "second", kept, config)[1] == kept


@pytest.mark.parametrize("seed", SEEDS)
def test_format_sharding_threads_and_memory_change_nothing(tmp_path, seed):
    rng = random.Random(seed)
    rows, config = random_rows(rng), random_config(rng, cutting=True)
    plain, kept = run(tmp_path / "plain", rows, config)
    cuts = [0, *sorted(rng.sample(range(1, len(rows)), rng.randrange(5))), len(rows)]
    names = [f"{shard}.{rng.choice(SUFFIXES)}" for shard in range(len(cuts) - 1)]
    for name, (start, stop) in zip(names, pairwise(cuts), strict=True):
        save(tmp_path / "shards" / name, rows[start:stop])
    finding, applying = (
        Resources(threads=rng.choice([1, 2, 5]), memory_limit=rng.choice([1 << 20, 1 << 30]))
        for _ in range(2)
    )
    find([str(tmp_path / "shards")], config, tmp_path / "out", resources=finding)
    record = apply(tmp_path / "out", resources=applying)

    columns = ["id", "matched_id", "kept_id", "cluster", "stage", "score"]
    assert record.table(columns=columns) == plain.table(columns=columns)
    assert record.counts == plain.counts
    written = [row for name in names for row in load(tmp_path / "out" / "kept" / name)]
    assert [(row["id"], row["text"] or "") for row in written] == [(row["id"], row["text"]) for row in kept]


@pytest.mark.parametrize("seed", SEEDS)
def test_verdicts_of_reviewers_hold_through_every_stage(tmp_path, seed):
    rng = random.Random(seed)
    rows, config = random_rows(rng), random_config(rng, cutting=True)

    def clusters(name, **keep):
        own = configure(**config.tables() | {"keep": config.tables()["keep"] | keep})
        record, kept = run(tmp_path / name, rows, own)
        members = {row["id"]: [rows[int(row["id"])]] for row in kept}
        for removal in record.table().to_pylist():
            members[removal["kept_id"]].append(rows[int(removal["id"])])
        return [set(map(digest, cluster)) for cluster in members.values()], kept

    merged = sorted({pair for cluster in clusters("free")[0] for pair in combinations(sorted(cluster), 2)})
    apart = rng.sample(merged, min(len(merged), rng.choice([1, 5, 40])))
    protect = [digest(row) for row in rng.sample(rows, rng.randrange(4))]
    found, kept = clusters("bound", apart=apart, protect=protect)
    assert not any(set(pair) <= cluster for pair in apart for cluster in found)
    assert all(len(cluster) == 1 for cluster in found if cluster & set(protect))
    assert set(protect) <= set(map(digest, kept))

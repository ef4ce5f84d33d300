"""Embedding texts with a real model."""

import json
import sys
from collections import Counter

import numpy as np
import pytest

import dupelab
from dedupe_core.embeddings.encoder import DEFAULT_MODEL, Encoder, load_encoder
from dedupe_core.errors import DupelabError
from dedupe_core.execution.runner import Resources
from dupelab.api.runs import make_plan
from labels.study import Study
from tests.support.corpora import configure, removals, run_on, write_jsonl
from tests.support.vectors import unit

TEXTS = [
    "The ferry to the island leaves the harbour every morning at seven.",
    "Each morning at seven, the island ferry departs from the port.",
    "Knead the dough for ten minutes, then let it rise somewhere warm.",
    "A compiler turns source code into instructions for a processor.",
]
UNREADABLE = ["วันนี้อากาศดีมาก", "ฉันชอบกินข้าวผัด", "Сегодня хорошая погода", "Завтра будет дождь", "🙂🙂", "🚲🚲"]
NEAR = {"method": "embedding", "threshold": 0.8}


@pytest.fixture(scope="module")
def encoder():
    hub = pytest.importorskip("huggingface_hub.errors", reason="the semantic extra is not installed")
    try:
        return load_encoder(DEFAULT_MODEL)
    except DupelabError as error:
        if isinstance(error.__cause__, hub.LocalEntryNotFoundError):
            pytest.skip(f"the hub is unreachable: {error}")
        raise


@pytest.fixture
def embedded(encoder, monkeypatch):
    """How often each text has been embedded."""
    counts, embed = Counter(), Encoder.embed
    monkeypatch.setattr(Encoder, "embed", lambda self, text: counts.update([text]) or embed(self, text))
    return counts


def model_folder(encoder, folder, settings):
    folder.mkdir()
    (folder / "model.onnx").symlink_to(encoder.folder / "onnx/model.onnx")
    (folder / "tokenizer.json").symlink_to(encoder.folder / "tokenizer.json")
    for name, content in settings.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(content))
    return str(folder)


def test_pooling_equals_that_of_a_padded_batch(encoder, tmp_path):
    from onnxruntime import InferenceSession
    from tokenizers import Tokenizer

    batch = Tokenizer.from_file(str(encoder.folder / "tokenizer.json")).compile().encode_batch(TEXTS)
    ids, mask = np.array([own.ids for own in batch]), np.array([own.attention_mask for own in batch])
    feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
    states = InferenceSession(encoder.folder / "onnx/model.onnx").run(None, feed)[0]
    assert np.allclose(
        list(map(encoder.embed, TEXTS)), unit((states * mask[:, :, None]).sum(axis=1)), atol=1e-5
    )

    pooling = {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}
    by_first = load_encoder(model_folder(encoder, tmp_path / "model", {"1_Pooling/config.json": pooling}))
    assert np.allclose(list(map(by_first.embed, TEXTS)), unit(states[:, 0]), atol=1e-5)


def test_long_texts_that_open_alike_are_told_apart(encoder, tmp_path):
    opening = f"{TEXTS[0]} " * 45
    texts = [opening + f"{ending} " * 90 for ending in (TEXTS[2], TEXTS[3])]
    assert removals(run_on(tmp_path, [*texts, texts[0][:-40]], configure(NEAR))) == {"2": "0"}


def test_a_paraphrase_goes_whatever_the_threads_and_the_company(encoder, tmp_path):
    first = run_on(tmp_path, TEXTS, configure(NEAR), resources=Resources(threads=1))
    assert removals(first) == {"1": "0"}
    score = first.table()["score"]
    second = run_on(tmp_path, [*TEXTS[:2], TEXTS[3] * 30], configure(NEAR), resources=Resources(threads=4))
    assert second.table()["score"] == score
    assert second.summary.stages[0].model == DEFAULT_MODEL


@pytest.mark.parametrize("others", [TEXTS[2:], []])
def test_texts_that_the_model_cannot_read_are_kept_and_counted(encoder, tmp_path, others):
    record = run_on(tmp_path, [*UNREADABLE, "", *others], configure(NEAR))
    assert removals(record) == {}
    assert record.summary.stages[0].without_vector == len(UNREADABLE)


def test_a_run_embeds_each_text_once(embedded, tmp_path):
    run_on(tmp_path, TEXTS * 2, configure({"method": "exact"}, {"method": "embedding"}, NEAR))
    assert embedded == Counter(TEXTS)


def test_a_text_that_was_cut_is_embedded_again(embedded, tmp_path):
    texts = [f"{TEXTS[0]}\n{TEXTS[2]} Then bake it.", f"{TEXTS[0]}\n{TEXTS[3]}"]
    run_on(tmp_path, texts, configure(NEAR, {"method": "line"}, NEAR))
    assert embedded[TEXTS[3]] == 1


def test_a_reworded_test_item_is_found(encoder, tmp_path):
    corpus, items = (
        write_jsonl(tmp_path / "train.jsonl", TEXTS[1:]),
        write_jsonl(tmp_path / "test.jsonl", TEXTS[:1]),
    )
    record = dupelab.run(corpus, preset="embedding-overlap", reference=items, out=tmp_path / "out")
    assert removals(record) == {"0": "0"}
    assert record.summary.stages[0].overlap.share == 1


@pytest.mark.parametrize("keys", [{"model": DEFAULT_MODEL}, {"add": ["semdedup"]}])
def test_a_scan_embeds_once_and_pools_the_paraphrase(embedded, tmp_path, keys):
    corpus = write_jsonl(tmp_path / "corpus.jsonl", TEXTS * 2 + UNREADABLE)
    pool = Study(tmp_path / "study.duckdb").scan(make_plan(corpus, **keys))
    assert embedded == Counter(TEXTS + UNREADABLE)
    (pair,) = pool.pairs[pool.pairs["core"]].itertuples()
    assert pair.cosine > 0.8 > 0.5 > pair.jaccard_w2
    assert pool.trials["semdedup"].setting.config(pool.plan.input).stage[1].model == DEFAULT_MODEL


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"modules.json": [{"type": "sentence_transformers.models.Dense"}]}, "dense layer"),
        ({"1_Pooling/config.json": {"pooling_mode_weightedmean_tokens": True}}, "pools by weightedmean"),
    ],
)
def test_a_model_that_would_be_run_wrongly_is_refused(encoder, tmp_path, settings, message):
    with pytest.raises(DupelabError, match=message):
        load_encoder(model_folder(encoder, tmp_path / "model", settings))


def test_a_folder_without_a_model_is_refused(encoder, tmp_path):
    with pytest.raises(DupelabError, match="ONNX weights"):
        load_encoder(str(tmp_path))
    with pytest.raises(DupelabError, match="is no folder"):
        load_encoder(str(tmp_path / "absent"))


def test_a_missing_extra_names_its_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(DupelabError, match=r"pip install .*\[semantic\]"):
        load_encoder(str(tmp_path))

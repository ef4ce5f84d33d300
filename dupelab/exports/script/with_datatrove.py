"""datatrove's signature, bucket and cluster stages. Its own readers drop empty texts and broken lines."""

import struct
from collections.abc import Iterator
from functools import partial
from typing import Any

from datatrove import data
from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline import dedup
from datatrove.utils.text import TextNormConfig
from datatrove.utils.word_tokenizers import WordTokenizer

from dupelab.exports.script.command import Options
from dupelab.exports.script.job import Job
from dupelab.exports.script.keeping import Removals, keep_one_of_each


class AtSpaces(WordTokenizer):
    def word_tokenize(self, text: str) -> list[str]:
        return text.split()

    def sent_tokenize(self, text: str) -> list[str]:
        return [text]

    def span_tokenize(self, text: str) -> list[tuple[int, int]]:
        return [(0, len(text))]


def read_file(job: Job, _: Any, rank: int, world_size: int) -> Iterator[data.Document]:
    """Yield a document for every row, even without a text, since datatrove knows each by its position."""
    count = 0
    for document in job.documents(rank):
        row = document.location[1]
        yield from [data.Document("", "")] * (row - count)
        yield data.Document(job.as_words(document), str(row))
        count = row + 1


def find_removals(job: Job, options: Options) -> Removals:
    as_given = TextNormConfig(
        lowercase=False,
        norm_whitespace=False,
        remove_punctuation=False,
        norm_unicode_diacritics=False,
        norm_numbers=False,
    )
    config = dedup.MinhashConfig(**options, norm_config=as_given)
    signatures, buckets, clusters = (str(job.work / name) for name in ("signatures", "buckets", "clusters"))
    sign = dedup.MinhashDedupSignature(signatures, config=config, language=AtSpaces())
    stages = [
        (len(job.files), [partial(read_file, job), sign]),
        (config.num_buckets, [dedup.MinhashDedupBuckets(signatures, buckets, config=config)]),
        (1, [dedup.MinhashDedupCluster(buckets, clusters, config=config, save_cluster_id=True)]),
    ]
    for number, (tasks, steps) in enumerate(stages):
        logs = str(job.work / f"logs-{number}")
        LocalPipelineExecutor(steps, tasks=tasks, workers=min(tasks, job.workers), logging_dir=logs).run()
    members = (
        ((int(path.stem), row), cluster)
        for path in job.work.glob("clusters/*.clusters")
        for row, cluster in struct.iter_unpack("<2I", path.read_bytes())
    )
    return keep_one_of_each(job, members)

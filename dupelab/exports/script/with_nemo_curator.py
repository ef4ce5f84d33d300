"""NeMo Curator's fuzzy deduplication, which needs a GPU and starts Ray."""

import unicodedata
from functools import partial

from nemo_curator.core.client import RayClient
from nemo_curator.stages.deduplication.fuzzy import FuzzyDeduplicationWorkflow
from nemo_curator.stages.text.deduplication import TextDuplicatesRemovalWorkflow

from dupelab.exports.script.command import Options
from dupelab.exports.script.job import Document, Job, digest_of, locations_in
from dupelab.exports.script.keeping import Removals, in_keep_order


def as_characters(job: Job, document: Document) -> str:
    text = unicodedata.normalize("NFC", "".join(job.tokens(document))) or digest_of(document.text)
    return text.ljust(job.setting.shingle_size, "_")


def find_removals(job: Job, options: Options) -> Removals:
    staged = job.stage(partial(as_characters, job))
    found, kept = job.work / "found", job.work / "survivors"
    # Both workflows number the documents as they read them, so they must read them alike.
    reading = {"input_path": str(job.work / "staged"), "input_filetype": "parquet", "input_blocksize": "1GiB"}
    with RayClient():
        result = FuzzyDeduplicationWorkflow(str(job.work / "cache"), str(found), **reading, **options).run()
        if not result.get_metadata("num_duplicates"):
            return {}
        TextDuplicatesRemovalWorkflow(
            **reading,
            ids_to_remove_path=str(found / "FuzzyDuplicateIds"),
            duplicate_id_field="_curator_dedup_id",
            id_generator_path=str(found / "fuzzy_id_generator.json"),
            output_path=str(kept),
            output_fields=["file", "row"],
        ).run()
    if not (survivors := locations_in(list(kept.rglob("*.parquet")))):
        raise ValueError("NeMo Curator wrote no documents.")
    removed = set(locations_in(staged)).difference(survivors)
    # It does not tell which copy it kept, so every text that a reviewer's verdict names stays.
    named = {*job.setting.protect, *(digest for pair in job.setting.apart for digest in pair)}
    return {copy.location: None for copy in in_keep_order(job, removed) if copy.digest not in named}

"""What a file's name says about its contents."""

import posixpath
import re
from collections.abc import Sequence

from dedupe_core.errors import DupelabError
from dedupe_core.formats.base import Role

COMPRESSIONS = {"gz": "gzip", "gzip": "gzip", "zst": "zstd", "zstd": "zstd"}
UNREAD_COMPRESSIONS = {"bz2", "xz", "lz4", "lzma", "br", "zip", "7z"}
KINDS = {
    "jsonl": "jsonl",
    "ndjson": "jsonl",
    "jsonlines": "jsonl",
    "json": "json",
    "parquet": "parquet",
    "pq": "parquet",
    "arrow": "arrow",
    "arrows": "arrow",
    "feather": "arrow",
    "ipc": "arrow",
    "csv": "csv",
    "tsv": "tsv",
    "xlsx": "xlsx",
}
MAX_TEXT_FILES_SNIFFED = 500
_UNREAD = {"xls", "xlsb", "xlsm", "ods", "numbers", "orc", "avro", "tar", "tgz", *UNREAD_COMPRESSIONS}
_COMPANION = re.compile(
    r"(readme|licen[cs]e|copying|notice|changelog|citation)(\.\w+)?"
    r"|(dataset_infos?|dataset_dict|state|metadata|manifest)\.json|_success|dedupe\.toml",
    re.IGNORECASE,
)
_SHARD = re.compile(r"(part|shard|chunk|split|data|train|test|valid\w*)[-_.][-\w]*\d[-\w]*|\d{6}_\d+", re.I)
_VAGUE_SUFFIX = re.compile(r"|txt|text|dat|data|tab|out|dump|bin|\d+")
_SHARD_INDEX = re.compile(
    r"_(common_)?metadata|(md5|sha\d+|check)sums?(\.txt)?|.*\.(crc|md5|sha\d+)", re.IGNORECASE
)


def suffix_of(name: str) -> str:
    return name.rpartition(".")[2].lower() if "." in name else ""


def compression_of(name: str) -> str | None:
    return COMPRESSIONS.get(suffix_of(name))


def unpacked_name(path: str) -> str:
    """The last part of a path, without the suffix of a compression."""
    name = posixpath.basename(path)
    packed = suffix_of(name) in COMPRESSIONS or suffix_of(name) in UNREAD_COMPRESSIONS
    return name.rpartition(".")[0] if packed else name


def kind_of(name: str) -> str | None:
    """The format of a file of records, or None for any other file."""
    return KINDS.get(suffix_of(unpacked_name(name)))


def is_shard_name(path: str) -> bool:
    """Whether a file is named as Spark, Hadoop and Beam name their output, such as `part-00000`."""
    return bool(_SHARD.fullmatch(unpacked_name(path)))


def is_companion_name(path: str) -> bool:
    return bool(_COMPANION.fullmatch(posixpath.basename(path)) or is_shard_index(path))


def is_shard_index(path: str) -> bool:
    """Whether a file holds checksums or Parquet summaries, which would be false of the kept shards."""
    return bool(_SHARD_INDEX.fullmatch(posixpath.basename(path)))


def roles_of(paths: Sequence[str], named: bool = False) -> list[Role]:
    """Decide for each of the files of one input whether it holds records, is a document, or is a companion.

    Files that came together are shards, unless most are text. A JSON file that the user `named` is always
    read.
    """
    names = [posixpath.basename(path) for path in paths]
    kinds = [kind_of(name) for name in names]
    companions = [
        (kind is None or (kind == "json" and not named)) and is_companion_name(name)
        for name, kind in zip(names, kinds, strict=True)
    ]
    vague = [bool(_VAGUE_SUFFIX.fullmatch(suffix_of(unpacked_name(name)))) for name in names]
    counted = [index for index, companion in enumerate(companions) if not companion]
    shards = sum(bool(kinds[index]) or is_shard_name(names[index]) for index in counted)
    of_shards = bool(counted) and 2 * shards >= len(counted)
    of_code = 2 * sum(bool(kinds[index]) or vague[index] for index in counted) < len(counted)
    # Looking into each of many text files would slow every run, and shards are seldom named so.
    of_prose = not of_shards and sum(suffix_of(name) == "txt" for name in names) > MAX_TEXT_FILES_SNIFFED
    unread = [suffix_of(name) in _UNREAD for name in names]
    of_text = not of_shards and 2 * sum(unread) < len(names)
    roles: list[Role] = []
    for path, kind, companion, is_unread, is_vague in zip(
        paths, kinds, companions, unread, vague, strict=True
    ):
        if is_unread and (kind or not of_text):
            raise DupelabError(
                f"{path}: .{suffix_of(path)} files are not read. Unpack it, or save it as JSONL, Parquet, "
                "Arrow, CSV or xlsx; gzip and zstd are read."
            )
        if of_shards and companion:
            roles.append("companion")
        elif kind is None:
            may_hold_records = len(paths) == 1 or (is_vague and not (of_code or of_prose or companion))
            roles.append("either" if may_hold_records else "document")
        else:
            roles.append("either" if of_text and kind in ("json", "csv", "tsv") else "records")
    return roles

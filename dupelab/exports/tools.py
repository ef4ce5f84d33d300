"""The tools that a setting can be exported to. A new one is an entry here and a `script/with_` module."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from dedupe_core.config import Keep
from dedupe_core.errors import DupelabError
from dedupe_core.methods.minhash import MinHash

SCRIPT_PACKAGES = ("pyarrow", "xxhash")


@dataclass(frozen=True)
class Tool:
    name: str
    packages: tuple[str, ...]
    """What its script needs installed; the first is the release that the script was written for."""
    options: Callable[[MinHash, Keep], dict[str, Any]]
    """A setting under the tool's own names."""
    notes: tuple[str, ...]
    python: str = "3.11"
    verifies: bool = False
    """Whether its script checks candidates, and so can form direct clusters too."""
    takes_words: bool = True
    tells_clusters: bool = True
    """Whether the script learns the clusters, and so can choose the copy that stays."""
    min_bands: int = 1


_DATATROVE = Tool(
    "datatrove",
    ("datatrove==0.10.1", "pyarrow", "regex", "tokenizers", "xxhash<4"),
    lambda stage, keep: {
        "n_grams": stage.shingle_size,
        "num_buckets": stage.bands,
        "hashes_per_bucket": stage.rows,
        "seed": stage.seed,
    },
    ("Each input file is one task of datatrove's local executor, so split a large corpus into files.",),
)
_TEXT_DEDUP = Tool(
    "text-dedup",
    ("text-dedup==0.4.1", *SCRIPT_PACKAGES),
    lambda stage, keep: {
        "ngram_size": stage.shingle_size,
        "bands": stage.bands,
        "rows": stage.rows,
        "num_perm": stage.bands * stage.rows,
        "seed": stage.seed,
        "min_length": 0,
        "check_false_positive": False,
        "threshold": 0.0,  # required, and unused without the check
    },
    ("text-dedup lists every pair in a bucket, so a family of many thousand copies takes much memory.",),
    python="3.12",
)
_NEMO_CURATOR = Tool(
    "nemo-curator",
    ("nemo-curator[text-cuda12]==1.4.0", *SCRIPT_PACKAGES),
    lambda stage, keep: {
        "char_ngrams": stage.shingle_size,
        "num_bands": stage.bands,
        "minhashes_per_band": stage.rows,
        "bands_per_iteration": min(stage.bands, 5),
        "seed": stage.seed,
        "normalize_text": False,
    },
    (
        "This export was checked against NeMo Curator's source and has not been run. It needs a GPU and "
        "starts Ray.",
        "A combining mark that has no composed form (as in Hindi or Thai) is a character of its own to NeMo "
        "Curator and part of its letter to dupelab. The effect of that has not been measured.",
    ),
    takes_words=False,
    tells_clusters=False,
)
_DATA_JUICER = Tool(
    "data-juicer",
    # It imports aiohttp without declaring it, and fails with jsonargparse 5.
    ("py-data-juicer==1.6.1", "aiohttp", "jsonargparse<5", *SCRIPT_PACKAGES),
    lambda stage, keep: {
        "tokenization": "space",
        "window_size": stage.shingle_size,
        "num_bands": stage.bands,
        "num_rows_per_band": stage.rows,
        "num_permutations": stage.bands * stage.rows,
        "lowercase": False,
    },
    ("data-juicer's operator runs on one machine, without Ray, and its hash seed is fixed.",),
)
_DATASKETCH = Tool(
    "datasketch",
    ("datasketch==2.0.0", *SCRIPT_PACKAGES),
    lambda stage, keep: {
        "params": (stage.bands, stage.rows),
        "num_perm": stage.bands * stage.rows,
        "scheme": "affine32",
        "clusters": keep.clusters,
        **stage.model_dump(include={"seed", "verify", "threshold", "above", "same_numbers"}),
    },
    (
        "The script holds every document's shingles in memory. It has no cap on crowded buckets, so where "
        "dupelab counts capped documents it takes longer and may remove more.",
    ),
    verifies=True,
    min_bands=2,
)

TOOLS = {tool.name: tool for tool in (_DATATROVE, _TEXT_DEDUP, _NEMO_CURATOR, _DATA_JUICER, _DATASKETCH)}


def tool_named(name: str) -> Tool:
    if name not in TOOLS:
        raise DupelabError(f"There is no export to {name!r}. The tools are {', '.join(TOOLS)}.")
    return TOOLS[name]

"""Further measures that a MinHash stage can require of a pair: its `[[stage.also]]` tables."""

from dataclasses import replace
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from dedupe_core.config_model import ConfigModel
from dedupe_core.methods.base import Qualifier
from dedupe_core.methods.simhash import SimHash, hamming
from dedupe_core.text.documents import Documents
from dedupe_core.text.edits import edit_similarity
from dedupe_core.text.shingles import Shingling

# For each measure: its short name, and its name in words.
_NAMES = {
    "jaccard": ("set", "Jaccard"),
    "bag_jaccard": ("bag", "Jaccard on bags"),
    "containment": ("held", "containment"),
    "edit_similarity": ("edit", "edit similarity"),
    "simhash": ("simhash", "agreeing SimHash bits"),
}


def reaches(scores: np.ndarray, threshold: float, above: bool) -> np.ndarray:
    return scores > threshold if above else scores >= threshold


class Check(ConfigModel):
    measure: Literal["jaccard", "bag_jaccard", "containment", "edit_similarity", "simhash"]
    threshold: float = Field(gt=0)
    """A share; for `simhash`, a number of agreeing bits."""
    above: bool = False
    shingle_size: int | None = Field(None, ge=1, le=1000)
    bits: int | None = Field(None, ge=64, le=1024, multiple_of=64)

    @model_validator(mode="after")
    def _within_range(self) -> Self:
        if (self.measure == "simhash") != (self.bits is not None):
            raise ValueError('`bits` and measure "simhash" go together')
        if not reaches(np.array(self.bits or 1), self.threshold, self.above):
            raise ValueError(f"no pair can pass: {self.measure} is at most {self.bits or 1}")
        if self.measure == "edit_similarity" and self.shingle_size:
            raise ValueError("edit similarity is on single tokens, and takes no `shingle_size`")
        return self

    @property
    def qualifier(self) -> Qualifier:
        short, words = _NAMES[self.measure]
        short += f"{'over' * self.above}{self.threshold}".removesuffix(".0")
        words += f" {'>' if self.above else '≥'} {self.threshold:g}"
        if self.bits:
            short, words = f"{short}of{self.bits}", f"{words} of {self.bits}"
        if self.shingle_size:
            short, words = f"{short}by{self.shingle_size}", f"{words} on shingles of {self.shingle_size}"
        return short, words

    def passes(
        self, documents: Documents, shingling: Shingling, seed: int, a: np.ndarray, b: np.ndarray
    ) -> np.ndarray:
        shingling = replace(shingling, size=self.shingle_size or shingling.size)
        match self.measure:
            case "jaccard":
                scores = documents.sets(shingling).jaccard(a, b)
            case "bag_jaccard":
                scores = documents.bags(shingling).jaccard(a, b)
            case "containment":
                scores = documents.sets(shingling).containment(a, b)
            case "edit_similarity":
                scores = edit_similarity(documents.sequences(shingling), a, b)
            case "simhash":
                keys: dict[str, object]
                keys = {"shingle": shingling.unit, "shingle_size": shingling.size, "bits": self.bits}
                keys |= {"weights": "count", "seed": seed, **shingling.normalisation.model_dump()}
                simhash = SimHash.model_validate(keys)
                scores = simhash.bits - hamming(simhash.fingerprints(documents), a, b)
        return reaches(scores, self.threshold, self.above)

"""What a method must provide. One object is both a `[[stage]]` table and the code that runs it."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, NamedTuple, Self
from urllib.parse import quote

import numpy as np
from pydantic import Field, model_validator

from dedupe_core.config_model import ConfigModel
from dedupe_core.corpus.shards import Corpus
from dedupe_core.execution.runner import TaskRunner
from dedupe_core.kernels.bits import mix
from dedupe_core.kernels.hashing import digests
from dedupe_core.kernels.ragged import Ragged
from dedupe_core.methods.sketches import Sketch, bit_planes
from dedupe_core.text.documents import DIALOGUE, SOURCE, Documents, field_column
from dedupe_core.text.normalise import Normalisation
from dedupe_core.text.shingles import Shingling

PairFunction = Callable[[np.ndarray, np.ndarray], np.ndarray]
Qualifier = tuple[str, str]
"""What a key adds to a stage's name, and to its description."""


class Stage(ConfigModel):
    """Keys that every stage has."""

    method: str
    scope: str | None = Field(None, min_length=1)
    min_cluster_size: int = Field(2, ge=2)
    against: Literal["all", "reference"] = "all"
    action: Literal["cut", "remove", "report"] = "remove"

    @model_validator(mode="after")
    def _other_actions_need_a_reference(self) -> Self:
        if self.against != "reference" and self.action != type(self).model_fields["action"].default:
            raise ValueError(f'action = "{self.action}" goes with against = "reference"')
        return self

    @property
    def cutoff(self) -> float | None:
        """The score that a match must reach, if any."""
        return None

    @property
    def only_identical(self) -> bool:
        """Whether it just takes the identical copies within its scope, which needs nobody's judgement."""
        return False

    @property
    @abstractmethod
    def name(self) -> str:
        """A short name that is safe to type in a shell."""

    @abstractmethod
    def describe(self) -> str:
        """The setting in words."""

    def fields(self) -> tuple[str, ...]:
        """The input fields that the stage reads, besides the text and the source."""
        return (self.scope,) if self.scope and self.scope != SOURCE else ()

    def optional_fields(self) -> tuple[str, ...]:
        """Those without which the stage is skipped, where the lack of any other is an error."""
        return ()

    def columns(self) -> list[str]:
        """The columns that its `Documents` must have."""
        return ["text", DIALOGUE, SOURCE, *dict.fromkeys(map(field_column, self.fields()))]

    def scoped(self, keys: np.ndarray, documents: Documents, owners: np.ndarray | None) -> np.ndarray:
        """Rows of keys, made to differ between the values of the scope field."""
        if not self.scope:
            return keys
        scopes = digests(documents.field_texts(self.scope))
        return mix(keys ^ (scopes if owners is None else scopes[owners])[:, None])

    def qualifiers(self) -> list[Qualifier]:
        """The seldom-set keys that are set, so that settings that differ have different names."""
        return self._unusual(
            scope=("per_{}", "within each {}"),
            min_cluster_size=("clusters{}", "clusters of at least {}"),
            against=("reference", "against the reference corpus"),
            action=("{}", "to {}"),
        )

    def _unusual(self, **templates: Qualifier) -> list[Qualifier]:
        return [
            (short.format(quote(str(value), safe="")), words.format(value))
            for key, (short, words) in templates.items()
            if (value := getattr(self, key)) != type(self).model_fields[key].default
        ]

    def _qualified_name(self, *parts: str) -> str:
        return "-".join([self.method, *parts, *(short for short, _ in self.qualifiers())])

    def _qualified_description(self, *parts: str) -> str:
        return ", ".join([*parts, *(words for _, words in self.qualifiers())])


class Bands(NamedTuple):
    """Documents with a key in common are candidates. `hints` travel with the keys to `split_buckets`."""

    keys: np.ndarray
    hints: np.ndarray | None = None
    owners: np.ndarray | None = None
    """The document of each row of keys and hints, where documents do not have one row each."""


@dataclass(frozen=True)
class Verifier:
    """Decides about pairs of documents, given as two arrays of their indices."""

    score: PairFunction
    accepts: Callable[[np.ndarray], np.ndarray] | None = None
    """Which scores make a match; without it, all do."""
    shortlist: PairFunction | None = None
    """The positions of the pairs that are worth scoring. It never leaves out a match."""
    conditions: tuple[PairFunction, ...] = ()
    """Further tests that a match must pass."""

    @property
    def accepts_all(self) -> bool:
        return self.accepts is None and not (self.conditions or self.shortlist)

    def matches(self, a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The positions of the pairs that match, and their scores."""
        positions = self.shortlist(a, b) if self.shortlist else np.arange(len(a))
        scores = self.score(a[positions], b[positions])
        if self.accepts:
            passed = self.accepts(scores)
            positions, scores = positions[passed], scores[passed]
        for condition in self.conditions:
            passed = condition(a[positions], b[positions])
            positions, scores = positions[passed], scores[passed]
        return positions, scores


class Matcher(Stage):
    """A method that matches whole documents: bands propose candidates, and a judge decides on them."""

    action: Literal["remove", "report"] = "remove"
    bucket_cap: int = Field(256, ge=1, le=1_000_000)
    symbols: bool = True
    """Whether operators, signs, currencies and emoji are tokens."""
    same_numbers: bool = False
    """Spare a pair in which one number was replaced by another."""
    nothing_replaced: bool = False
    """Spare a pair unless one text only adds to the other."""

    scores_are_distances: ClassVar[bool] = False
    needs_longest_kept: ClassVar[bool] = False
    """Whether a match says only that the shorter text can go."""

    @property
    def matches_equals(self) -> bool:
        """Whether matches are equal in what is compared, and so all match each other."""
        return False

    def qualifiers(self) -> list[Qualifier]:
        own = self._unusual(
            same_numbers=("numbers", "same numbers"),
            nothing_replaced=("strict", "nothing replaced"),
            symbols=("nosymbols", "symbols ignored"),
            bucket_cap=("cap{}", "bucket cap {}"),
        )
        return own + super().qualifiers()

    @property
    def normalisation(self) -> Normalisation:
        return Normalisation(symbols=self.symbols)

    def verifier(self, documents: Documents) -> Verifier:
        """The method's judge, with the checks that any method can take. Those read system turns too."""
        if self.nothing_replaced:
            documents.tokens(Shingling(normalisation=self.normalisation))  # now, for the shingles to share
        judge = self.judge(documents)

        def only_additions(a: np.ndarray, b: np.ndarray) -> np.ndarray:
            positions = documents.may_only_add(a, b, self.normalisation)
            if judge.shortlist:
                positions = positions[judge.shortlist(a[positions], b[positions])]
            return positions[documents.only_adds(a[positions], b[positions], self.normalisation)]

        def same_numbers(a: np.ndarray, b: np.ndarray) -> np.ndarray:
            return ~documents.numbers_replaced(a, b, self.symbols)

        return replace(
            judge,
            # It comes before the score, since it is quicker and fails most pairs on one template.
            shortlist=only_additions if self.nothing_replaced else judge.shortlist,
            conditions=judge.conditions + (same_numbers,) * self.same_numbers,
        )

    def prepared(
        self, runner: TaskRunner, corpus: Corpus, alive: np.ndarray
    ) -> tuple["Matcher", Corpus, dict[str, Any]]:
        """For a method that looks at the corpus first: the stage to run, on what, and counts to record."""
        return self, corpus, {}

    def fitted(self, documents: Documents) -> "Matcher":
        """As `prepared`, for documents in memory that have all of `columns`."""
        return self

    def own_priority(self, documents: Documents) -> np.ndarray | None:
        """Numbers that overrule the keep order: the lower stays."""
        return None

    @property
    def joins_every_candidate(self) -> bool:
        """Whether band keys alone make a match."""
        return False

    @property
    def extra_bytes(self) -> int:
        """At most what travels with each key, and with each candidate's text."""
        return 0

    @abstractmethod
    def band_count(self, corpus_size: int) -> int: ...

    def key_count(self, lengths: np.ndarray) -> int:
        """About how many keys a corpus has, given the characters in each document."""
        return len(lengths) * self.band_count(len(lengths))

    @abstractmethod
    def band_keys(self, documents: Documents, corpus_size: int) -> Bands:
        """A row of `band_count` well-mixed keys for each document; keys of different bands differ."""

    def known_keys(self, corpus: Corpus) -> np.ndarray | None:
        """The one key of each document, if the corpus has it at hand."""
        return None

    @abstractmethod
    def judge(self, documents: Documents) -> Verifier: ...

    def split_buckets(self, buckets: Ragged, hints: np.ndarray) -> Ragged:
        """Split buckets of rows of `hints` where that can lose no match, before any text is read."""
        return buckets

    def net(self) -> Sketch:
        """A net that catches what this setting flags. One that suits many settings saves new scans."""
        return Sketch(f"bands_{self.name}", self.band_count(1) - 1, self._band_sketch)

    def _band_sketch(self, documents: Documents) -> np.ndarray:
        keys, _, owners = self.band_keys(documents, 1)
        if owners is not None:  # a document without keys resembles no other
            own, keys = keys, np.repeat(documents.digests[:, None], keys.shape[1], axis=1)
            keys[owners] = own
        return bit_planes(keys, 32)

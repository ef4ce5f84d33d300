"""A run's setting and documents, and their tokens in a spelling that no tool alters."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice, takewhile
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from xxhash import xxh64_hexdigest

from dupelab.exports.script.files import BATCH_ROWS, field_of, read_records
from dupelab.exports.script.tokens import tokenise

Location = tuple[int, int]
"""The number of a document's file, and its row there."""
STAGED = pa.schema({"file": pa.int64(), "row": pa.int64(), "text": pa.string()})


@dataclass(frozen=True)
class Setting:
    name: str
    text: Sequence[str]
    scope: str | None
    shingle: str
    shingle_size: int
    fold_case: bool
    strip_accents: bool
    symbols: bool
    placeholder: str | None
    """A pattern for the short texts that count as no text."""
    rule: str
    field: str | None
    seed: int
    apart: Sequence[Sequence[str]]
    protect: Sequence[str]
    exempt: Sequence[str]
    times_as_text: bool
    splits: Sequence[str]
    """Patterns for the names of training and of evaluation splits, if evaluation rows must all stay."""


class Document(NamedTuple):
    location: Location
    text: str
    scope: str
    rank: Any
    """The value of the field that the keep rule ranks by."""


@dataclass(frozen=True)
class Job:
    files: list[Path]
    work: Path
    workers: int
    setting: Setting

    def documents(self, file: int) -> Iterator[Document]:
        """Yield the documents of one file that have a text. The others are never compared, so they stay."""
        path, setting = self.files[file], self.setting
        wanted = [*setting.text, *filter(None, [setting.scope, setting.field])]
        exempt = set(setting.exempt)
        absent, row = set(wanted) - ({"source"} - set(setting.text)), -1
        for row, record in enumerate(read_records(path)):
            values: dict[str | None, Any] = {}
            for name in wanted:
                with suppress(KeyError):
                    values[name] = field_of(record, name)
                    absent.discard(name)
            parts = [values[name] for name in setting.text if values.get(name) not in (None, "")]
            if not all(isinstance(part, str) for part in parts):
                raise ValueError(f"{path}, record {row + 1}: this script reads texts that are strings only.")
            text = "\n\n".join(parts)
            if text.strip() and not self.is_placeholder(text) and not (exempt and digest_of(text) in exempt):
                scope = "" if values.get(setting.scope) is None else str(values[setting.scope])
                yield Document((file, row), text, scope, values.get(setting.field))
        if absent and row >= 0:
            raise ValueError(f"{path}: there is no field {min(absent)!r}.")

    def refuse_splits(self) -> None:
        """Stop if the input has training and evaluation rows, since the tool might remove the latter."""
        base, named = os.path.commonpath([path.parent for path in self.files]), set[str]()
        for path in self.files if self.setting.splits else ():
            named.update(re.split("[^a-z]+", path.relative_to(base).as_posix().lower()))
            splits = ([v for k, v in each.items() if k.lower() == "split"] for each in read_records(path))
            named.update(str(values[0]).strip().lower() for values in takewhile(bool, splits))
        found = [any(re.fullmatch(pattern, name) for name in named) for pattern in self.setting.splits]
        if found and all(found):
            raise ValueError(
                "the input has a training split and an evaluation split, and this script might remove "
                "evaluation rows. Give it the training files alone, or use `dupelab run`."
            )

    def is_placeholder(self, text: str) -> bool:
        pattern = self.setting.placeholder
        return bool(
            pattern and len(text.encode(errors="replace")) <= 80 and re.match(pattern, text, re.ASCII)
        )

    def tokens(self, document: Document) -> list[str]:
        setting = self.setting
        return tokenise(
            document.text,
            setting.shingle == "char",
            setting.fold_case,
            setting.strip_accents,
            setting.symbols,
        )

    def as_words(self, document: Document) -> str:
        """Spell each token as a word of lower-case ASCII, so that any tool splits the text into just those.

        A text shorter than a shingle is filled up to one, and a text without tokens matches only its copies.
        """
        words = [
            token
            if token.isascii() and token.isalnum() and token == token.lower()
            else "_" + token.encode().hex()
            for token in self.tokens(document)
        ] or ["__" + digest_of(document.text)]
        words += ["_"] * (self.setting.shingle_size - len(words))
        scope = f"_{digest_of(document.scope)} " if self.setting.scope else " "
        return "".join(word + scope for word in words)

    def stage(self, spell: Callable[[Document], str]) -> list[Path]:
        """Write Parquet files for the tool, with each document's file, row and text as `spell` gives it."""
        (self.work / "staged").mkdir()
        with ProcessPoolExecutor(self.workers) as pool:
            paths = pool.map(partial(self.stage_file, spell), range(len(self.files)))
            return [path for path in paths if path.exists()]

    def stage_file(self, spell: Callable[[Document], str], file: int) -> Path:
        path = self.work / "staged" / f"{file:06d}.parquet"
        rows = ({"file": file, "row": each.location[1], "text": spell(each)} for each in self.documents(file))
        with pq.ParquetWriter(path, STAGED) as writer:
            while batch := list(islice(rows, BATCH_ROWS)):
                writer.write(pa.Table.from_pylist(batch, STAGED))
        if not pq.read_metadata(path).num_rows:
            path.unlink()
        return path


def locations_in(staged: list[Path]) -> list[Location]:
    tables = (pq.ParquetFile(path).read(["file", "row"]).to_pydict() for path in staged)
    return [location for table in tables for location in zip(table["file"], table["row"], strict=True)]


def digest_of(text: str) -> str:
    return xxh64_hexdigest(text.encode(errors="surrogatepass"))

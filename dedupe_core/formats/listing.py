"""Which files a mix of files, folders and globs names, and what each is called in the output."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from upath import UPath

from dedupe_core.errors import DupelabError
from dedupe_core.execution import storage
from dedupe_core.formats.base import InputFile
from dedupe_core.formats.kept_names import kept_name, require_safe_names, shared_depth
from dedupe_core.formats.names import is_shard_index, roles_of
from dedupe_core.formats.walking import Search

_MAX_NAMED = 5


@dataclass(frozen=True)
class Listing:
    files: list[InputFile] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """Sentences that name what was passed over."""
    places: list[str] = field(default_factory=list)
    """The inputs that are folders or globs, and so may gain files."""
    redacted: list[str] = field(default_factory=list)
    """The paths of the files whose URLs had a query string or a password."""


def list_files(inputs: Sequence[str], exclude: UPath | None = None) -> list[InputFile]:
    return list_input(inputs, exclude).files


def list_input(
    inputs: Sequence[str], exclude: UPath | None = None, references: Sequence[InputFile] = ()
) -> Listing:
    """List each file once: inputs in the order given, and the files of a folder or glob by name.

    `exclude` is the output folder, whose results are not input. Neither are the `references`.
    Names are relative to the folder that holds all the inputs.
    """
    if not inputs:
        raise DupelabError("No input was given.")
    searches = [Search(str(path), exclude) for path in inputs]
    several = len({search.protocol for search in searches}) > 1
    shared = 0 if several else shared_depth([search.base for search in searches])
    reserved = {identity(file.path) for file in references}
    left_out = {path: why for search in searches for path, why in search.left_out.items()}
    files: dict[tuple[str, str], InputFile] = {}
    # Files that are named one by one are judged together, as the shell may have expanded a glob.
    named = iter(roles_of([search.found[0].path for search in searches if search.names_one_file], named=True))
    for search in searches:
        roles = [next(named)] if search.names_one_file else roles_of([found.path for found in search.found])
        for found, role in zip(search.found, roles, strict=True):
            if role == "companion" and is_shard_index(found.path):
                continue
            name = f"{search.protocol}/" * several + kept_name(found.path, shared)
            file = InputFile(search.locate(found.path), name, found.size, role)
            if reserved and identity(file.path) in reserved:
                left_out[found.path] = "part of the reference"
            else:
                left_out.pop(found.path, None)
                files.setdefault((search.protocol, found.real), file)
    if references and all(file.role == "companion" for file in files.values()):
        raise DupelabError("Every input file is part of the reference too, so there is nothing to compare.")
    require_safe_names([file.name for file in files.values()])
    # A folder that one input passes over may be another input.
    given = {search.base for search in searches}
    return Listing(
        list(files.values()),
        _notes({kept_name(path, shared): why for path, why in left_out.items() if path not in given}),
        [search.shown for search in searches if not search.names_one_file],
        [str(search.locate(found.path)) for search in searches if search.redacted for found in search.found],
    )


def identity(path: UPath) -> object:
    """Return a value that is the same for every spelling of one file's path, and for every link to it."""
    if not storage.is_local(path):
        return type(path.fs), path.path
    status = path.stat()
    return (status.st_dev, status.st_ino) if status.st_ino else path.resolve()


def _notes(left_out: dict[str, str]) -> list[str]:
    notes = []
    for reason in dict.fromkeys(left_out.values()):
        names = sorted(
            name.encode(errors="replace").decode() for name, why in left_out.items() if why == reason
        )
        more = f" and {len(names) - _MAX_NAMED:,} more" * (len(names) > _MAX_NAMED)
        notes.append(f"Left out of the input, as {reason}: {', '.join(names[:_MAX_NAMED])}{more}.")
    return notes

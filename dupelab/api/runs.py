"""Runs on files, and the options that they share with scans."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from dedupe_core.config import Config, parse
from dedupe_core.errors import DupelabError
from dedupe_core.execution import storage
from dedupe_core.execution.runner import Progress, Resources, no_progress
from dedupe_core.formats.base import Input
from dedupe_core.pipeline import runs
from dedupe_core.pipeline.record import Record
from dupelab.api.presets import load_preset, preset_names, preset_or_file

if TYPE_CHECKING:
    from labels.pool.plan import Plan
    from labels.pool.settings import Setting

Place = str | os.PathLike[str]
Places = Place | Sequence[Place]
Configuration = Config | Mapping[str, Any] | Place
_DEFINE_THE_TEXT = ("text", "vectors", "roles", "ignore_in_turns", "ignore_in_parts", "match_placeholders")
"""The keys of `[input]` that a reference corpus without a table of its own shares."""


class Reading(TypedDict, total=False):
    """The keys of `[input]`. Those given take the place of the configuration's."""

    text: str | Sequence[str] | None
    id: str | None
    source: str | None
    vectors: str | None
    roles: Sequence[str] | None
    format: str | None
    header: bool | None
    encoding: str | None
    quotes: bool | None
    skip_bad: bool | None


class Working(TypedDict, total=False):
    threads: int | None
    scheduler: str | None
    memory_limit: int | str | None
    work_folder: str | None
    progress: Progress


class RunOptions(Reading, Working, total=False):
    preset: str | None
    reference: Places | None
    overwrite: bool


def find(
    inputs: Places, config: Configuration | None = None, *, out: Place, **options: Unpack[RunOptions]
) -> Record:
    """Write the removal record to the folder `out`, and no documents."""
    return _find(inputs, config, out, False, options)


def run(
    inputs: Places, config: Configuration | None = None, *, out: Place, **options: Unpack[RunOptions]
) -> Record:
    """Write the removal record and the kept documents to the folder `out`."""
    return _find(inputs, config, out, True, options)


def apply(out: Place, *, overwrite: bool = False, **options: Unpack[Working]) -> Record:
    """Write the kept documents of the record in the folder `out`."""
    resources, progress = working(options, {})
    return runs.apply(os.fspath(out), overwrite=overwrite, resources=resources, progress=progress)


def make_config(config: Configuration | None, options: RunOptions) -> Config:
    """From a file, tables, a preset or the defaults, with the reading options and reference laid over it."""
    if preset := options.get("preset"):
        if config is not None:
            raise DupelabError("Give a configuration or a preset, not both.")
        config = load_preset(preset)
    if isinstance(config, str | os.PathLike):
        config = preset_or_file(os.fspath(config))
    if not isinstance(config, Config | Mapping | None):
        raise DupelabError('A configuration is a path, a Config, or tables such as {"stage": [...]}.')
    tables = config.tables() if isinstance(config, Config) else dict(config or {})
    tables["input"] = {**tables.get("input", {}), **_given(options, Reading)}
    if reference := options.get("reference"):
        # A URL keeps its query string, which the run needs and does not store.
        paths = [place if "://" in place else str(storage.locate(place)) for place in listed(reference)]
        inherited = {key: value for key, value in tables["input"].items() if key in _DEFINE_THE_TEXT}
        tables["reference"] = tables.get("reference", inherited) | {"paths": paths}
    return parse(Config, tables, "configuration")


def make_plan(
    inputs: Places, *, add: Sequence[Place] = (), earlier: "Plan | None" = None, **keys: Any
) -> "Plan":
    """A scan's plan, with every preset on offer. `keys`, of `Reading` and `Plan`, amend any `earlier` one."""
    from labels.pool.plan import Plan
    from labels.pool.settings import Setting

    offered = [setting for name in preset_names() for setting in Setting.within(load_preset(name), name)]
    tables: dict[str, Any] = dict(earlier) if earlier else {"input": Input(), "offered": offered}
    reading = tables["input"].model_dump() | _given(keys, Reading)
    tables |= {key: value for key, value in keys.items() if key not in reading and value is not None}
    tables |= {"inputs": listed(inputs) or tables.get("inputs"), "input": reading}
    return parse(Plan, tables, "scan").adding([setting for place in add for setting in settings_in(place)])


def settings_in(place: Place) -> list["Setting"]:
    """The settings in a configuration file, or in the preset of that name."""
    from labels.pool.settings import Setting

    name = os.fspath(place)
    if not (settings := Setting.within(preset_or_file(name), Path(name).stem)):
        raise DupelabError(
            f"{name} has no stage that judges pairs of documents, so there is nothing to compare."
        )
    return settings


def working(options: Mapping[str, Any], others: Mapping[str, Any]) -> tuple[Resources, Progress]:
    """The `Working` options among these; any that is neither that nor one of the `others` is a mistake."""
    if unknown := options.keys() - Working.__annotations__.keys() - others.keys():
        raise TypeError(f"unexpected keyword argument {unknown.pop()!r}")
    given = _given(options, Working)
    progress = given.pop("progress", no_progress)
    return parse(Resources, given, "resources"), progress


def listed(places: Places) -> list[str]:
    several = [places] if isinstance(places, str | os.PathLike) else places
    return [os.fspath(place) for place in several]


def _find(
    inputs: Places, config: Configuration | None, out: Place, and_apply: bool, options: RunOptions
) -> Record:
    resources, progress = working(options, RunOptions.__annotations__)
    return runs.find(
        listed(inputs),
        make_config(config, options),
        os.fspath(out),
        and_apply=and_apply,
        overwrite=options.get("overwrite", False),
        resources=resources,
        progress=progress,
    )


def _given(options: Mapping[str, Any], kind: type) -> dict[str, Any]:
    return {key: options[key] for key in kind.__annotations__ if options.get(key) is not None}

"""An export: a configuration as a script for another tool, with what does not carry over."""

from dataclasses import dataclass

from dedupe_core.config import Config
from dedupe_core.corpus.splits import EVALUATION, SUFFIX, TRAINING
from dedupe_core.errors import DupelabError
from dedupe_core.methods.minhash import MinHash
from dedupe_core.text.documents import SOURCE
from dedupe_core.text.placeholders import PLACEHOLDER
from dupelab.exports.assembly import assemble, file_name
from dupelab.exports.fit import minhash_of, nearest, obstacles
from dupelab.exports.tools import Tool, tool_named
from labels.pool.settings import Setting


@dataclass(frozen=True)
class Export:
    file_name: str
    script: str
    notes: list[str]
    """Plain sentences on how the script differs from `dupelab run`. They also head the script."""


class CannotExport(DupelabError):
    """The tool would match other pairs than the configuration does."""

    def __init__(self, message: str, nearest: Config) -> None:
        super().__init__(message)
        self.nearest = nearest


def export(config: Config, tool: str) -> Export:
    """Return a script that runs `config` with another `tool`, and notes on how the two differ.

    Raises `CannotExport` unless the script would match the same pairs, hash functions aside.
    """
    target, stage = tool_named(tool), minhash_of(config)
    if (reasons := obstacles(config, target)) or not stage:
        other = nearest(config, target)
        setting = Setting.of(other.stage[-1], other.keep)
        raise CannotExport(
            f"The export to {tool} would match other pairs than this setting does: {'; '.join(reasons)}.\n"
            f"The nearest setting that it can run is {setting.describe()} (`{setting.name}`). Your figures "
            f"do not hold for that one: `dupelab compare --for {tool}` scores the settings that it can run.",
            other,
        )
    shared = {
        "name": stage.name,
        "text": config.input.text_fields,
        "scope": config.input.source or SOURCE if stage.scope == SOURCE else stage.scope,
        **stage.model_dump(include={"shingle", "shingle_size", "fold_case", "strip_accents", "symbols"}),
        "placeholder": None if config.input.match_placeholders else PLACEHOLDER,
        **config.keep.model_dump(
            include={"rule", "field", "seed", "apart", "protect", "exempt", "times_as_text"}
        ),
        "splits": [f"({'|'.join(sorted(own))})({SUFFIX})?" for own in (TRAINING, EVALUATION)]
        * config.keep.evaluation_stays,
    }
    notes = _notes(config, stage, target)
    return Export(
        file_name(target), assemble(target, target.options(stage, config.keep), shared, notes), notes
    )


def _notes(config: Config, stage: MinHash, tool: Tool) -> list[str]:
    keep = config.keep
    chance = (
        "so other pairs near the threshold are missed"
        if stage.verify
        else f"so it removes other documents, as another seed would: `dupelab compare --for {tool.name}` "
        "gives the range"
    )
    notes = [
        f"{tool.name} gets dupelab's tokens, and the same {stage.bands} bands of {stage.rows} rows. "
        f"Its hash functions are its own, {chance}.",
        "Identical texts always match, an empty text stays, and a text shorter than a shingle is one "
        "shingle. The script reads local JSON Lines and Parquet files whose texts are strings.",
    ]
    if not tool.tells_clusters:
        notes.append(
            f'{tool.name} keeps an arbitrary copy of each cluster, whatever `rule = "{keep.rule}"` says.'
        )
        if keep.apart or keep.protect:
            notes.append(
                "`apart` and `protect` do not carry over as they are: every copy of a text that they name "
                "stays, and an unnamed member of its cluster may go."
            )
    elif keep.rule == "random":
        notes.append("The copy that stays is drawn afresh, so it is not the one that dupelab keeps.")
    if config.input.skip_bad:
        notes.append("`skip_bad` does not carry over: the script stops at a record that it cannot read.")
    return [*notes, *tool.notes]

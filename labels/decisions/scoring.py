"""The figures of one configuration file, which may spare less than a new approval would."""

from dataclasses import replace

from dedupe_core.config import Config
from labels.decisions.sparing import bare
from labels.estimates.comparison import compare
from labels.estimates.exempting import without_exempt
from labels.estimates.figures import Figures
from labels.estimates.sparing import spare
from labels.pool.pool import Pool
from labels.store.stored import StoredStudy


def score_file(study: StoredStudy, config: Config, floor: float) -> tuple[Pool, list[Figures]]:
    """Return the pool as the file runs on it, and the figures of each stage that the study has judged.

    The file's own lists decide what is spared, and today's labels decide which removals are right.
    """
    now = study.snapshot()
    by_stage = {
        each.setting.stage: each
        for each in reversed(now.pool.trials.values())
        if bare(each.setting.keep) == bare(config.keep)
    }
    trials = {
        each.setting.name: replace(each, setting=each.setting.model_copy(update={"keep": config.keep}))
        for stage in config.stage
        if (each := by_stage.get(stage))
    }
    own = without_exempt(replace(now.pool, trials=trials), config.keep.exempt, study.documents)
    own = spare(own, now.labels[:0], {})
    pool = replace(own, trials=now.pool.trials | own.trials)
    comparison = compare(now.pool, now.labels, floor, trials, pool)
    return pool, [comparison[name] for name in trials]

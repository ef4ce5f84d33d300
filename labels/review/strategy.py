"""Ways to choose the next pairs to label."""

from dataclasses import dataclass

from dedupe_core.errors import DupelabError
from labels.pool.pool import Pool
from labels.verdicts import LEARN


@dataclass(frozen=True)
class Strategy:
    kind: str = LEARN
    """One of `verdicts.STRATEGIES`."""
    bucket: tuple[str, float, float] | None = None
    """For `bucket`: a column of `Pool.pairs`, and the start and exclusive end of a range of its values."""
    settings: tuple[str, str] | None = None
    """For `disagree`: the two settings' names."""

    def check(self, pool: Pool) -> None:
        """Raise an error if the strategy names a measure or a setting that this pool lacks."""
        measures = list(pool.pairs.columns.drop(["a", "b", "weight", "core"]))
        if self.bucket and self.bucket[0] not in measures:
            raise DupelabError(f"{self.bucket[0]!r} is not a measure. They are {', '.join(measures)}.")
        for name in self.settings or ():
            if pool.setting(name).name not in pool.trials:
                raise DupelabError(f"{name} has no figures: {pool.untried[name][1]}.")

"""What goes into the card and what comes out of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from labels.texts import Text

Verdict = Literal["duplicate", "version", "excerpt", "template", "distinct", "unsure"]


@dataclass(frozen=True)
class CardPair:
    key: str
    a: Text
    b: Text
    scores: Mapping[str, float] = field(default_factory=dict)
    """Shown only once the pair has its verdict."""
    kept: Literal["a", "b"] | None = None
    """The copy that survives a removal. It makes the pair an audit, with a key for "wrong copy kept"."""
    drawn: str = ""
    """How the pair was drawn. It comes back in the pair's events."""
    remark: str = ""
    """A line above the texts, such as the verdicts in a conflict."""
    verdict: Verdict | None = None
    """The reviewer's standing label, with the next two fields, when an earlier pair is opened."""
    note: str = ""
    wrong_copy: bool = False


@dataclass(frozen=True)
class PastLabel:
    """A line of the card's history."""

    key: str
    verdict: Verdict
    title: str
    note: str = ""
    wrong_copy: bool = False


@dataclass(frozen=True)
class LabelEvent:
    """One key press. The same event can arrive more than once, always with the same `id`."""

    id: str
    key: str
    verdict: Verdict | None
    """None withdraws the reviewer's label of the pair."""
    note: str = ""
    wrong_copy: bool = False
    drawn: str = ""
    time: float = 0.0
    """Seconds since the epoch, by the browser's clock."""

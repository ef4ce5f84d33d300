"""The pairs and past labels that the card shows, and the events that it sends back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from labels.texts import Text

Verdict = Literal["duplicate", "version", "excerpt", "template", "distinct", "unsure"]


@dataclass(frozen=True)
class CardPair:
    """Two texts to compare. The card calls them A and B."""

    key: str
    a: Text
    b: Text
    scores: Mapping[str, float] = field(default_factory=dict)
    """Similarities by name. They are hidden until the pair is labelled, so as not to sway the reviewer."""
    kept: Literal["a", "b"] | None = None
    """In an audit, the side that the run kept. The card then also offers "Wrong copy kept"."""
    drawn: str = ""
    """How the pair was sampled. The card sends this back with the pair's label."""
    remark: str = ""
    """A line above the texts, such as the verdicts in a conflict."""
    verdict: Verdict | None = None
    """With `note` and `wrong_copy`, the label that the reviewer has already given to the pair, if any."""
    note: str = ""
    wrong_copy: bool = False


@dataclass(frozen=True)
class PastLabel:
    """One of the reviewer's current labels, as a line of the card's history."""

    key: str
    verdict: Verdict
    title: str
    note: str = ""
    wrong_copy: bool = False
    id: str = ""
    """The id of the event that gave the label. An undo of the label names it in `LabelEvent.undoes`."""


@dataclass(frozen=True)
class LabelEvent:
    """A label, a changed note or an undo. An event can arrive more than once, with the same `id`."""

    id: str
    key: str
    verdict: Verdict | None
    """None withdraws the reviewer's label of the pair."""
    note: str = ""
    wrong_copy: bool = False
    drawn: str = ""
    time: float = 0.0
    """Seconds since the epoch, by the browser's clock."""
    undoes: str = ""
    """In an undo, the id of the event that is taken back.

    The other fields then hold the label that that event replaced, or no verdict if the browser knows of none.
    """

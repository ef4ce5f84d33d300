"""A document as reviewers see it."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Text:
    id: str
    text: str
    source: str | None = None
    fields: dict[str, str] = field(default_factory=dict)
    image: bytes | None = None

"""A pair as the browser gets it: plain data, of bounded size."""

import base64
import io
from functools import lru_cache
from itertools import islice
from typing import Any

from PIL import Image, ImageOps

from dupelab.card.model import CardPair
from dupelab.diff import DEFAULT_BUDGET, diff_texts
from labels.texts import Text

DEEPEST = 3
_MOST_FIELDS = 20
_LONGEST_VALUE = 500
_IMAGE_BOX = (720, 480)
_RASTER_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF")


def pair_payload(pair: CardPair, depth: int = 0) -> dict[str, Any]:
    """Each step of `depth` shows six times as much of two long texts."""
    return {
        **vars(pair),
        "a": _side_payload(pair.a),
        "b": _side_payload(pair.b),
        "scores": [[name, _score(value)] for name, value in pair.scores.items()],
        "depth": depth,
        "deepest": depth >= DEEPEST,
        **_diff_payload(pair.a.text, pair.b.text, depth),
    }


def shorten(value: object) -> str:
    text = "" if value is None else str(value)
    return text if len(text) <= _LONGEST_VALUE else text[:_LONGEST_VALUE] + "…"


@lru_cache(maxsize=64)
def _diff_payload(a: str, b: str, depth: int) -> dict[str, Any]:
    diff = diff_texts(a, b, DEFAULT_BUDGET * 6**depth)
    segments = [{name: value for name, value in vars(part).items() if value} for part in diff.segments]
    return {"segments": segments, "changes": diff.changes, "identical": a == b}


def _side_payload(side: Text) -> dict[str, Any]:
    fields = islice(side.fields.items(), _MOST_FIELDS)
    return {
        "id": shorten(side.id),
        "source": shorten(side.source),
        "length": len(side.text),
        "fields": [[shorten(name), shorten(value)] for name, value in fields],
        "has_image": side.image is not None,
        "image": _thumbnail_url(side.image) if side.image else None,
    }


def _score(value: float) -> str:
    return f"{value:.2f}" if isinstance(value, float) else str(value)


def _thumbnail_url(content: bytes) -> str | None:
    """Pixels encoded afresh, so that the browser never parses a corpus's own bytes."""
    encoded = io.BytesIO()
    try:
        with Image.open(io.BytesIO(content), formats=_RASTER_FORMATS) as image:
            image.thumbnail(_IMAGE_BOX)
            ImageOps.exif_transpose(image).convert("RGBA").save(encoded, "WEBP", quality=85, method=0)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None
    return "data:image/webp;base64," + base64.b64encode(encoded.getvalue()).decode()

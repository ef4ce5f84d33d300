"""Turn a pair into the JSON data, of bounded size, that the browser draws."""

import base64
import hashlib
import io
from functools import lru_cache
from itertools import islice
from typing import Any

from PIL import Image, ImageOps

from dupelab.app.card.model import CardPair
from dupelab.diff.marks import DEFAULT_BUDGET, diff_texts
from labels.texts import Text

MAX_DEPTH = 3
_MAX_FIELDS = 20
_MAX_VALUE_LENGTH = 500
_IMAGE_BOX = (720, 480)
_RASTER_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF")


def pair_payload(pair: CardPair, depth: int = 0, change: int = 0) -> dict[str, Any]:
    """Describe a pair, with the page of its diff that holds difference number `change`.

    Each step of `depth` makes the pages six times as long.
    """
    return {
        **vars(pair),
        "a": _side_payload(pair.a),
        "b": _side_payload(pair.b),
        "scores": [[name, _score(value)] for name, value in pair.scores.items()],
        "diff": _diff_payload(pair.a.text, pair.b.text, depth, change),
    }


def side_digest(side: Text) -> str:
    """Identify a text, so that the browser can say which of a pair's two it shows as A."""
    return hashlib.sha256(side.text.encode(errors="surrogatepass")).hexdigest()[:16]


def shorten(value: object) -> str:
    text = "" if value is None else str(value)
    return text if len(text) <= _MAX_VALUE_LENGTH else text[:_MAX_VALUE_LENGTH] + "…"


@lru_cache(maxsize=64)
def _diff_payload(a: str, b: str, depth: int, change: int) -> dict[str, Any]:
    diff = diff_texts(a, b, DEFAULT_BUDGET * 6**depth, change)
    segments = [{name: value for name, value in vars(part).items() if value} for part in diff.segments]
    return {
        **vars(diff),
        "segments": segments,
        "identical": a == b,
        "depth": depth,
        "deepest": depth >= MAX_DEPTH,
    }


def _side_payload(side: Text) -> dict[str, Any]:
    fields = islice(side.fields.items(), _MAX_FIELDS)
    return {
        "id": shorten(side.id),
        "digest": side_digest(side),
        "source": shorten(side.source),
        "length": len(side.text),
        "fields": [[shorten(name), shorten(value)] for name, value in fields],
        "has_image": side.image is not None,
        "image": _thumbnail_url(side.image) if side.image else None,
    }


def _score(value: float) -> str:
    return f"{value:.2f}" if isinstance(value, float) else str(value)


def _thumbnail_url(content: bytes) -> str | None:
    """Encode the image again as a thumbnail, so that the browser never parses bytes from the corpus."""
    encoded = io.BytesIO()
    try:
        with Image.open(io.BytesIO(content), formats=_RASTER_FORMATS) as image:
            image.thumbnail(_IMAGE_BOX)
            ImageOps.exif_transpose(image).convert("RGBA").save(encoded, "WEBP", quality=85, method=0)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None
    return "data:image/webp;base64," + base64.b64encode(encoded.getvalue()).decode()

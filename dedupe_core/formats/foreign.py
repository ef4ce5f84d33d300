"""Formats of many records that are not read. As one document, they would seem free of duplicates."""

import re
from typing import NamedTuple


class Foreign(NamedTuple):
    title: str
    signature: re.Pattern[str]
    """What the start of such a file matches."""
    way_on: str


def _foreign(title: str, signature: str, way_on: str) -> Foreign:
    return Foreign(title, re.compile(signature), way_on)


_EXPORT = "Export the references as CSV, which Zotero and most databases can do"
_CONVERT = "Convert it to JSONL or CSV, with a record for each document"
_FORMATS = [
    _foreign(
        "a WARC or WET archive", r"WARC/\d", "Convert it to JSONL, with warcio or datatrove for example"
    ),
    _foreign("a RIS file", r"(.*\n){0,8}?TY  ?- \w+\s*?\n[A-Z][A-Z0-9]  ?-", _EXPORT),
    _foreign("a MEDLINE (nbib) file", r"PMID- ?\d", _EXPORT),
    _foreign("an EndNote file", r"%0 \w.*\n%\w ", _EXPORT),
    _foreign("a Web of Science plain text file", r"FN .*\nVR \d", "Export the records as tab-delimited"),
    _foreign("a BibTeX file", r"(.*\n){0,20}?@\w+ ?\{[^\s,]*,\s*\w+\s*=", _EXPORT),
    _foreign("an mbox file", r"From \S+ .*\n[\w-]+: (?s:.*?)\nFrom \S+ .*\n[\w-]+: ", _CONVERT),
    _foreign(
        "an XML export",
        r"(<[?!][^>]*>\s*){0,5}<(PubmedArticleSet|mediawiki|xml>\s*<records|OAI-PMH|tmx|posts|rss)\b",
        _CONVERT,
    ),
]
_XML = _foreign("an XML file", r"<\?xml ", _CONVERT)


def foreign_format(opening: str, alone: bool) -> Foreign | None:
    """Recognise an unsupported format by a file's first text. Any XML counts only if the file is `alone`."""
    opening = opening.lstrip("\ufeff \t\r\n")
    return next((it for it in [*_FORMATS, *[_XML] * alone] if it.signature.match(opening)), None)

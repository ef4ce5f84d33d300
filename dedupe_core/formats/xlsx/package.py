"""A workbook as a zip archive of XML parts that are joined by relationships."""

import io
import posixpath
import zipfile
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat
from xml.sax.saxutils import escape

_CONTENT_TYPES = "[Content_Types].xml"
_IN_TEXT = {"\r": "&#13;"}
_IN_ATTRIBUTES = {**_IN_TEXT, '"': "&quot;", "\n": "&#10;", "\t": "&#9;"}


class Relationship(NamedTuple):
    kind: str
    """The last word of its type, such as `worksheet`."""
    part: str | None
    """None if it leads out of the archive."""
    element: Element


class Package:
    """The parts of a workbook. The trees that `tree` returns may be edited, and `saved` writes the edits.

    Tags keep their prefixes, and namespace declarations are plain attributes. Excel refers to prefixes in
    attribute values, so it refuses a part in which an XML library has renamed them.
    """

    def __init__(self, stream: Any) -> None:
        self._archive = zipfile.ZipFile(stream)
        self._names = {name.lower(): name for name in self._archive.namelist()}
        self._trees: dict[str, Element] = {}
        self._verbatim: dict[str, dict[Element, list[str]]] = {}
        self.workbook = self.related("", "officeDocument")[0]

    def tree(self, part: str) -> Element:
        if part not in self._trees:
            self._trees[part] = self.parse(part)
        return self._trees[part]

    def rewrite_rows(self, part: str, rewrite: Callable[[Element], bool]) -> Element:
        """A sheet's tree. The rows for which `rewrite` is true are held as text, which takes less memory."""
        rows: list[str] = []

        def take(row: Element) -> None:
            if rewrite(row):
                rows.append(_xml(row, {}))

        root = self._trees[part] = self.parse(part, take)
        self._verbatim[part] = dict.fromkeys(children(root, "sheetData"), rows)
        return root

    def parse(self, part: str, take_row: Callable[[Element], object] | None = None) -> Element:
        """Parse a part. A sheet's rows go to `take_row` one at a time, and are left out of the tree."""
        builder, parser = TreeBuilder(), expat.ParserCreate()
        data: list[Element] = []

        def start(tag: str, attributes: dict[str, str]) -> None:
            element = builder.start(tag, attributes)
            if tag.endswith("sheetData"):
                data.append(element)

        def end(tag: str) -> None:
            element = builder.end(tag)
            if take_row and data and len(data[0]) and data[0][-1] is element:
                take_row(element)
                del data[0][-1]

        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = start, end
        parser.CharacterDataHandler = builder.data
        with self._archive.open(part) as stream:
            if part.endswith(".vml"):  # Excel leaves line breaks unclosed in these
                parser.Parse(stream.read().replace(b"<br>", b"<br/>"), True)
            else:
                parser.ParseFile(stream)
        return builder.close()

    def relationships(self, part: str) -> dict[str, Relationship]:
        listing = self._names.get(_listing(part).lower())
        found = {}
        for element in self.tree(listing) if listing else ():
            path = posixpath.normpath(posixpath.join("/", posixpath.dirname(part), element.attrib["Target"]))
            name = path.lstrip("/").lower()
            inside = element.get("TargetMode") != "External"
            target = (self._names.get(name) or self._names.get(unquote(name))) if inside else None
            kind = element.attrib["Type"].rpartition("/")[2]
            found[element.attrib["Id"]] = Relationship(kind, target, element)
        return found

    def related(self, part: str, *kinds: str) -> list[str]:
        return [link.part for link in self.relationships(part).values() if link.kind in kinds and link.part]

    def unlink(self, part: str, unwanted: Callable[[Relationship], bool]) -> None:
        for link in filter(unwanted, self.relationships(part).values()):
            self.tree(self._names[_listing(part).lower()]).remove(link.element)

    def sheets(self) -> dict[str, Relationship]:
        """Return the sheets by title, in the order of their tabs."""
        links = self.relationships(self.workbook)
        listed = descendants(self.tree(self.workbook), "sheet")
        return {sheet.attrib["name"]: links[key] for sheet in listed for key in relationship_ids(sheet)}

    def reachable(self) -> list[str]:
        parts = [""]
        for part in parts:
            targets = {link.part for link in self.relationships(part).values() if link.part}
            parts.extend(sorted(targets.difference(parts)))
        return parts

    def saved(self) -> bytes:
        """The archive, without the parts to which no relationship leads any more."""
        parts = self.reachable()
        wanted = {name.lower() for name in (_CONTENT_TYPES, *parts, *map(_listing, parts))}
        types = self.tree(_CONTENT_TYPES)
        for override in children(types, "Override"):
            if wanted.isdisjoint({name := override.attrib["PartName"][1:].lower(), unquote(name)}):
                types.remove(override)
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w") as archive:
            for name in self._names.values():
                if name.lower() in wanted:
                    archive.writestr(zipfile.ZipInfo(name), self._content(name), zipfile.ZIP_DEFLATED)
        return content.getvalue()

    def _content(self, part: str) -> bytes | str:
        if part not in self._trees:
            return self._archive.read(part)
        declaration = "" if part.endswith(".vml") else '<?xml version="1.0" encoding="UTF-8"?>\n'
        return declaration + _xml(self._trees[part], self._verbatim.get(part, {}))


def name_of(element: Element) -> str:
    """The tag without its prefix."""
    return element.tag.rpartition(":")[2]


def children(element: Element, name: str) -> list[Element]:
    return [inner for inner in element if name_of(inner) == name]


def child(element: Element, name: str) -> Element | None:
    return next(iter(children(element, name)), None)


def descendants(element: Element, *names: str) -> list[Element]:
    return [inner for inner in element.iter() if name_of(inner) in names]


def relationship_ids(element: Element) -> Iterator[str]:
    """The relationships that an element, or any inside it, refers to."""
    for inner in element.iter():
        yield from (value for key, value in inner.items() if key.endswith((":id", ":embed", ":link")))


def _listing(part: str) -> str:
    folder, name = posixpath.split(part)
    return posixpath.join(folder, "_rels", f"{name}.rels")


def _xml(element: Element, verbatim: dict[Element, list[str]]) -> str:
    attributes = "".join([f' {key}="{escape(value, _IN_ATTRIBUTES)}"' for key, value in element.items()])
    inside = escape(element.text, _IN_TEXT) if element.text else ""
    inside += "".join(verbatim.get(element) or [_xml(inner, verbatim) for inner in element])
    tail = escape(element.tail, _IN_TEXT) if element.tail else ""
    closing = f">{inside}</{element.tag}>" if inside else "/>"
    return f"<{element.tag}{attributes}{closing}{tail}"

"""What is tied to a sheet's cells: links, comments, rules, merged cells, tables and drawings."""

from collections.abc import Mapping
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from dedupe_core.formats.xlsx.package import Package, child, children, descendants, name_of, relationship_ids
from dedupe_core.formats.xlsx.references import References, RowMap, Unmovable, filled, rows_of, with_rows

_EMU_PER_POINT = 12_700
_USUAL_ROW_POINTS = 15
_FORMULAS = ("f", "formula", "formula1", "formula2")
_UNMOVABLE = {
    "control": "a form control",
    "oleObject": "an embedded object",
    "scenario": "a scenario",
    "dataRef": "a consolidation",
    "cellSmartTags": "a smart tag",
    "singleXmlCell": "a cell that is mapped to XML",
}
_RULES = {
    "conditionalFormatting": "the conditional format",
    "dataValidation": "the validation",
    "sparkline": "the sparkline",
}
_NEVER_EMPTY = {
    *("hyperlinks", "mergeCells", "dataValidations", "conditionalFormattings", "ignoredErrors", "sortState"),
    *("protectedRanges", "sparklines", "sparklineGroups", "ext", "extLst"),
}


@dataclass
class Attachments:
    """Moves a sheet's attachments with their rows. What belongs only to removed rows is removed too."""

    package: Package
    title: str
    part: str
    rows: RowMap
    references: References
    removed_heights: Mapping[int, float]

    def move(self) -> None:
        package, sheet = self.package, self.package.tree(self.part)
        used = set(relationship_ids(sheet))
        self._refuse_unmovable(sheet)
        self._move_inside(sheet)
        self._unlink_unused(self.part, used)
        self._move_links(sheet)
        for page_breaks in children(sheet, "rowBreaks"):
            for page_break in page_breaks:
                page_break.set("id", str(self.rows.position(int(page_break.get("id", 0)) + 1) - 1))
        for part in package.related(self.part, "tableSingleCells"):
            self._refuse_unmovable(package.tree(part))
        for part in package.related(self.part, "comments", "threadedComment", "namedSheetView"):
            self._move_inside(package.tree(part))
        for part in package.related(self.part, "table"):
            self._move_table(package.tree(part))
        for part in package.related(self.part, "vmlDrawing"):
            self._move_comment_boxes(package.tree(part))
        for part in package.related(self.part, "drawing"):
            self._move_drawing(part)
        for part in package.related(self.part, "pivotTable"):
            for location in children(package.tree(part), "location"):
                if self.rows.loses(*rows_of(location.attrib["ref"])):
                    raise Unmovable(f"a pivot table lies on removed rows of sheet {self.title}")
                self._move_areas(location)

    def _refuse_unmovable(self, root: Element) -> None:
        for element in descendants(root, *_UNMOVABLE) if self.rows.removed else ():
            raise Unmovable(f"sheet {self.title} has {_UNMOVABLE[name_of(element)]}, which cannot be moved")

    def _move_inside(self, parent: Element) -> bool:
        """Move the children of `parent`, and return whether `parent` is still needed."""
        before = len(parent)
        parent[:] = [inner for inner in parent if self._move_areas(inner) and self._move_inside(inner)]
        if len(parent) == before:
            return True
        if "count" in parent.attrib:
            parent.set("count", str(len(parent)))
        if name_of(parent) == "sparklineGroup":
            return child(parent, "sparklines") is not None
        return len(parent) > 0 or name_of(parent) not in _NEVER_EMPTY

    def _move_areas(self, element: Element) -> bool:
        """Move the ranges to which the element applies, and return whether any of their cells stay."""
        name, holder = name_of(element), child(element, "sqref")
        key = "sqref" if "sqref" in element.attrib else "ref"
        areas = (element.get(key, "") if holder is None else holder.text or "").split()
        if not areas or name == "selection":
            return True
        moved = list(filter(None, map(self.rows.area, areas)))
        if not moved:
            return False
        if name == "mergeCell":
            if self.rows.first_kept(top := rows_of(areas[0])[0]) != top:
                raise Unmovable(
                    f"the merged cells {areas[0]} of sheet {self.title} have their value in a removed row"
                )
            if len(set(moved[0].split(":"))) == 1:
                return False
        if name in _RULES:
            self._move_rule(element, areas)
        if holder is None:
            element.set(key, " ".join(moved))
        else:
            holder.text = " ".join(moved)
        return True

    def _move_rule(self, rule: Element, areas: list[str]) -> None:
        """A rule's formulas are written for its top row, so they are filled down to the first that stays."""
        top = min(rows_of(area)[0] for area in areas)
        new_top = min(self.rows.first_kept(rows_of(area)[0]) for area in areas if self.rows.area(area))
        owner = f"{_RULES[name_of(rule)]} at {areas[0]} of sheet {self.title}"

        def moved(formula: str) -> str:
            return self.references.required(filled(formula, new_top - top), self.title, owner)

        for formula in descendants(rule, *_FORMULAS):
            formula.text = formula.text and moved(formula.text)
        for threshold in descendants(rule, "cfvo"):
            if "val" in threshold.attrib:
                threshold.set("val", moved(threshold.attrib["val"]))

    def _move_links(self, sheet: Element) -> None:
        owner = f"a link on sheet {self.title}"
        for link in descendants(sheet, "hyperlink"):
            if "location" in link.attrib and not any(relationship_ids(link)):
                link.set("location", self.references.required(link.attrib["location"], self.title, owner))
        for part in (self.part, *self.package.related(self.part, "drawing")):
            for _, _, link in self.package.relationships(part).values():
                if link.attrib["Target"].startswith("#"):
                    link.set("Target", self.references.required(link.attrib["Target"], self.title, owner))

    def _move_table(self, table: Element) -> None:
        first, last = rows_of(table.attrib["ref"])
        first_data = first + int(table.get("headerRowCount", 1))
        if self.rows.loses(first, first_data - 1) or self.rows.loses(last + 1 - totals_rows(table), last):
            raise Unmovable(f"the header or the totals of table {table.get('displayName')} would be removed")
        table.set(
            "ref", with_rows(table.attrib["ref"], self.rows.position(first), self.rows.position(last + 1) - 1)
        )
        self._move_inside(table)
        down = self.rows.first_kept(first_data) - first_data
        for formula in descendants(table, "calculatedColumnFormula"):
            formula.text = self.references.moved(filled(formula.text or "", down), self.title).formula
        for formula in descendants(table, "totalsRowFormula"):
            formula.text = self.references.moved(formula.text or "", self.title).formula

    def _move_comment_boxes(self, drawing: Element) -> None:
        """Move the boxes of comments with their cells. In this part of a workbook, rows count from 0."""
        for shape in list(drawing):
            if self.rows.removed and descendants(shape, "FmlaLink", "FmlaRange", "FmlaPict"):
                raise Unmovable(f"sheet {self.title} has a form control, which cannot be moved")
            for row in descendants(shape, "Row"):
                old = int(row.text or 0) + 1
                if self.rows.loses(old, old):
                    drawing.remove(shape)
                    break
                up = old - self.rows.position(old)
                row.text = str(old - 1 - up)
                for anchor in descendants(shape, "Anchor"):
                    numbers = [int(number) for number in (anchor.text or "").split(",")]
                    numbers[2::4] = [max(number - up, 0) for number in numbers[2::4]]  # top and bottom
                    anchor.text = ", ".join(map(str, numbers))

    def _move_drawing(self, part: str) -> None:
        drawing = self.package.tree(part)
        used = set(relationship_ids(drawing))
        drawing[:] = [item for item in drawing if self._move_anchors(item)]
        self._unlink_unused(part, used)
        for element in drawing.iter():
            if formula := element.get("textlink"):
                owner = f"a text box on sheet {self.title}"
                element.set("textlink", self.references.required(formula, self.title, owner))

    def _move_anchors(self, item: Element) -> bool:
        """Move a drawn item with the row of its top edge, keeping its size. Return whether it stays."""
        for anchor in descendants(item, "oneCellAnchor", "twoCellAnchor"):
            rows = [row for corner in anchor for row in children(corner, "row")]
            top = int(rows[0].text or 0) + 1
            if self.rows.loses(top, top) and child(anchor, "pic") is not None:
                if self._lies_in_removed_rows(anchor, top):
                    return False
                raise Unmovable(
                    f"a picture starts in row {top} of sheet {self.title}, which is removed, "
                    "and reaches into the rows below"
                )
            for row in rows:
                row.text = str(int(row.text or 0) - top + self.rows.position(top))
        return True

    def _lies_in_removed_rows(self, anchor: Element, top: int) -> bool:
        offsets = [int(offset.text or 0) for offset in descendants(anchor, "rowOff")]
        if (corner := child(anchor, "to")) is not None:
            bottom = int(children(corner, "row")[0].text or 0) + (offsets[1] > 0)
            return bottom < self.rows.first_kept(top)
        points = sum(
            self.removed_heights.get(row, _USUAL_ROW_POINTS) for row in range(top, self.rows.first_kept(top))
        )
        return offsets[0] + int(children(anchor, "ext")[0].attrib["cy"]) <= points * _EMU_PER_POINT

    def _unlink_unused(self, part: str, used_before: set[str]) -> None:
        unused = used_before.difference(relationship_ids(self.package.tree(part)))
        self.package.unlink(part, lambda link: link.element.get("Id") in unused)


def totals_rows(table: Element) -> int:
    return int(table.get("totalsRowCount", 0))

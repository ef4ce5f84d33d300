"""Tables as people and other programs save them: titles, no header, and other ways to quote."""

import gzip

import openpyxl
import pytest

from dedupe_core.errors import DupelabError
from dedupe_core.formats import preview
from tests.support.formats import put, read, write

TITLES = [
    [["Survey answers"]],
    [["Survey answers"], ["Saved in May"], []],
    [[], ["Text"]],
    [["Saved", "May", "by us"], []],
]


def table(path, grid, separator=","):
    if path.suffix != ".xlsx":
        return put(path, "".join(separator.join(cells) + "\r\n" for cells in grid))
    book = openpyxl.Workbook()
    for cells in grid:
        book.active.append(cells)
    book.save(path)
    return path


def filled(path, separator=","):
    if path.suffix == ".xlsx":
        grid = openpyxl.load_workbook(path).active.values
    else:
        grid = (line.split(separator) for line in path.read_text().splitlines())
    return [list(filter(None, cells)) for cells in grid]


@pytest.mark.parametrize("title", TITLES)
@pytest.mark.parametrize(("name", "separator"), [("a.csv", ","), ("a.csv", ";"), ("a.xlsx", "")])
def test_a_title_above_the_header(tmp_path, title, name, separator):
    grid = [*title, ["id", "text"], ["1", "owl"], ["2", "tide"]]
    path = table(tmp_path / name, grid, separator)
    assert read(path)["text"] == ["owl", "tide"]
    assert filled(write(path, [0, 1]), separator) == [*grid[:-2], grid[-1]]


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
def test_a_preview_looks_past_a_title(tmp_path, name):
    path = table(tmp_path / name, [["Survey answers"], ["id", "answer"], ["1", "an owl"]])
    assert preview([str(path)]).fields == ["id", "answer"]


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
def test_a_value_is_not_taken_for_the_header(tmp_path, name):
    path = table(tmp_path / name, [["type", "body"], ["text", "owl"], ["image", "tide"]])
    with pytest.raises(DupelabError, match="The fields are: type, body"):
        read(path)


def test_a_header_cell_may_span_lines(tmp_path):
    assert read(put(tmp_path / "a.csv", '"serial\nnumber",text\n1,owl\n'))["text"] == ["owl"]


@pytest.mark.parametrize(("name", "separator"), [("a.tsv", "\t"), ("a.csv", ";"), ("a.xlsx", "")])
def test_a_table_without_a_header(tmp_path, name, separator):
    grid = [["owls", "1"], ["tide", "0"], ["reeds", "0"]]
    path = table(tmp_path / name, grid, separator)
    with pytest.raises(DupelabError, match=r"ambiguous.*--no-header.*--header"):
        read(path, text="1")
    with pytest.raises(DupelabError, match=r"no field `2`.*--no-header"):
        read(path, text="2")
    assert read(path, text="1", header=True)["text"] == ["0", "0"]
    assert read(path, text="2", header=False)["text"] == ["1", "0", "0"]
    assert read(path, text="1", header=False)["text"] == [cells[0] for cells in grid]
    assert filled(write(path, [0, 1, 1], text="1", header=False), separator) == grid[1:]


def test_without_a_header_the_rows_decide_the_separator(tmp_path):
    path = put(tmp_path / "a.csv", "owls, bats, moths;1\ntide;0\n")
    assert read(path, text="1", header=False)["text"] == ["owls, bats, moths", "tide"]


def test_a_byte_order_mark_is_no_part_of_the_first_record(tmp_path):
    path = put(tmp_path / "a.csv", '\ufeff"owl"\ntide\n')
    assert read(path, header=False)["text"] == ["owl", "tide"]
    assert write(path, [1, 1], header=False).read_bytes() == path.read_bytes()
    assert write(path, [0, 1], header=False).read_text() == "\ufefftide\n"


def test_columns_that_pandas_numbered_are_a_header(tmp_path):
    assert read(put(tmp_path / "a.csv", ",0,1\n0,a,owl\n"), text="1")["text"] == ["owl"]


def test_quotes_escaped_with_a_backslash(tmp_path):
    texts = ['a "warm" day', 'it ends "so"', 'one", "two', 'two "long"\nlines', "C:\\dir", '"']
    rows = [f'"{n}","' + text.replace('"', '\\"') + '"\n' for n, text in enumerate(texts)]
    path = put(tmp_path / "a.csv", '"id","text"\n' + "".join(rows))
    assert read(path)["text"] == texts
    assert write(path, [1] * 6).read_bytes() == path.read_bytes()
    assert write(path, [1, 0, 0, 0, 0, 0], {0: '"warm"'}).read_text().endswith('"0","\\"warm\\""\n')


def test_a_backslash_before_a_usual_quote_is_a_plain_character(tmp_path):
    path = put(tmp_path / "a.csv", 'text,id\n"C:\\",1\n"say \\""hi\\""",2\n')
    assert read(path)["text"] == ["C:\\", 'say \\"hi\\"']


def test_empty_rows_are_copied(tmp_path):
    path = put(tmp_path / "a.csv", "text\nowl\n\nowl\n\n")
    assert write(path, [1, 0]).read_text() == "text\nowl\n\n\n"


@pytest.mark.parametrize("opening", [b'text\n"', b'"', b'id,text\n1,"\\"'])
def test_an_open_quote_before_millions_of_lines_is_refused(tmp_path, opening):
    path = tmp_path / "a.csv.gz"
    path.write_bytes(gzip.compress(opening) + gzip.compress(b"a\n" * (1 << 20)) * 60)
    with pytest.raises(DupelabError, match=r"line [12]: .*limit of 1,000,000 lines.*--no-quotes"):
        read(path, skip_bad=True)

"""What is particular to CSV, workbooks, Parquet and Arrow."""

import datetime
import decimal
import json

import openpyxl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

from dedupe_core.errors import DupelabError
from dedupe_core.formats import format_of, list_files
from dedupe_core.formats.base import Input, whole
from dedupe_core.pipeline.runs import find
from tests.support.corpora import configure
from tests.support.formats import load, put, read, save, write


@pytest.mark.parametrize(
    "content",
    [
        'id,text\n007,"a, b"\n8,c\n',
        '\ufeff"id","text"\r\n"007","a, b"\r\n"8","c"',
        "id;text\r007;a, b\r8;c\r",
        "sep=;\nid;text\n007;a, b\n8;c\n",
        "id\ttext\n007\ta, b\n8\tc\n",
        ' ID ,Text,,\n007,"a, b",,\n8,c\n',
        'id, text\n007, "a, b"\n8, c\n',
        '"id", "text"\n"007", "a, b"\n"8", "c"\n',
    ],
)
def test_csv_as_it_is_saved(tmp_path, content):
    path = put(tmp_path / "a.csv", content)
    columns = read(path)
    assert (columns["id"], columns["text"]) == (["007", "8"], ["a, b", "c"])
    assert write(path, [1, 1]).read_bytes() == path.read_bytes()


def test_empty_rows_are_not_records(tmp_path):
    assert read(put(tmp_path / "a.csv", "\nid,text\n\n1,a\n,\n2,\n\n"))["text"] == ["a", None]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (b"3,a,b\n", "has 3"),
        (b"3\n", "has 1"),
        (b'3,"a" b\n', "closes before"),
        (b"3,\xc3\xa9\xe9\n", "--encoding"),
    ],
)
def test_a_broken_row_is_named_or_set_aside(tmp_path, row, cause):
    path = put(tmp_path / "a.csv", b'id,text\n1,"two\nlines"\n' + row + b"4,last\n")
    with pytest.raises(DupelabError, match=f"a.csv, line 4: .*{cause}"):
        read(path)
    assert read(path, skip_bad=True)["text"] == ["two\nlines", None, "last"]
    assert write(path, [0, 1, 0]).read_bytes() == b"id,text\n" + row


def test_quotes_as_plain_characters(tmp_path):
    path = put(tmp_path / "a.tsv", 'id\ttext\n1\t"Go, she said\n2\tthen\n')
    with pytest.raises(DupelabError, match=r"line 2: a quote is never closed.*quotes = false"):
        read(path)
    assert read(path, quotes=False)["text"] == ['"Go, she said', "then"]


def test_a_stray_quote_does_not_swallow_rows_unseen(tmp_path):
    path = put(tmp_path / "a.tsv", 'id\ttext\n1\t"Go, she said\n2\tthen\n3\tand stop"\n')
    with pytest.raises(DupelabError, match=r"line 2: .*quotes = false"):
        read(path)
    assert len(read(path, quotes=True)["text"]) == 1
    assert len(read(path, quotes=False)["text"]) == 3


def test_two_columns_of_one_name(tmp_path):
    with pytest.raises(DupelabError, match="more than one column is named `text`"):
        read(put(tmp_path / "a.csv", "text,text\na,b\n"))


def test_a_workbook_keeps_values_types_and_other_sheets(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About these data"])
    day = datetime.datetime(2020, 1, 2, 3, 4)
    for title in ("first", "second"):
        sheet = book.create_sheet(title)
        for cells in (
            ["id", "text", "x"],
            [1, "gone", None],
            [],
            [2, "=1+1", day],
            [3, 42, True],
            [4, "f", "=A6"],
        ):
            sheet.append(cells)
        sheet["B4"].data_type, sheet["A4"].number_format = "s", "000"
    book.save(tmp_path / "a.xlsx")
    assert read(tmp_path / "a.xlsx")["text"] == ["gone", "=1+1", "42", "f"] * 2
    copy = openpyxl.load_workbook(write(tmp_path / "a.xlsx", [0, 1, 1, 1, 1, 0, 0, 0]))
    assert copy.sheetnames == book.sheetnames and copy.worksheets[0]["A1"].value == "About these data"
    assert list(copy["first"].values)[2:] == [(2, "=1+1", day), (3, 42, True), (4, "f", "=A5")]
    assert (copy["first"]["B3"].data_type, copy["first"]["A3"].number_format) == ("s", "000")
    assert [row[1] for row in copy["second"].values if row[1]] == ["text", "gone"]


TYPED = pa.table(
    {
        "text": pa.array(["a", "b", None], pa.string_view()),
        "id": pa.array([2**64 - 1, 1, None], pa.uint64()),
        "source": pa.array(["x", "y", "x"]).dictionary_encode(),
        "when": pa.array([1, 2, None], pa.timestamp("ns", "Europe/Paris")),
        "price": pa.array([decimal.Decimal("1.10"), None, decimal.Decimal("2.00")]),
        "meta": pa.array([[("k", 1)], [], None], pa.map_(pa.string(), pa.int8())),
        "vector": pa.array([[1, 2], [3, 4], [5, 6]], pa.list_(pa.float32(), 2)),
        "image": [{"bytes": b"\x89PNG", "path": "p"}, None, {"bytes": None, "path": "q"}],
    },
    metadata={"note": "kept"},
)


def test_parquet_keeps_types_metadata_and_codec(tmp_path):
    pq.write_table(TYPED, tmp_path / "a.parquet", compression="zstd")
    before, written = pq.read_table(tmp_path / "a.parquet"), write(tmp_path / "a.parquet", [1, 0, 1])
    assert pq.read_table(written).to_pylist() == before.to_pylist()[::2]
    assert pq.read_schema(written).equals(before.schema, check_metadata=True)
    assert pq.read_metadata(written).row_group(0).column(0).compression == "ZSTD"


@pytest.mark.parametrize("fields", [("vector", "image"), ("vector", "image", "meta.k")])
def test_typed_columns(tmp_path, fields):
    pq.write_table(TYPED, tmp_path / "a.parquet")
    columns = read(tmp_path / "a.parquet", fields)
    assert (columns["id"], columns["source"]) == ([str(2**64 - 1), "1", None], ["x", "y", "x"])
    assert columns["field:vector"] == [[1, 2], [3, 4], [5, 6]]
    assert columns["field:image"] == [b"\x89PNG", None, None]


@pytest.mark.parametrize("codec", ["lz4", "zstd", "uncompressed"])
def test_feather_keeps_its_compression(tmp_path, codec):
    table = pa.concat_tables([TYPED.set_column(0, "text", pa.array(["word " * 9000] * 3))] * 2)
    pyarrow.feather.write_feather(table, tmp_path / "a.feather", compression=codec)
    written = write(tmp_path / "a.feather", [1] * 6)
    assert pyarrow.feather.read_table(written).equals(table, check_metadata=True)
    assert written.stat().st_size == (tmp_path / "a.feather").stat().st_size


def test_a_dictionary_of_long_texts_is_read_in_small_batches(tmp_path):
    texts = pa.DictionaryArray.from_arrays([0] * 300, ["x" * 500_000])
    pq.write_table(pa.table({"text": texts}), tmp_path / "a.parquet", store_schema=False)
    (file,) = list_files([str(tmp_path)])
    sizes = [len(table) for table in format_of(file, Input()).read(whole(file), ())]
    assert sum(sizes) == 300 and max(sizes) < 20


def test_invalid_utf8_in_parquet_names_its_row(tmp_path):
    texts = pa.array([b"a"] * 4000 + [b"\xff", b"b"]).view(pa.string())
    pq.write_table(pa.table({"text": texts}), tmp_path / "a.parquet", row_group_size=1000)
    with pytest.raises(DupelabError, match="row 4001: a string is not valid UTF-8"):
        read(tmp_path / "a.parquet", size=50)
    assert read(tmp_path / "a.parquet", skip_bad=True)["text"][-3:] == ["a", None, "b"]
    aside = pq.read_table(write(tmp_path / "a.parquet", [0] * 4000 + [1, 0]))
    assert aside["text"].cast(pa.binary()).to_pylist() == [b"\xff"]


def test_a_saved_dataset_keeps_its_layout(tmp_path):
    shard, folder = "data-00000-of-00001.arrow", tmp_path / "dataset"
    save(folder / "train" / shard, [{"text": text} for text in "aab"])
    save(folder / "train" / "cache-0123.arrow", [{"tokens": 1}])
    described = {"dataset_dict.json": {"splits": ["train"]}, "train/dataset_info.json": {"features": {}}}
    described["train/state.json"] = {"_data_files": [{"filename": shard}]}
    for name, content in described.items():
        put(folder / name, json.dumps(content, indent=2))
    assert find([str(folder)], configure(), tmp_path / "out", and_apply=True).counts["input"] == 3
    assert load(tmp_path / "out/kept/train" / shard) == [{"text": "a"}, {"text": "b"}]
    assert {name: load(tmp_path / "out/kept" / name) for name in described} == described

import gzip
import json
import os

import duckdb
import pytest

from ranlsh_worker.offline.files import DataFile
from tests.support.offline import pendigits

CLEAN = "x,colour,label\n1.5,red,a\n,green,b\n-20,,a\n"
ROWS = [
    {"x": 1.5, "colour": "red", "label": "a"},
    {"x": None, "colour": "green", "label": "b"},
    {"x": -20, "colour": None, "label": "a"},
]
ARFF = "% Notes\n@RELATION r\n@attribute x numeric\n@attribute label {a,b}\n@data\n1,a\n2,b\n"
SAME_TABLE = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last newline": CLEAN.rstrip(),
    "title": "Readings, May\n\n" + CLEAN,
    "title from a spreadsheet": "Readings,,\n,,\n" + CLEAN,
    "title over semicolons": "Readings, May\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n", "\n\n,,\n"),
    "padding": CLEAN.replace(",", " , "),
    "upper-case header": CLEAN.replace("x,colour,label", "X,COLOUR,LABEL"),
    "missing marks": CLEAN.replace("\n,", "\n?,").replace(",,", ",NA,"),
    "quotes": CLEAN.replace("red", '"red"').replace("1.5", '"1.5"'),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "index column": ",x,colour,label\n0,1.5,red,a\n1,,green,b\n2,-20,,a\n",
    "repeated header": CLEAN.replace("-20", "x,colour,label\n-20"),
}


def read(path, content, **options):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return list(DataFile(path, **options).rows("id", ["label", "x", "colour"]))


@pytest.mark.parametrize("name", SAME_TABLE)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, name):
    assert read(tmp_path / "data.csv", SAME_TABLE[name]) == ROWS


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("suffix", ["tsv", "jsonl", "json", "parquet"])
def test_every_format_gives_the_clean_result(tmp_path, digits, evaluate, suffix, zipped):
    path = tmp_path / f"digits.{suffix}"
    how = {"tsv": "(DELIMITER '\t')", "json": "(ARRAY true)"}.get(suffix, "")
    duckdb.execute(f"COPY (FROM '{digits}') TO '{path}' {how}")
    if zipped:
        plain, path = path, path.with_name(path.name + ".gz")
        path.write_bytes(gzip.compress(plain.read_bytes()))
    assert evaluate(path) == evaluate(digits)


def test_values_that_change_type_late_in_a_file_are_kept(tmp_path):
    text = "x,label\n" + "1,0\n" * 30_000 + '2.75,other\n"a, ""b""",007\n'
    assert read(tmp_path / "data.csv", text)[-3:] == [
        {"x": 1, "label": 0},
        {"x": 2.75, "label": "other"},
        {"x": 'a, "b"', "label": "007"},
    ]


def test_a_cell_of_two_lines_late_in_a_file_loses_and_repeats_nothing(tmp_path):
    text = "x,label\n" + "".join(f"{n},a\n" for n in range(400_000)) + '"two\nlines",b\n'
    assert [row["x"] for row in read(tmp_path / "data.csv", text)] == [
        *range(400_000),
        "two\nlines",
    ]


def test_another_line_end_late_in_a_file_loses_and_repeats_nothing(tmp_path):
    text = "x,label\n" + "".join(f"{n},a\n" for n in range(60_000)) + "-1,b\r\n-2,b\r"
    assert [row["x"] for row in read(tmp_path / "data.csv", text)] == [*range(60_000), -1, -2]


def test_a_byte_that_is_not_utf_8_costs_only_its_line(tmp_path, evaluate):
    lines = [json.dumps(row).encode() for row in pendigits(50)]
    lines[20] = b'{"x": "caf\xe9", "label": 1}'
    (tmp_path / "data.jsonl").write_bytes(b"\n".join(lines))
    report = evaluate(tmp_path / "data.jsonl")
    assert (report["rows"], report["rejected"]) == (50, 1)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be"])
def test_json_lines_in_utf_16_need_the_option(tmp_path, refusal, encoding):
    path, text = tmp_path / "data.jsonl", "".join(json.dumps(row) + "\n" for row in ROWS)
    assert read(path, text.encode(encoding), encoding=encoding) == ROWS
    assert "--encoding" in refusal("evaluate", path)


def test_json_lines_keep_their_shapes_and_their_faults(tmp_path):
    text = '\ufeff{"x": 1}\r\n\r\n{"x": {"y": "a,\\"b"}}\r\n{"x": NaN}\r\n{"x": \r\n'
    rows = read(tmp_path / "data.jsonl", text)
    assert rows == [{"x": 1}, {"x": {"y": 'a,"b'}}, {"x": None}, b'{"x":']


def test_ids_are_not_taken_for_floats(tmp_path):
    rows = read(tmp_path / "data.csv", "ID,label\n12e34,a\n1.10,a\n98765432109876543210,a\n7,a\n")
    assert [row["id"] for row in rows] == ["12e34", "1.10", "98765432109876543210", 7]


def test_a_name_is_not_taken_for_a_pattern(tmp_path):
    (tmp_path / "year=2024").mkdir()
    (tmp_path / "year=2024" / "data1.csv").write_text("other\n1\n")
    assert read(tmp_path / "year=2024" / "data[1].csv", CLEAN) == ROWS


@pytest.mark.parametrize(("cell", "separator"), [("1.234,5", ","), ("1,234.5", ".")])
def test_a_comma_in_a_number_needs_an_option(tmp_path, refusal, cell, separator):
    path = tmp_path / "data.csv"
    rows = read(path, f"x;label\n2;a\n{cell};b\n", decimal_separator=separator)
    assert [row["x"] for row in rows] == [2, 1234.5]
    message = refusal("evaluate", path)
    assert f"row 2 has '{cell}'" in message
    assert "--decimal-separator" in message


def test_a_number_in_the_other_convention_is_not_misread(tmp_path, refusal):
    path = tmp_path / "data.csv"
    assert read(path, "x;label\n0.123;a\n", decimal_separator=",") == [{"x": 0.123, "label": "a"}]
    path.write_text("x;label\n0,123;a\n")
    assert "does not fit" in refusal("evaluate", path, "--decimal-separator", ".")


def test_the_separator_can_be_named(tmp_path):
    rows = read(tmp_path / "data.csv", "x;colour;label\n" + "0;a,b,c,d,e;f\n" * 9, separator=";")
    assert rows == [{"x": 0, "colour": "a,b,c,d,e", "label": "f"}] * 9


def test_a_json_array_may_have_a_byte_order_mark(tmp_path):
    assert read(tmp_path / "data.json", "\ufeff" + json.dumps(ROWS)) == ROWS


@pytest.mark.parametrize(
    ("content", "options", "warning"),
    [
        ("x,label\n1,EU\n2,NA\n", [], "1 rows are not scored"),
        ('x,label\n"1,a\n2",b\n', [], "row 1 has a cell of several lines"),
        (CLEAN, ["--ignore", "color"], "Did you mean 'colour'?"),
        (CLEAN, ["--model", "paper"], "nothing is learned yet"),
    ],
)
def test_what_may_be_a_mistake_gets_a_warning(tmp_path, cli, content, options, warning):
    (tmp_path / "data.csv").write_text(content)
    status, _, errors = cli("evaluate", tmp_path / "data.csv", *options)
    assert status == 0
    assert warning in errors


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_needs_an_option(tmp_path, refusal, encoding):
    path = tmp_path / "data.csv"
    rows = read(path, "x,label\n1,café €\n".encode(encoding), encoding=encoding)
    assert rows == [{"x": 1, "label": "café €"}]
    assert "--encoding" in refusal("evaluate", path)


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("data.csv", "a,b,y\n1,2,3\n", "--label-field. Found: a, b, y"),
        ("data.jsonl", json.dumps({"a": 1, "y": 2}), "--label-field. Found: a, y"),
        ("data.csv", "a,label\n1,\n", "empty in every row"),
        ("data.csv", 'a,b,label\n1,2,3\n1,"open,0\n', "stray quote"),
        ("data.csv", "", "has no rows"),
        ("data.csv", "a,label\n", "has no rows"),
        ("data.csv", "a,a,label\n1,2,3\n", "two columns are named 'a'"),
        ("data.csv", "a,label\n1,2\n1,2,3\n", "row 2 has more cells"),
        ("data.jsonl", "a,label\n1,2\n", "Every row"),
        ("data.csv", "5.1,3.5,setosa\n4.9,3.0,setosa\n", "seems to have no header"),
        ("data.csv", "0,0,1\n4,3,0\n", "seems to have no header"),
        ("data.csv", "red,round,apple\nred,long,chili\n", "Add a header if it has none"),
        ("data.arff", ARFF, "it is ARFF"),
        ("data.txt", ARFF, "it is ARFF"),
        ("data.parquet", CLEAN, "Cannot read"),
        ("data.csv.gz", CLEAN, "Cannot read"),
    ],
)
def test_an_unreadable_file_gets_one_line(tmp_path, refusal, name, content, expected):
    (tmp_path / name).write_text(content)
    assert expected in refusal("evaluate", tmp_path / name)


def test_a_pipe_is_refused(tmp_path, refusal):
    os.mkfifo(tmp_path / "pipe.csv")
    assert "Save it first" in refusal("evaluate", tmp_path / "pipe.csv")


def test_a_gzip_file_that_was_cut_short_is_not_taken_for_whole(tmp_path, refusal):
    whole = gzip.compress("".join(json.dumps(row) + "\n" for row in pendigits(3000)).encode())
    (tmp_path / "data.jsonl.gz").write_bytes(whole[: len(whole) // 2])
    assert "Cannot read" in refusal("evaluate", tmp_path / "data.jsonl.gz")


@pytest.mark.parametrize(
    "spell",
    [
        lambda rows: json.dumps(rows, indent=2),
        lambda rows: json.dumps({"count": 2, "data": rows}),
        lambda rows: "\n".join(json.dumps(row, indent=1) for row in rows),
        lambda rows: "\n".join(json.dumps([row]) for row in rows),
    ],
)
def test_a_json_file_gives_its_records_however_it_holds_them(tmp_path, spell):
    rows = [{"text": "] [" * 1000, "label": n} for n in range(500)]
    assert read(tmp_path / "data.json", spell(rows)) == rows


def test_half_an_emoji_in_a_json_array_costs_only_its_own_record(tmp_path):
    rows = read(tmp_path / "data.json", json.dumps([{"text": "\ud83d"}, *ROWS]))
    assert rows[1:] == ROWS


@pytest.mark.parametrize(
    ("text", "words"), [('[{"a": 1},\n{"a" 2}]', "line 2 is no JSON"), ('[{"a": 1},', "cut short")]
)
def test_a_damaged_json_file_is_refused(tmp_path, refusal, text, words):
    (tmp_path / "data.json").write_text(text)
    assert words in refusal("evaluate", tmp_path / "data.json")

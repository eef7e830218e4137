"""`ulam.read_table`, on files as people save them."""

import csv
import datetime
import io
import math
import zipfile

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

import ulam

pytestmark = pytest.mark.filterwarnings("error::ulam.TableWarning")

XY = {"x": [1, 2], "y": [2.5, 3.5]}


def read(text, /, **options):
    return ulam.read_table(text.encode() if isinstance(text, str) else text, **options)


def workbook(**sheets):
    with xlsxwriter.Workbook(file := io.BytesIO(), {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return file.getvalue()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x;mass, g\n1;2,5\n2;3,5", {"x": [1, 2], "mass, g": [2.5, 3.5]}),
        ("sep=;\na;b\n1;2", {"a": [1], "b": [2]}),
        ("Run 7,,\nx,y,z\n1,2,3", {"x": [1], "y": [2], "z": [3]}),
        ("# made 2020\n# t   v\n1.0   2.0\n1.5  -3.0", {"t": [1.0, 1.5], "v": [2.0, -3.0]}),
        ("1 2\n3 4", {"column_1": [1, 3], "column_2": [2, 4]}),
        ("a,b\n#N/A,2\n3,4", {"a": [None, 3], "b": [2, 4]}),
        ("a,b\n 1 ,NA\n−2,1.0D+03", {"a": [1, -2], "b": [None, 1000.0]}),
        ("a\n" + "1\n" * 200 + "0.5", {"a": [1.0] * 200 + [0.5]}),
        ("x,y\r1,2.5\r2,3.5\r", XY),
        ("x,y\r\r\n1,2.5\r\r\n2,3.5\r\r\n", XY),
        ("\n\nx,y\n\n1,2.5\n,\n2,3.5\n\n\n", XY),
        ("x\ty\n1\t2,5\n2\t3,5\n", XY),
        ("x y\n1 2,5\n2 3,5\n", XY),
        ('x,y\n1,"2,5"\n2,"3,5"\n', XY),
        ('"x", "y"\n1, 2.5\n2, 3.5\n', XY),
        ("| x | y |\n|---|---|\n| 1 | 2.5 |\n| 2 | 3.5 |\n", XY),
        ("x,y,\n1,2.5,\n2,3.5,\n", XY),
        (",x,y\n,1,2.5\n,2,3.5\n", XY),
        ("#x,y\n1,2.5\n# 7,7\n# the lamp was changed, twice, today\n2,3.5\n", XY),
        ("```csv\nx,y\n1,2.5\n2,3.5\n```\n", XY),
        ('a b,c\n"p\nq r",1\ns t,2\nu v,3', {"a b": ["p\nq r", "s t", "u v"], "c": [1, 2, 3]}),
        ("% x y\n1 2.5\n2 3.5\n", XY),
        ("Measurements of 3 May 2024\n\nx y\n1 2.5\n2 3.5\n", XY),
        ("x,y\ns,m/s\n1,2.5\n2,3.5\n", XY),
        ("x,y\n[s],(furlong)\n1,2.5\n2,3.5\n", XY),
        ("x,y\n1,2.5\nx,y\n2,3.5\n", XY),
        ("Operator: A; date: 2024\nx,y\n1,2.5\n2,3.5\n", XY),
        ("Gain,25\nMode,fast\n\nid,a,b\np,1,2\nq,3,4", {"id": ["p", "q"], "a": [1, 3], "b": [2, 4]}),
        ("t (s)   v (m/s)\n1   2\n3   4", {"t (s)": [1, 3], "v (m/s)": [2, 4]}),
        ("t (s)\tpeak height\n1\t2\n3\t4", {"t (s)": [1, 3], "peak height": [2, 4]}),
        ('"a" "b"\n"1" 5 "p q"\n"2" 6 "r"', {"column_1": [1, 2], "a": [5, 6], "b": ["p q", "r"]}),
        (",a\n0,5\n1,6", {"column_1": [0, 1], "a": [5, 6]}),
        ("nm,400,500\n1,2,3\n4,5,6", {"nm": [1, 4], "400": [2, 5], "500": [3, 6]}),
        ("peak height\n1.5\n2", {"peak height": [1.5, 2.0]}),
        ("mass, g\n1.5\n2", {"mass, g": [1.5, 2.0]}),
        ("mass\n1,5\n2\n2,5", {"mass": [1.5, 2.0, 2.5]}),
        ("a;b\n1.234,5;1 234\n2,5;12 345", {"a": [1234.5, 2.5], "b": [1234, 12345]}),
        ('a,b\n"1,234",2.5\n"12",3.5', {"a": [1234, 12], "b": [2.5, 3.5]}),
        ("a;b\n1,234;2,5\n2,345;3,5", {"a": [1.234, 2.345], "b": [2.5, 3.5]}),
        ("a,b\n50%,inf\n12.5 %,-Inf", {"a": [0.5, 0.125], "b": [math.inf, -math.inf]}),
        ("a,b\nNA,NA\n1,nan\n2,3", {"a": [None, 1, 2], "b": [None, None, 3]}),
        ("land,Na\nNA,1\nDE,2\n#1,3", {"land": ["NA", "DE", "#1"], "Na": [1, 2, 3]}),
        ("id,y\np,1\nq,2\nr,", {"id": ["p", "q", "r"], "y": [1, 2, None]}),
        ("well,y\n1D3,1\n2D4,2", {"well": ["1D3", "2D4"], "y": [1, 2]}),
        ("*,^a$\n1,p\nNA,q", {"*": [1, None], "^a$": ["p", "q"]}),
        ("e\u0301,y\nsite\u00a0A\u030a,1\nsite Å,2", {"é": ["site Å"] * 2, "y": [1, 2]}),
        ("mass, g;id\n0.5;p,q\n2.5;p,q", {"mass, g": [0.5, 2.5], "id": ["p,q"] * 2}),
        ("a,b\np,q\nr,s", {"a": ["p", "r"], "b": ["q", "s"]}),
        ('"two\nlines",`b`\n1,"p\n""q"""\n2,5" pipe', {"two lines": [1, 2], "'b'": ['p\n"q"', '5" pipe']}),
        ("id,y\n9007199254740993,1", {"id": [9007199254740993], "y": [1]}),
        (
            "on,ok,at\n2024-02-01,TRUE,01/02/2024",
            {"on": [datetime.date(2024, 2, 1)], "ok": [True], "at": ["01/02/2024"]},
        ),
    ],
)
def test_a_file_gives_its_table(text, expected):
    table, wanted = read(text), pl.DataFrame(expected)
    assert (table.schema, table.rows()) == (wanted.schema, wanted.rows())


@pytest.mark.parametrize("name", ["size µm", "T °C", "€", "Größe"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-32"])
def test_names_survive_the_encoding(name, encoding):
    assert read(f"{name}\tb\r\n1\t2\r\n".encode(encoding)).columns == [name, "b"]


@pytest.mark.parametrize(
    ("text", "message", "remedy", "expected"),
    [
        ("a,b\n1,2\nn.d.,3\n2,4", "row 3 of column 'a', 'n.d.'", {"missing": "n.d."}, [1, None, 2]),
        ("a,b\n<0.1,2\n1,3\n2,4", "row 2 of column 'a', '<0.1'", {"text": "a"}, ["<0.1", "1", "2"]),
        ("a;b\n1,234;1\n2,500;2", "'1,234' is ambiguous", {"decimal": ","}, [1.234, 2.5]),
        ("a;b\n1,234;1\n2,500;2", "'1,234' is ambiguous", {"decimal": "."}, [1234, 2500]),
        ("a;b\n1.234;1,5\n2.500;2", "'1.234' is ambiguous", {"decimal": ","}, [1234, 2500]),
        ("a,b\n0,1,5\n1,2,5", "Row 2 has 3 cells", {"skip_rows": 1, "header": False}, [0, 1]),
        ("a b c\n1 2 3\n4 5\n6 7 8", "Row 3 has 2 cells", None, None),
        ('a,b\n1,"p\n2,q\n3,r', "line 2 is never closed", None, None),
        ("v\nabout 1.5\n2\n3", "row 2 of column 'v'", None, None),
        ("a,b\n", "no rows of data", None, None),
        ("", "empty", None, None),
        ("<html><table></table></html>", "HTML", None, None),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "neither text", None, None),
        (b"PK\3\4 and no more", "workbook", None, None),
        (b"PAR1 damaged PAR1", "Parquet", None, None),
        ("a,b\n1,2".encode("utf-16-le"), "encoding", {"encoding": "utf-16-le"}, [1]),
        ("1," * 30_000, "limits", None, None),
    ],
    ids=lambda value: str(value)[:30],
)
def test_an_ambiguous_file_gets_a_message_and_a_remedy(text, message, remedy, expected):
    with pytest.raises(ulam.InputError, match=message):
        read(text)
    if remedy:
        assert read(text, **remedy).to_series().to_list() == expected


@pytest.mark.parametrize(
    ("text", "message", "expected"),
    [
        ("x,y\n1,2.5\n2,3.5\n\nSource: our lab", "Row 5 was skipped", XY),
        ("x,y\n1,2.5\n2,3.5\nTotal,6", "Row 4 was skipped", XY),
        ("Run,seven\nx,y\n1,2.5\n2,3.5", "Row 1 is as wide", XY),
        ("y\n2,5\n3,5", "one number", {"y": [2.5, 3.5]}),
        ("y,y\n1,2", "repeated", {"y": [1], "y_2": [2]}),
        ("id,y\n007,2", "leading zeros", {"id": [7], "y": [2]}),
        ("a,b,c\n1,2,3\n4,5\n6,7,8", "Row 3 was short", {"a": [1, 4, 6], "b": [2, 5, 7], "c": [3, None, 8]}),
        ("p,1\nq,2", "header=True", {"column_1": ["p", "q"], "column_2": [1, 2]}),
        ("d,y\nlow,1\nhigh,1\n1,1\n2,1", "kept as text", {"d": ["low", "high", "1", "2"], "y": [1] * 4}),
    ],
)
def test_a_doubtful_decision_is_reported(text, message, expected):
    with pytest.warns(ulam.TableWarning, match=message):
        assert read(text).to_dict(as_series=False) == expected


def test_options_override_what_would_be_decided():
    assert read("1,2\n3,4", header=True).columns == ["1", "2"]
    assert read("a:b\n1:2", delimiter=":").columns == ["a", "b"]
    assert read("масса,b\n1,2".encode("cp1251"), encoding="cp1251").columns == ["масса", "b"]
    assert read("a,b\n-999.0,1\n2.5,-999", missing=[-999]).rows() == [(None, 1), (2.5, None)]
    assert read("1,2\n3,4\np,q\n5,6", skip_rows=2).rows(named=True) == [{"p": 5, "q": 6}]
    for wrong in ({"delimiter": ";;"}, {"decimal": ";"}, {"header": 2}, {"text": "c"}, {"encoding": "no"}):
        with pytest.raises(ulam.InputError):
            read("a,b\n1,2", **wrong)


def test_the_decisions_are_told():
    reading = ulam.inspect_table("Run 7\nx;µ\n1;2,5\n2;NA".encode("cp1252"))
    assert reading.notes == [
        "The encoding is cp1252.",
        "Cells are separated by semicolons.",
        "Row 1 was skipped as a title or comments.",
        "The names are in row 2.",
        "The decimal mark is a comma.",
        "Missing values: 1 in 'µ'.",
    ]


def test_every_kind_of_source(tmp_path):
    pl.DataFrame(XY).write_parquet(tmp_path / "run [3].dat")
    for source in (tmp_path / "run [3].dat", str(tmp_path / "run [3].dat"), io.StringIO("x,y\n1,2.5\n2,3.5")):
        assert ulam.read_table(source).to_dict(as_series=False) == XY


def test_a_workbook_keeps_every_digit():
    day = datetime.date(2024, 2, 1)
    rows = [["Run 7"], [], [None, "n", "v", "on"], [None, 1, 1.234567890123456e-19, day], [None, 2, "2,5", day]]
    table = read(workbook(empty=[], notes=[["Read me"], ["Made in May"]], data=[*rows, [None, 3, 1.234, None]]))
    assert table.rows() == [(1, 1.234567890123456e-19, day), (2, 2.5, day), (3, 1.234, None)]


def test_a_word_among_a_workbooks_numbers_is_reported():
    rows = [["x", "dose"], *([n, "n.d." if n == 151 else 0.5] for n in range(2, 1500))]
    with pytest.raises(ulam.InputError, match=r"row 151 of column 'dose', 'n\.d\.'"):
        read(workbook(data=rows))


def test_other_sheets_are_mentioned():
    book = workbook(first=[["a"], [1]], second=[["b"], [2]])
    with pytest.warns(ulam.TableWarning, match="'second'"):
        assert read(book).columns == ["a"]
    assert read(book, sheet="second").columns == ["b"]


def test_a_vast_sheet_and_an_archive_are_refused():
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", 1)
        sheet.write("XFD1048576", 1)
    with pytest.raises(ulam.InputError, match="stray cell"):
        read(file.getvalue())
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("a.csv", "a\n1")
    with pytest.raises(ulam.InputError, match="unpack"):
        read(file.getvalue())


@pytest.mark.parametrize("place", [10, 12_345, 29_999])
@pytest.mark.parametrize(
    ("delimiter", "row", "expected"),
    [
        (",", "0.5,2,NA", (0.5, 2.0, "NA")),
        (",", "NA,NaN,p", (None, None, "p")),
        (",", "NA,NA,", (None, None, None)),
        (",", " 1 ,−2, p ", (1, -2.0, "p")),
        (",", '1,2,5" pipe', (1, 2.0, '5" pipe')),
        (";", "1;1.234;p", (1, 1234.0, "p")),
        (" ", "1   NA\tp", (1, None, "p")),
        (",", "# a remark, with, many, commas", None),
        (",", "", None),
        (",", "n,v,id", None),
        (",", "1,n.d.,p", "row {} of column 'v'"),
        (",", "1,2,5,p", "Row {} has 4 cells"),
        (" ", "1 2", "Row {} has 2 cells"),
    ],
)
def test_a_long_file_follows_the_same_rules_wherever_the_odd_row_is(delimiter, row, expected, place, tmp_path):
    rows = [delimiter.join(["7", "2,5" if delimiter == ";" else "2.5", "q"])] * 29_999
    text = "\n".join([delimiter.join(["n", "v", "id"]), *rows[:place], row, *rows[place:], ""])
    (path := tmp_path / "long [1].csv").write_text(text, "utf-8")
    if isinstance(expected, str):
        with pytest.raises(ulam.InputError, match=expected.format(place + 2)):
            ulam.read_table(path)
    else:
        usual = [(7, 2.5, "q")]
        assert ulam.read_table(path).rows() == usual * place + [expected] * bool(expected) + usual * (len(rows) - place)


CELLS = {
    "whole": st.integers(-(10**6), 10**6),
    "real": st.floats(-1e30, 1e30).map(lambda number: number + 0.0625),
    "word": st.sampled_from(["control", "site B", "p,q", "é;"]),
}


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.data())
def test_any_way_of_saving_gives_the_same_table(data):
    pick = lambda *choices: data.draw(st.sampled_from(choices))  # noqa: E731
    kinds = ["real", *data.draw(st.lists(st.sampled_from(list(CELLS)), min_size=1, max_size=4))]
    names = data.draw(st.permutations(["t", "mass, g", "size µm", "T (°C)", "n_obs"]))[: len(kinds)]
    rows = [[0.0625, *(data.draw(CELLS[kind]) for kind in kinds[1:])]]
    rows += data.draw(st.lists(st.tuples(*(CELLS[kind] for kind in kinds)).map(list), min_size=1, max_size=6))
    rows *= pick(1, 1, 120)
    delimiter, decimal, end = pick(",", ";", "\t", "|", " "), pick(".", ","), pick("\n", "\r\n", "\r")

    file = io.StringIO(newline="")
    file.write(pick("", f"Results of run 7{end}{end}", f"# made 2020, by machine{end}"))
    writer = csv.writer(file, delimiter=delimiter, lineterminator=end, quoting=pick(csv.QUOTE_MINIMAL, csv.QUOTE_ALL))
    writer.writerows([names, *([str(cell).replace(".", decimal) for cell in row] for row in rows)])
    table = read(file.getvalue().encode(pick("utf-8", "utf-8-sig", "cp1252", "utf-16")))
    assert table.columns == names
    assert table.rows() == list(map(tuple, rows))


@settings(max_examples=250, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from([*',;\t \n\n\r"#%-.|', "1", "2,5", "1.234", "a", "NA", "−", "sep=", "Total"])).map("".join)
)
def test_any_text_gives_a_table_or_a_message(text):
    try:
        assert ulam.inspect_table(text.encode()).table.height > 0
    except ulam.InputError as error:
        assert str(error).startswith("The table cannot be read. ")

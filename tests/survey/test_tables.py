import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wayside.core import tables
from wayside.core.errors import WaysideError
from wayside.core.tables import numbers, read_table, spelled_plainly


def read(folder, text, required=("name", "x")):
    path = folder / "table.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    table = read_table(path, required)
    return table["name"].tolist(), numbers(table, ["x"], path)[:, 0].tolist(), table.index.tolist()


@pytest.mark.parametrize("required", [("name", "x"), ()])
@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("name,x\na,1.5\nb,-2\n", [2, 3]),
        ("\ufeffName ; X\r\na ; 1,5\r\nb;-2", [2, 3]),
        ("NAME\tx\ra\t1,5\rb\t\u22122\r", [2, 3]),
        ('name,x\n"a","1,5"\nb,-2,\n', [2, 3]),
        ("Survey of May,\n\nname,x\n,\na,1.5\n\nb,-2\n,\n", [5, 7]),
        ("sep=;\nname;x\na;1.5\nname;x\nb;-2\n", [3, 5]),
        ("# name   x\n a  1.5\n b  -2\n", [2, 3]),
        ("name,x\na,1.5\nb,-2\nTotal,-0.5\n", [2, 3]),
        (",name,x\n0,a,1.5\n1,b,-2\n", [2, 3]),
    ],
)
def test_a_table_reads_the_same_however_it_is_saved(tmp_path, text, lines, required):
    assert read(tmp_path, text, required) == (["a", "b"], [1.5, -2], lines)


@given(
    values=st.lists(st.floats(-1e7, 1e7).map(lambda value: round(value, 2)), min_size=1, max_size=8),
    style=st.sampled_from([(",", "", "."), (";", "", ","), (";", ".", ","), ("\t", ",", "."), (";", "\u00a0", ",")]),
)
def test_numbers_survive_any_locale(tmp_path_factory, values, style):
    separator, grouping, decimal = style
    cells = [f"{value:,.2f}".translate({ord(","): grouping, ord("."): decimal}) for value in values]
    text = "\n".join([f"name{separator}x", *(f"a{separator}{cell}" for cell in cells)])
    assert read(tmp_path_factory.mktemp("table"), text)[1] == values


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name;x\na;1,234\n", "line 2 has 1,234 under x, where the comma may mark decimals or thousands"),
        ("name;x;y\na;1.234;0,5\n", "line 2 has 1.234 under x, where the point may mark decimals or thousands"),
        ("name;x\na;1,5\nb;2.5\n", "line 3 has '2.5'"),
        ("name,x\na,1,5\n", "line 2 has more than 2 cells"),
        ("name,x\n" + "a,1\n" * 50 + "a,1,2,3,4\n", "line 52"),
        ("name,x\na,inf\n", "line 2 has 'inf' under x"),
        ("name,x\n\na\n", "line 3 has nothing under x"),
        ("name,x,X\na,1,2\n", "two columns are named x"),
        ("name,y\na,1\n", "no column named x"),
        ("\n\n", "is empty"),
        ("name,x\né,1\n".encode("latin-1"), "not UTF-8"),
    ],
)
def test_a_fault_is_named_with_its_line(tmp_path, text, message):
    with pytest.raises(WaysideError, match=message):
        read(tmp_path, text)


def test_another_column_settles_what_a_comma_means(tmp_path):
    assert read(tmp_path, "name;x;y\na;1,234;0,5\n")[1] == [1.234]
    assert read(tmp_path, "name;x;y\na;1,234;0.5\n")[1] == [1234]


def test_text_stays_text_and_blanks_may_be_allowed(tmp_path):
    (path := tmp_path / "table.csv").write_text("id,x\n007,\nNA,2\n")
    table = read_table(path)
    assert table["id"].tolist() == ["007", "NA"]
    np.testing.assert_equal(numbers(table, ["x"], path, blank_is_nan=True), [[np.nan], [2]])


def test_a_header_alone_is_an_empty_table(tmp_path):
    assert read(tmp_path, "name,x") == ([], [], [])


@pytest.mark.parametrize("limit", ["MAX_TABLE_BYTES", "MAX_TABLE_ROWS", "MAX_TABLE_COLUMNS"])
def test_a_table_past_a_limit_is_refused(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(tables, limit, 1)
    with pytest.raises(WaysideError, match="over the limit of 1 "):
        read(tmp_path, "name,x\na,1\nb,2\n")


@pytest.mark.parametrize("written", ["Traffic Sign", " TRAFFIC-SIGN ", "TrafficSign", "traffic_sign"])
def test_names_are_spelled_plainly(written):
    assert spelled_plainly(written) == "traffic_sign"

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from voxelsight.core import tables
from voxelsight.core.errors import InputError
from voxelsight.core.tables import parse_table, read_matrix, read_table, to_csv

CLEAN = "stimulus,category\ncafé,dog\nb 2,cat\n"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", ";").encode(),
        CLEAN.replace(",", "\t").replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace(",", " , ").encode(),
        f"My stimulus list, May\n\n{CLEAN},\n\n".encode(),
        'Category,notes, STIMULUS \ndog,"a, b",café\n,,\ncat,,b 2'.encode(),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(content):
    table = parse_table(content, "t.csv", ["stimulus", "category"])
    assert table.columns == {"stimulus": ["café", "b 2"], "category": ["dog", "cat"]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no column stimulus"),
        (b"stimulus,kind\na,b", "no column category"),
        (b"stimulus,category\n", "no rows"),
        (b"stimulus,category,Category\na,b,c", "twice"),
        (b"stimulus,category\n\na,b,c", "line 3: 3 cells"),
        (b"PK\x03\x04\0\0\0\x08\0\0\0\x01", "not a text table"),
    ],
)
def test_a_bad_table_names_the_cause(content, message):
    with pytest.raises(InputError, match=message):
        parse_table(content, "t.csv", ["stimulus", "category"])


@pytest.mark.parametrize("name", ["#1", "Вово Зинани", "猫", "\N{MINUS SIGN}2"])
def test_unusual_names_stay_as_they_are(name):
    table = parse_table(f"stimulus,x\n{name},1".encode(), "t", ["stimulus"])
    assert table.columns["stimulus"] == [name]


def test_an_oversized_table_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MAX_TABLE_BYTES", 10)
    (tmp_path / "t.csv").write_text(CLEAN, "utf-8")
    with pytest.raises(InputError, match="the limit"):
        read_table(tmp_path / "t.csv", ["stimulus"])


@pytest.mark.parametrize(
    "options",
    [
        {"header": False, "index": False},
        {"index": False},
        {},
        {"sep": ";", "decimal": ","},
        {"sep": "\t", "header": ["a", "b", "c"], "index": False},
        {"sep": " ", "header": False, "index": False},
    ],
)
def test_a_matrix_loses_only_its_header_and_row_numbers(tmp_path, rng, options):
    values = rng.standard_normal((5, 3))
    pd.DataFrame(values).to_csv(tmp_path / "m.csv", **options)
    np.testing.assert_array_equal(read_matrix(tmp_path / "m.csv", 5), values)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2\n3,x\n", "line 2: 'x'"),
        ("1.5,2\n3\n4,5", "line 2: 1 values"),
        ("1,234.5;2\n3;4", "both"),
    ],
)
def test_a_bad_matrix_names_the_line(tmp_path, text, message):
    (tmp_path / "m.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_matrix(tmp_path / "m.csv", 2)


@given(st.binary(max_size=200) | st.text('stimulus,;"\n\r\t', max_size=60).map(str.encode))
def test_any_bytes_give_a_table_or_a_message(content):
    try:
        table = parse_table(b"stimulus\n" + content, "t.csv", ["stimulus"])
    except InputError as error:
        assert "t.csv" in str(error)
    else:
        assert len(table.columns["stimulus"]) == len(table.lines)


def test_exported_text_cannot_run_as_a_formula_and_numbers_stay_numbers():
    written = to_csv(pd.DataFrame({"name": ["=1+1", "@x", "a;=b"], "value": [-1.5, 2, 3]}))
    assert pd.read_csv(io.BytesIO(written)).to_dict("list") == {
        "name": ["'=1+1", "'@x", "a;'=b"],
        "value": [-1.5, 2, 3],
    }

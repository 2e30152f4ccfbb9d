import csv
import gzip

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arcuate import InputError
from arcuate.data import limits
from arcuate.data.formats.tables import read_table
from arcuate.data.stimuli import with_type

CLEAN = {"id": ["a", "b", "c"], "text": ["Well, yes.", "NA", "It's café"]}
ROWS = 'a,"Well, yes."\nb,NA\nc,It\'s café\n'


@pytest.mark.parametrize(
    "content",
    [
        "id,text\n" + ROWS,
        "\ufeffid,text\r\n" + ROWS.replace("\n", "\r\n"),
        "id,text\r" + ROWS.replace("\n", "\r"),
        "id;text\na;Well, yes.\nb;NA\nc;It's café",
        "sep=;\nid;text\na;Well, yes.\nb;NA\nc;It's café",
        "id\ttext\na\tWell, yes.\nb\tNA\nc\tIt's café\n",
        "id|text\na|Well, yes.\nb|NA\nc|It's café\n",
        ' id , text \na, "Well, yes."\n b ,NA\nc,It\'s café \n',
        "\nid,text\n,\n" + ROWS + ",\n\n",
        "Stimuli\n\nid,text\n" + ROWS,
        "Stimuli,\nExported in May,\nid,text\n" + ROWS,
        "Details,Values\nid,text\n" + ROWS,
        "# a comment\nid,text\n" + ROWS,
        'id,text,,\na,"Well, yes.",,\nb,NA,,\nc,It\'s café,,\n',
        ',id,text\n0,a,"Well, yes."\n1,b,NA\n2,c,It\'s café\n',
        'Unnamed: 0,id,text\n0,a,"Well, yes."\n1,b,NA\n2,c,It\'s café\n',
        '"","id","text"\n"1","a","Well, yes."\n"2","b","NA"\n"3","c","It\'s café"\n',
        '"id"\t"text"\n"1"\t"a"\t"Well, yes."\n"2"\t"b"\t"NA"\n"3"\t"c"\t"It\'s café"\n',
        '"id" "text"\n"1" "a" "Well, yes."\n"2" "b" "NA"\n"3" "c" "It\'s café"\n',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(write, content):
    assert read_table(write("table.csv", content)).to_dict("list") == CLEAN


def test_workbooks_parquet_and_gzip_read_as_the_text_does(tmp_path, write):
    pd.DataFrame(CLEAN).to_excel(tmp_path / "t.xlsx", index=False, startrow=2, startcol=1)
    pd.DataFrame(CLEAN).to_parquet(tmp_path / "t.parquet")
    write("t.csv.gz", gzip.compress(("id,text\n" + ROWS).encode()))

    for name in ("t.xlsx", "t.parquet", "t.csv.gz"):
        assert read_table(tmp_path / name).to_dict("list") == CLEAN


@pytest.mark.parametrize(
    "texts",
    [
        ['"Stop, he said.', "Then nothing.", '"Go on.'],
        ['"It opens here', 'and closes here"', "Plain."],
        ['"Whole."', 'He said "no".', "Plain."],
    ],
)
def test_quotes_in_a_tsv_are_part_of_the_text(write, texts):
    path = write("t.tsv", "text\tlabel\n" + "".join(f"{text}\t1\n" for text in texts))

    assert list(read_table(path).text) == texts


def test_a_single_column_keeps_its_commas(write):
    path = write("t.csv", "sentence\nWell, yes.\nNo, never.\nSo, then.\n")

    assert list(read_table(path).sentence) == ["Well, yes.", "No, never.", "So, then."]


@given(
    st.lists(st.text("ab ,;|\"'é", min_size=1).map(str.strip).filter(bool), min_size=1, max_size=8),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_whatever_pandas_writes_comes_back(tmp_path_factory, texts, separator, quoting):
    path = tmp_path_factory.mktemp("table") / "t.csv"
    table = pd.DataFrame({"id": [f"s{n}" for n in range(len(texts))], "text": texts})
    table.to_csv(path, sep=separator, quoting=quoting, index=False)

    assert read_table(path).to_dict("list") == table.to_dict("list")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,text\na,café\n".encode("cp1252"), "Save it again as UTF-8"),
        ("id,text\na,b\n".encode("utf-16"), "Save it again as UTF-8"),
        ("id,text\na,b\n".encode("utf-16-le"), "Save it again as UTF-8"),
        ("id,text\na,One.\nb,Well, yes.\nc,Two.\n", "line 3: 3 cells, but the header has 2"),
        ("id,text\na,Well, no.\nb,Well, yes.\n", "line 2: 3 cells, but the header has 2"),
        ('id,text\na,"Stop\nb,Go\n', "line 2: a quotation mark"),
        ("text,text\na,b\n", 'more than one column named "text"'),
        ("", "is empty"),
        ("<!DOCTYPE html><html>", "web page"),
    ],
)
def test_a_table_that_cannot_be_trusted_is_refused_with_the_cause(write, content, message):
    with pytest.raises(InputError, match=message):
        read_table(write("t.csv", content))


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.csv.gz"])
def test_a_damaged_file_is_named(write, name):
    with pytest.raises(InputError, match="cut off"):
        read_table(write(name, b"PK\x03\x04 and no more"))


def test_limits_are_checked_before_the_table_is_held(write, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TABLE_BYTES", 200)
    with pytest.raises(InputError, match="beyond the limit"):
        read_table(write("t.csv", "text\n" + "word\n" * 100))
    with pytest.raises(InputError, match="beyond the limit"):
        read_table(write("t.csv.gz", gzip.compress(b"text\n" + b"word\n" * 100)))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "-2"], [1, -2]),
        (["TRUE", "false"], [True, False]),
        (["1.5", "2"], [1.5, 2.0]),
        (["1,5", "2,25"], [1.5, 2.25]),
        (["007", "7"], ["007", "7"]),
        (["1.1", "1.10"], ["1.1", "1.10"]),
        (["1,234", "2"], ["1,234", "2"]),
        (["12345678901234567890", "1"], ["12345678901234567890", "1"]),
    ],
)
def test_columns_get_a_type_only_where_nothing_is_lost(cells, expected):
    typed = with_type(pd.Series(cells)).tolist()

    assert [(value, type(value)) for value in typed] == [(value, type(value)) for value in expected]


def test_a_cell_merged_downwards_holds_for_each_row(tmp_path):
    table = pd.DataFrame({"passage": list("aabb"), "id": list("wxyz"), "text": list("WXYZ")})
    table.set_index(["passage", "id"]).to_excel(tmp_path / "t.xlsx", merge_cells=True)

    assert read_table(tmp_path / "t.xlsx").to_dict("list") == table.to_dict("list")


def test_a_stray_cell_far_away_is_refused_before_the_sheet_is_held(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "text", "x"
    book.save(tmp_path / "t.xlsx")

    with pytest.raises(InputError, match="reaches cell XFD1048576"):
        read_table(tmp_path / "t.xlsx")

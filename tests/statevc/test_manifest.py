import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from statevc.io.errors import UserError
from statevc.io.manifest import read_manifest

COLUMNS = ("source", "reference")
cells = (
    st.text(st.sampled_from("ab é,;\"'=0\t/\\"), min_size=1, max_size=12)
    .map(str.strip)
    .filter(bool)
)


@given(
    st.lists(st.tuples(cells, cells, cells), min_size=1, max_size=4),
    st.sampled_from("\t,;"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from([[], [["Pairs, final; v2"], []], [["sep=;"]]]),
    st.sampled_from([("text", "reference", "source"), (" Text", "REFERENCE ", "Source")]),
)
def test_reads_the_same_however_it_was_saved(
    tmp_path_factory, rows, separator, newline, encoding, title, header
):
    path = tmp_path_factory.getbasetemp() / "manifest.txt"
    with path.open("w", encoding=encoding, newline="") as stream:
        writer = csv.writer(stream, delimiter=separator, lineterminator=newline)
        writer.writerows([*title, header, [], *rows, ["", "", ""]])
    read = read_manifest(path, COLUMNS, ["text", "absent"])
    assert [row.cells for row in read] == [
        {"source": s, "reference": r, "text": t} for t, r, s in rows
    ]
    assert read[0].line == len(title) + 3


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"source\ttarget\na\tb\n", "missing reference"),
        (b"source,reference\n", "no rows"),
        (b"source,reference\na,b\nc,\n", "line 3: the reference cell is empty"),
        (b"source,reference\na,b,c\n", "line 2: more cells"),
        (b"source,reference,source\na,b,c\n", "source twice"),
        (b'source,reference,text\na,b,"Hello\nc,d,there\n', "line 2: a quote is left open"),
        ("source,reference\né,b\n".encode("cp1252"), "not UTF-8"),
    ],
)
def test_names_the_file_and_the_cause(tmp_path, content, cause):
    (tmp_path / "m.csv").write_bytes(content)
    with pytest.raises(UserError, match=f"m.csv.*{cause}"):
        read_manifest(tmp_path / "m.csv", COLUMNS)

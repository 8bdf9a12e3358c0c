import csv
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpus_assets import DataError, RecipeError
from corpus_assets_tests.sources.reading import (
    build_source,
    delimited,
    read_bytes,
    reasons,
    texts_of,
)

CELLS = st.text(' ab,;|\t"\\\né\x00\u2028', max_size=8)


@given(
    st.lists(st.fixed_dictionaries({"id": CELLS, "text": CELLS.map("x{}".format)}), min_size=1),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["\n", "\r\n"]),
    st.integers(1, 200),
)
def test_what_python_writes_is_read_back(rows, delimiter, quoting, ending, size):
    content = delimited(rows, delimiter=delimiter, quoting=quoting, lineterminator=ending)
    try:
        found = read_bytes(content, "a.csv", ("text", "id"), size)
    except DataError as error:
        assert "lines that look like rows" in str(error)
        found = read_bytes(content, "a.csv", ("text", "id"), size, escape='"')
    assert [values for _, values in found] == [(row["text"], row["id"] or None) for row in rows]


@pytest.mark.parametrize(
    "content",
    [
        'id;text\n1;a, b\n2;"c\nd"\n',
        'sep=;\r\nid;text\r\n1;a, b\r\n2;"c\r\nd"',
        'Text\n\nid,text\n1,"a, b"\n2,"c\nd"\n',
        'Survey, 2024\nExported today,,\n,,\nid,text,n\n1,"a, b",\n2,"c\nd",\n',
        ',text\n0,"a, b"\n1,"c\nd"\n',
        'id,text,\n1,"a, b",\n2,"c\nd",\n',
        'id, text\n1, "a, b"\n2, "c\nd"\n',
        'id,text\r1,"a, b"\r2,"c\nd"\r',
        'text\n"a, b"\n\n"c\nd"\n',
    ],
)
def test_files_as_people_save_them(content):
    assert [values for _, values in read_bytes(content.encode(), "a.csv")] == [("a, b",), ("c\nd",)]


def test_a_long_cell():
    text = "word,\n" * 400_000
    assert read_bytes(delimited([{"text": text}]), "a.csv") == [(2, (text,))]


@pytest.mark.parametrize("size", [5, 1000])
def test_a_malformed_row_is_named_by_its_line_and_spoils_no_other(size):
    content = b'id,text\n1,"a\nb"\n2,"open\n3,c,extra\n4\n5,a 5" nail\n6,\xff\n7,"d"\n8,"cut'
    assert read_bytes(content, "a.csv", size=size) == [
        (2, ("a\nb",)),
        *((line, "bad_row.csv") for line in (4, 5, 6)),
        (7, ('a 5" nail',)),
        (8, "bad_row.encoding"),
        (9, ("d",)),
        (10, "bad_row.csv"),
    ]


def test_tab_separated_files_need_no_quoting_and_no_header():
    content = b'"Go," he said.\t"Geh!", sagte er.\nYes\tJa\n'
    assert read_bytes(content, "a.tsv", ("1", "2")) == [
        (1, ('"Go," he said.', '"Geh!", sagte er.')),
        (2, ("Yes", "Ja")),
    ]


@pytest.mark.parametrize("size", [5, 1000])
def test_in_a_file_written_without_quoting_a_quote_joins_no_lines(size):
    texts = ['"I will go.', "It is late.", 'Good night."', '"Yes."', 'A "true" story']
    content = "id\ttext\n" + "".join(f"{n}\t{text}\n" for n, text in enumerate(texts))
    assert read_bytes(content.encode(), "a.tsv", size=size) == [
        (line, (text,)) for line, text in enumerate(texts, 2)
    ]


def test_a_space_after_each_delimiter_is_no_part_of_a_cell():
    padded = b'id, lang, text\n1, en, " a"\n2, de, b\n'
    assert read_bytes(padded, "a.csv", ("text", "lang")) == [(2, (" a", "en")), (3, ("b", "de"))]
    assert read_bytes(b"id,text\n1, b\n", "a.csv") == [(2, (" b",))]


def stray_quotes(delimiter, names, count):
    """The cell on line 12 opens a quote, and the last of `count` rows closes it."""
    texts = [f"text {number}" for number in range(count + 400)]
    texts[10], texts[9 + count] = '"opens', 'closes"'
    rows = [[text if name == "text" else "7" for name in names] for text in texts]
    return "".join(delimiter.join(row) + "\n" for row in [names, *rows])


@pytest.mark.parametrize(
    ("delimiter", "names", "count"),
    [
        ("\t", ["id", "text"], 5000),
        ("\t", ["id", "text"], 2),
        (",", ["id", "text"], 2),
        (";", ["id", "text", "score"], 2),
        (",", ["id", "text", "score"], 5000),
        (";", ["text", "score"], 3),
        (", ", ["id", "text"], 50),
        (",", ["text"], 200),
    ],
)
def test_rows_that_stray_quotes_would_make_one_cell_of_are_refused(shop, delimiter, names, count):
    content = stray_quotes(delimiter, names, count)
    # A cell of two lines shows that a tab-separated file has quoting at all.
    shop.write("a.csv", content.replace("text 0", '"a\nb"'))
    with pytest.raises(DataError, match=f"Line 13 of a.csv opens a quote that line {12 + count:,}"):
        build_source(shop, "a.csv")
    assert len(texts_of(shop, {"files": "a.csv", "escape": '"'})) == 401


@pytest.mark.parametrize("names", [("id", "text"), ("text", "id")])
@pytest.mark.parametrize(
    "text",
    ["Fair.\nI paid $1,200", "We sold\n1,200 units", "We sold 1,200\nunits", "f\nsum([a,b])"],
)
def test_a_comma_in_a_cell_of_two_lines_makes_no_rows(names, text):
    texts = ["plain"] * 4 + [text]
    rows = [{"id": number, "text": each} for number, each in enumerate(texts)]
    content = delimited([{name: row[name] for name in names} for row in rows])
    assert [each for _, (each,) in read_bytes(content, "a.csv")] == texts


def test_two_numbered_rows_between_stray_quotes_are_refused():
    with pytest.raises(DataError, match="2 lines that look like rows"):
        read_bytes(b'id,text\n1,"He began\n2,it is 5"\n', "a.csv")


def test_among_cells_of_many_lines_code_is_read_and_swallowed_rows_are_not():
    texts = ["a\nb"] * 10 + ["f(1,2)\nf(2,3)\nf(3,4)"]
    content = delimited([{"id": n, "text": text} for n, text in enumerate(texts)])
    assert [text for _, (text,) in read_bytes(content, "a.csv")] == texts
    with pytest.raises(DataError, match="3 lines that look like rows"):
        read_bytes(content + b'11,"opens\n12,a row, too\n13,closes"\n', "a.csv")


def test_rows_between_faulty_quotes_do_not_count_as_one_bad_row():
    content = 'id,text\n1,"opens\n' + '2,"a, b, c, d"\n' * 9 + '3,closes"\n'
    with pytest.raises(DataError, match=r"Line 2 of a\.csv opens a quote that line 12 closes"):
        read_bytes(content.encode(), "a.csv")


@pytest.mark.parametrize("names", [("id", "text"), ("text", "id")])
@pytest.mark.parametrize("size", [50, 10_000])
def test_backslashes_beside_doubled_quotes_are_read_as_written(names, size):
    rng = random.Random(0)
    texts = ["".join(rng.choices(['"', "\\", ", ", "a", "\n"], k=5)) + "\\" for _ in range(3000)]
    content = delimited([dict(zip(names, [t, t], strict=True)) for t in texts], lineterminator="\n")
    assert [row for _, row in read_bytes(content, "a.csv", size=size)] == [(t,) for t in texts]


def as_spark_writes(texts, delimiter):
    def cell(text):
        escaped = text.replace("\\", "\\\\").replace('"', '\\"')
        return f'"{escaped}"' if {'"', "\n", delimiter} & set(text) else text

    rows = [("id", "text"), *((str(n), cell(text)) for n, text in enumerate(texts))]
    return "".join(delimiter.join(row) + "\n" for row in rows).encode()


@pytest.mark.parametrize("escape", ["", "\\\\", ",", "a"])
def test_escape_is_one_sign(shop, escape):
    with pytest.raises(RecipeError, match="For a backslash"):
        build_source(shop, {"files": "a.csv", "escape": escape})


@given(st.lists(CELLS.map("x{}y".format), min_size=1), st.sampled_from(",\t"), st.integers(1, 200))
def test_escape_reads_what_spark_writes(texts, delimiter, size):
    found = read_bytes(as_spark_writes(texts, delimiter), "a.csv", size=size, escape="\\")
    assert [text for _, (text,) in found] == texts


@pytest.mark.parametrize("size", [5, 1000])
@pytest.mark.parametrize(
    "cell",
    [
        'It said \\"closed\\" all day.\nWe waited, and went home.\nNobody came.',
        'It said "closed" all day.\nWe waited, and went home.\nNobody said "why".',
        'The mast is 12\\"\nlong, and\nof oak',
        'A \\"sign\\", then\nrain, and wind',
    ],
)
def test_a_cell_with_faulty_quotes_gives_no_fragment(cell, size):
    content = f'id,text\n1,"a"\n2,"{cell}"\n3,"C:\\"\n4,"b\nc"\n'.encode()
    found = [row for _, row in read_bytes(content, "a.csv", size=size)]
    assert found == [("a",), "bad_row.csv", ("C:\\",), ("b\nc",)]


@pytest.mark.parametrize("delimiter", ",;\t")
def test_cells_of_many_lines_of_prose_are_read(shop, delimiter):
    poems = ["The rain, it fell\nOn roof and well,\n" * 30, "One; two\n" * 9, "a\n\nb\nc"]
    shop.write("a.csv", delimited([{"id": 1, "text": t} for t in poems], delimiter=delimiter))
    assert texts_of(shop, "a.csv") == poems


@pytest.mark.parametrize("piece_bytes", [None, 8])
@pytest.mark.parametrize("again", ["id,text\n", '\ufeff"id","text"\r\n', "ID,Text,\n"])
def test_the_headers_of_joined_files_go_in_the_ledger(shop, again, piece_bytes):
    shop.write("a.csv", f"id,text\n1,text\n{again}2,id\n{again}")
    shop.recipe({"s": "a.csv"})
    shop.build(piece_bytes)
    assert shop.pack().ledger["s"] == {"read": 4, "kept": 2, "dropped": {"header": 2}}
    assert sorted(shop.pack().texts()) == ["id", "text"]
    assert reasons(shop.stored("source/s", "dropped.parquet")) == [(3, "header"), (5, "header")]


def test_joined_files_whose_columns_are_in_another_order_are_refused():
    with pytest.raises(DataError, match=r"Line 3 of a.csv is a second header"):
        read_bytes(b"id,text\n1,a\ntext,id\nb,2\n", "a.csv")

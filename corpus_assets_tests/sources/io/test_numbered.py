"""Columns that are named by number, in every format of table that has no schema."""

import csv
import io
import random
from xml.sax.saxutils import escape

import pytest

from corpus_assets.sources import sandbox
from corpus_assets_tests.sources.io.test_containers import zipped
from corpus_assets_tests.sources.reading import read_bytes

SHEETS = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
LINKS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def workbook(rows):
    def row(cells):
        return "".join(f'<c t="inlineStr"><is><t>{escape(cell)}</t></is></c>' for cell in cells)

    def links(kind, target):
        link = f'<Relationship Id="r" Type="{LINKS}/{kind}" Target="{target}"/>'
        return f"<Relationships>{link}</Relationships>"

    data = "<sheetData>" + "".join(f"<row>{row(cells)}</row>" for cells in rows) + "</sheetData>"
    sheets = '<sheets><sheet name="s" sheetId="1" r:id="r"/></sheets>'
    members = {
        "[Content_Types].xml": "<Types/>",
        "_rels/.rels": links("officeDocument", "xl/workbook.xml"),
        "xl/workbook.xml": f'<workbook xmlns="{SHEETS}" xmlns:r="{LINKS}">{sheets}</workbook>',
        "xl/_rels/workbook.xml.rels": links("worksheet", "worksheets/s.xml"),
        "xl/worksheets/s.xml": f'<worksheet xmlns="{SHEETS}">{data}</worksheet>',
    }
    return zipped((name, text.encode()) for name, text in members.items())


@pytest.fixture(params=["csv", "tsv", "xlsx"])
def read(request):
    def read(rows, *columns):
        out = io.StringIO(newline="")
        csv.writer(out, delimiter="\t" if request.param == "tsv" else ",").writerows(rows)
        content = workbook(rows) if request.param == "xlsx" else out.getvalue().encode()
        return [found for _, found in read_bytes(content, f"a.{request.param}", columns)]

    yield read
    sandbox.release()


def test_a_label_that_equals_the_number_makes_no_header(read):
    rng = random.Random(0)
    for _ in range(60):
        width = rng.randint(2, 4)
        at = rng.randrange(width)
        labels = [*"012345", "NA", "3,4"]
        rows = [rng.choices(labels, k=width) for _ in range(rng.randint(0, 5))]
        rows.insert(0, rng.choice([rng.choices("123", k=width), list("1223"[:width])]))
        for row in rows:
            row[at] = rng.choice(["Rain", "Snow, then rain.", "Fog at sea"])
        assert read(rows, str(at + 1)) == [(row[at],) for row in rows], rows


@pytest.mark.parametrize(
    "rows",
    [
        [["nr", "said"], ["1", "Rain."], ["2", "Snow."]],
        [["label", "text"], ["wet", "Rain."], ["cold", "Snow."]],
        [["v1", "v2", ""], ["wet", "Rain.", ""], ["cold", "Snow.", ""]],
        [["Rating (1-5)", "What was said"], ["1", "Rain."], ["NA", "Snow."]],
        [["0", "1"], ["wet", "Rain."], ["cold", "Snow."]],
        [["", "review_text"], ["0", "Rain."], ["1", "Snow."]],
    ],
)
def test_a_header_is_no_document(read, rows):
    assert read(rows, "2") == ["header", ("Rain.",), ("Snow.",)]


@pytest.mark.parametrize(
    ("mark", "lines"),
    [
        (";", ["1;Gut, oder", "2;Nein, so"]),
        (";", ["ja;Gut, oder", "nein;Nein, so"]),
        (";", ["0,5;Gut", "1,25;Nein"]),
        ("\t", ["a\tGut,oder", "b\tNein,so"]),
        (",", ["1,f(); g", "2,x;"]),
    ],
)
def test_a_sign_in_every_text_is_not_the_delimiter(mark, lines):
    found = read_bytes("\n".join(lines).encode(), "a.csv", ["2"])
    assert [text for _, (text,) in found] == [line.partition(mark)[2] for line in lines]


def test_a_header_is_no_document_where_files_were_joined():
    found = read_bytes(b"id,text\n1,Rain.\nid,text\n1,2\n", "a.csv", ["2"])
    assert found == [(1, "header"), (2, ("Rain.",)), (3, "header"), (4, ("2",))]


@pytest.mark.parametrize("first", [["ham", "Ok"], ["comment", "Nice work"], ["NA", "Good film"]])
def test_a_first_row_of_words_is_a_row(read, first):
    rows = [first, ["4" if "NA" in first else "spam", "Win now!"], ["5", "Later."]]
    assert read(rows, "2") == [(row[1],) for row in rows]


@pytest.mark.parametrize(
    ("names", "wanted"),
    [
        (["0", "1", "2"], "1"),
        (["", "0", "1"], "0"),
        (["id", "1", "2"], "1"),
        (["a", "9", "b"], "9"),
    ],
)
def test_a_header_may_have_numbers_for_names(read, names, wanted):
    assert read([names, ["7", "Rain.", "x"], ["8", "Snow.", "y"]], wanted) == [
        ("Rain.",),
        ("Snow.",),
    ]

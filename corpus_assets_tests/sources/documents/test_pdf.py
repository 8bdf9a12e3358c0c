"""The text of a PDF, held against the text from which it was set."""

import random
import re
import textwrap

import pytest

from corpus_assets_tests.sources.documents.typesetting import FILES, pdf
from corpus_assets_tests.sources.reading import read_bytes

ESSAY = (FILES.parent / "originals/essay.txt").read_text().strip()
PARAGRAPHS = [each for each in ESSAY.split("\n\n") if each[0] != "#"]


def text_of(content):
    ((_, found),) = read_bytes(content, "a.pdf")
    return found if isinstance(found, str) else found[0]


@pytest.mark.parametrize("name", ["essay", "right-to-left"])
def test_what_libreoffice_set_reads_as_it_was_typed(name):
    """The essay has two columns, hyphens, ligatures, a running head and page numbers."""
    typed = (FILES.parent / f"originals/{name}.txt").read_text().strip()
    assert text_of((FILES / f"{name}.pdf").read_bytes()) == typed


@pytest.mark.parametrize("seed", range(12))
def test_any_order_of_drawing_gives_the_order_of_reading(seed):
    chance = random.Random(seed)
    paragraphs, depth = chance.sample(PARAGRAPHS, 5), chance.randint(8, 12)
    wrapped = (textwrap.wrap(p, chance.randint(46, 48), break_on_hyphens=False) for p in paragraphs)
    lines = [(15 * (not at), line) for each in wrapped for at, line in enumerate(each)]
    pages = []
    for start in range(0, len(lines), 2 * depth):
        placed = [
            (50 + 280 * (at // depth) + indent, 100 + 12 * (at % depth), line)
            for at, (indent, line) in enumerate(lines[start : start + 2 * depth])
        ]
        if seed % 3 == 1 and len(placed) == 2 * depth:
            placed.sort(key=lambda line: line[1])  # across both columns
        elif seed % 3 == 2:
            placed = placed[depth:] + placed[:depth]
        pages.append([*placed, (50, 60, f"Keepers of the North, {len(pages) + 7}")])
    found = text_of(pdf(*pages, turned=seed % 2))
    assert found.split() == " ".join(paragraphs).split()
    assert all(each.endswith(".") for each in found.split("\n\n"))  # no sentence is broken


def test_a_hyphen_stays_where_the_document_spells_it_so():
    lines = [
        "The keepers had a well-known way of doing their main-",
        "tenance, and this way of theirs was really quite well-",
        "known to all the sailors who had ever been in the Anglo-",
        "Saxon ports, and who understood maintenance.",
    ]
    found = text_of(pdf([(50, 100 + 12 * at, line) for at, line in enumerate(lines)]))
    assert re.findall(r"\w+-\s*\w+|maintenance", found) == [
        *("well-known", "maintenance", "well-known", "Anglo-Saxon", "maintenance")
    ]


def test_a_table_keeps_its_wrapped_and_empty_cells_and_its_rows_of_numbers():
    def page(n):
        cells = [(50, 100, f"Berth {n}"), (150, 100, "For the"), (150, 112, "ferry")]
        return [*cells, (250, 100, f"{n * n}0"), (50, 130, f"Quay {n * 3}"), (250, 130, f"{n}7")]

    rows = [f"Berth {n} | For the ferry | {n * n}0\nQuay {n * 3} |  | {n}7" for n in (1, 2, 5, 9)]
    assert text_of(pdf(*map(page, (1, 2, 5, 9)))) == "\n".join(rows)


def test_what_cannot_be_trusted_is_no_document():
    shifted = "".join(chr(ord(c) - 29) if c.islower() else " " for c in PARAGRAPHS[0])
    lines = textwrap.wrap(shifted.replace("\\", "Z"), 60)
    assert text_of(pdf([(50, 100 + 12 * n, s) for n, s in enumerate(lines)])) == "document.damaged"
    assert text_of((FILES / "essay.pdf").read_bytes()[:-2000]) == "document.damaged"
    assert text_of(pdf([])) == "document.no_text"
    assert text_of(pdf(*[[]] * 5001)) == "document.too_large"


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("multicolumn", "Mauris ut leo. Cras viverra metus rhoncus sem. Nulla"),
        ("multicolumn", "Area (km^2) | Capital | Official Language\nAustria | 8.9 | 83,879 |"),
        ("habibi", "حَبيبي habibi"),
        ("google-doc-document", "ugly.\nExplicit is better than implicit.\nSimple"),
        ("crazyones-pdfa", "The misfits."),
        ("grayscale-image", "document.no_text"),
    ],
)
def test_the_pdfs_of_other_writers(samples, name, said):
    assert said in text_of((samples / f"documents/{name}.pdf").read_bytes())

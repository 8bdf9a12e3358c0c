import gzip

import pytest

from corpus_assets import DataError
from corpus_assets_tests.sources.reading import WRITERS, build_source, reasons

FILES = {"parallel": {"source": "a [1].en", "target": "a.de"}}
PAIRS = [(f"one {n}\rtwo\u2028\x85\x0c", "eins " * (n % 7) + "<pad>") for n in range(40)]


def write(shop, source, target):
    shop.write("a [1].en", source)
    shop.write("a.de", target)


def pairs(documents):
    assert all([s["role"] for s in each["segments"]] == ["source", "target"] for each in documents)
    return [tuple(side["text"] for side in each["segments"]) for each in documents]


@pytest.mark.parametrize("piece_bytes", [None, 7, 100])
def test_only_a_line_feed_ends_a_line(shop, piece_bytes):
    english, german = zip(*PAIRS, strict=True)
    write(shop, "\ufeff" + "\r\n".join(english), gzip.compress("\n".join([*german, ""]).encode()))
    documents, _ = build_source(shop, FILES, piece_bytes)
    assert pairs(documents) == PAIRS
    assert [each["doc_id"] for each in documents] == [f"a [1].en:{n}" for n in range(1, 41)]
    assert documents[0]["text"] == "\n\n".join(PAIRS[0])


def test_a_blank_side_is_dropped_and_shifts_nothing(shop):
    write(shop, "a\n\nc\n \ne\n", "1\n2\n\n\n5\n".encode("utf-16"))
    documents, dropped = build_source(shop, FILES)
    assert pairs(documents) == [("a", "1"), ("e", "5")]
    assert reasons(dropped) == [(2, "empty"), (3, "empty"), (4, "empty")]
    assert (dropped[1]["text"], dropped[1]["detail"]) == ("c\n\n", "the target is blank")


@pytest.mark.parametrize("piece_bytes", [None, 3])
def test_invalid_bytes_take_their_pair_to_the_ledger(shop, piece_bytes):
    write(shop, b"a\ncaf\xe9\nc\n\xe9\ne", b"1\n2\nF\xfc\n\xfc\n5\n")
    documents, dropped = build_source(shop, FILES, piece_bytes)
    assert pairs(documents) == [("a", "1"), ("e", "5")]
    assert reasons(dropped) == [(line, "bad_row.encoding") for line in (2, 3, 4)]
    assert dropped[1]["detail"].startswith("in a.de, byte 2 is not UTF-8")
    assert pairs(build_source(shop, {**FILES, "encoding": "latin-1"})[0])[1] == ("café", "2")


@pytest.mark.parametrize("counts", [(30, 2), (2, 30), (0, 1)])
def test_files_of_unequal_length_are_refused(shop, counts):
    write(shop, *("line\n" * count for count in counts))
    with pytest.raises(DataError, match=f"en has {counts[0]} lines and a.de has {counts[1]}"):
        build_source(shop, FILES, 20)


def test_an_error_page_is_no_side(shop):
    write(shop, "a\n", "<html><body>404</body></html>\n")
    with pytest.raises(DataError, match=r"a.de is an HTML"):
        build_source(shop, FILES)


def test_where_sees_both_sides(shop):
    write(shop, "a\nb\n", "a\nc\n")
    assert pairs(build_source(shop, {**FILES, "where": "source <> target"})[0]) == [("b", "c")]


@pytest.mark.parametrize("kind", ["jsonl", "parquet"])
def test_two_columns_of_another_source(shop, kind):
    rows = [{"t": {"en": en, "de": de}} for en, de in [*PAIRS, ("alone", None)]]
    shop.write("a", WRITERS[kind](rows))
    source = {"files": "a", "parallel": {"source": "t.en", "target": "t.de"}}
    documents, dropped = build_source(shop, source)
    assert (pairs(documents), reasons(dropped)) == (PAIRS, [(41, "empty")])

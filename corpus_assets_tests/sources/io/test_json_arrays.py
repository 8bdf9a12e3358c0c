"""An array's elements are each counted, or the build stops at the one that hides others."""

import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpus_assets import DataError
from corpus_assets_tests.sources.reading import build_source, read_bytes

SHAPES = {
    "objects": lambda text: {"id": 1, "text": text},
    "nested": lambda text: {"text": text, "turns": [{"role": "a"}, {"role": "b"}]},
    "strings": lambda text: text,
    "arrays": lambda text: [{"value": text}, {"value": "b"}],
}


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("limit", [10**8, 1000])
@pytest.mark.parametrize("faults", [(200, 700), (200, 201), (200,)], ids=str)
@pytest.mark.parametrize("shape", SHAPES)
def test_an_unescaped_quote_that_hides_elements_is_named(shape, faults, limit, indent):
    texts = ["a 5@ nail" if number in faults else "plain" for number in range(1, 1001)]
    content = json.dumps(list(map(SHAPES[shape], texts)), indent=indent).replace("@", '"')
    with pytest.raises(DataError, match=r'Element 200 of a.json is not valid JSON.*a 5" nail'):
        read_bytes(content.encode(), "a.json", size=4096, limit=limit)


@pytest.mark.parametrize(
    "middle",
    ['{"text": "b"} {"text": "c"}', '{"text": "b", {"text": "c"}, {"text": "d"}}'],
    ids=["comma", "bracket"],
)
def test_a_missing_comma_or_bracket_is_named(middle):
    with pytest.raises(DataError, match=r"Element 2 of a.json .* runs on"):
        read_bytes(f'[{{"text": "a"}}, {middle}, {{"text": "e"}}]'.encode(), "a.json")


@pytest.mark.parametrize("shape", SHAPES)
def test_a_pair_of_unescaped_quotes_spoils_one_element(shape):
    elements = map(SHAPES[shape], ["a", "a @true@ story", "c"])
    found = read_bytes(json.dumps(list(elements), indent=1).replace("@", '"').encode(), "a.json")
    assert [record for record, _ in found] == [1, 2, 3]
    assert [record for record, values in found if values == "bad_row.json"] == [2]


@pytest.mark.parametrize("shape", SHAPES)
def test_no_element_vanishes_wherever_quotes_stray(shape):
    rng, counted = random.Random(0), 0
    for _ in range(300):
        words = ["a", "b,", "[1]", "{x}", "}", "]", ":"]
        texts = [" ".join(rng.choices(words, k=4)) for _ in range(8)]
        for number in rng.choices(range(8), k=rng.choice([1, 2, 2, 4])):
            at = rng.randrange(len(texts[number]) + 1)
            texts[number] = f"{texts[number][:at]}@{texts[number][at:]}"
        content = json.dumps(list(map(SHAPES[shape], texts)), indent=rng.choice([None, 2]))
        try:
            found = read_bytes(content.replace("@", '"').encode(), "a.json", size=64)
        except DataError:
            continue
        sound = [values for _, values in found if values != "bad_row.json"]
        assert len(found) >= 8
        assert len(sound) >= sum("@" not in text for text in texts)
        counted += 1
    assert counted


@pytest.mark.parametrize("indent", [None, 1])
def test_an_array_of_chats_is_read(shop, indent):
    chats = [
        [{"from": "human", "value": ask}, {"from": "gpt", "value": answer}]
        for ask, answer in (("Hi", "Hello"), ("Bye", "See you"))
    ]
    shop.write("chats.json", json.dumps(chats, indent=indent))
    source = {"files": "chats.json", "messages": "text", "chat_template": "speakers"}
    documents, dropped = build_source(shop, source)
    assert [row["text"] for row in documents] == ["Hi\n\nHello", "Bye\n\nSee you"]
    assert not dropped


@pytest.mark.parametrize("first", [None, 7, [], [1, 2]], ids=str)
def test_an_array_is_not_taken_for_lines_whatever_comes_first(first):
    found = read_bytes(json.dumps([first, {"text": "a"}], indent=1).encode(), "a.json")
    assert found[1:] == [(2, ("a",))]


TEXTS = st.lists(st.text('a[]{},:"\\ é', max_size=6), max_size=4)


@given(
    st.lists(TEXTS, min_size=1, max_size=3), TEXTS, st.sampled_from([None, 1]), st.integers(1, 99)
)
def test_field_reads_the_rows_under_a_key(pages, noise, indent, size):
    def page(texts):
        rows = [{"text": text, "dáta": noise} for text in texts]
        around = {"old dáta": noise, "meta": {"dáta": noise}, "name": "dáta"}
        return json.dumps(around | {"dáta": rows, "z": [noise]}, indent=indent)

    found = read_bytes("\n".join(map(page, pages)).encode(), "a.json", size=size, field="dáta")
    assert [text for _, (text,) in found] == [text for texts in pages for text in texts]


def test_rows_under_a_key_are_refused_with_advice_that_works(shop):
    shop.write(
        "a.json", whole := '{"version": 1, "data": [{"text": "a"}], "rows": [{"text": "b"}]}'
    )
    with pytest.raises(DataError, match='set "field: data"'):
        build_source(shop, "a.json")
    for field, text in (("data", "a"), ("rows", "b")):
        assert build_source(shop, {"files": "a.json", "field": field})[0][0]["text"] == text
    with pytest.raises(DataError, match="The keys that hold lists are: data, rows"):
        read_bytes(whole.encode(), "a.json", field="version")
    for length in (30, len(whole) - 1):
        with pytest.raises(DataError, match="cut off"):
            read_bytes(whole[:length].encode(), "a.json", field="data")

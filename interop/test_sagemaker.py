import json
import os

import pytest

from corpus_assets_tests.tokenization import translation as plain
from interop.packs import run_card

os.environ["SAGEMAKER_SUPPRESS_V2_WARNING"] = "1"


def pairs_of(records):
    return [
        tuple(list(record.features[side].int32_tensor.values) for side in ("source", "target"))
        for record in records
    ]


@pytest.fixture
def news(samples):
    return [samples / f"parallel/newstest2019-{name}.txt" for name in ("src.eng", "ref.deu")]


def test_sagemaker_reads_what_the_command_wrote(shop, news):
    from sagemaker.amazon.common import read_records

    shop.run("seq2seq", "-ts", news[0], "-tt", news[1], "-vs", news[1], "-vt", news[0])
    en, de = (plain.lines(path.read_bytes()) for path in news)
    words = [plain.vocabulary(en), plain.vocabulary(de)]
    for name, own in zip(("src", "trg"), words, strict=True):
        assert json.loads((shop.root / f"vocab.{name}.json").read_bytes()) == own
    for name, sides in (("train", (en, de)), ("val", (de, en))):
        with (shop.root / f"{name}.rec").open("rb") as file:
            assert pairs_of(read_records(file)) == plain.numbered(*sides, *words)


def test_the_lines_on_the_data_card_load_the_pack(shop, monkeypatch):
    shop.write("s", "b a b\n"), shop.write("t", "x\n")
    source = {"parallel": {"source": "s", "target": "t"}}
    shop.recipe(
        {"news": source}, tokenizer={"train": "words"}, packs={"main": {"format": "recordio"}}
    )
    shop.build()
    names = run_card(shop.pack(), monkeypatch)
    assert pairs_of(names["records"]) == [([4, 5, 4], [4])]

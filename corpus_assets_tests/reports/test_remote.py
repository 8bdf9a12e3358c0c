import io

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from corpus_assets_tests.stand_in_hub import StandInHub
from corpus_assets_tests.workshop import prose


@pytest.fixture
def hub(monkeypatch, tmp_path):
    def parquet(seed):
        pq.write_table(pa.table({"text": prose(200, seed)}), buffer := io.BytesIO())
        return buffer.getvalue()

    with StandInHub() as hub:
        hub.stand_in(monkeypatch, tmp_path)
        hub.add("org/set", {f"data/train-{n:05}-of-00020.parquet": parquet(n) for n in range(20)})
        yield hub


def fetched(hub):
    return [call for call in hub.calls if call.path.endswith(".parquet") and call.sent]


def test_a_preview_fetches_two_pieces_and_the_next_one_none(shop, corpus, hub):
    shop.recipe({"a": {"hub": "org/set"}})
    assert corpus("preview", "--json").json["a"]["read"] == 400
    assert len({call.path for call in fetched(hub)}) == 2
    hub.calls.clear()
    shop.recipe({"a": {"hub": "org/set", "clean": [{"gopher_quality": {"min_words": 81}}]}})
    assert corpus("preview", "--json").json["a"]["dropped"] == {"gopher_quality.min_words": 400}
    assert not fetched(hub)


@pytest.mark.parametrize("limit", [None, "1000 docs", "1MB", "auto"])
def test_a_plan_expects_the_rows_and_the_download_of_the_build(shop, corpus, hub, limit):
    shop.recipe(
        {"a": {"hub": "org/set", "limit": limit}}, packs={"main": {"seq_len": 64, "tokens": "400K"}}
    )
    plan = corpus("plan", "--json").json
    assert plan["warnings"] == []
    shop.build()
    read = shop.pack().ledger["a"]["read"]
    assert plan["sources"]["a"]["rows"] == pytest.approx(read, rel=0.03)
    each = len(hub.repositories["org/set"].files["data/train-00000-of-00020.parquet"]) / 200
    assert plan["download"] == pytest.approx(plan["sources"]["a"]["rows"] * each, rel=0.25)
    assert corpus("plan", "--json").json["redo"] == {}
    revision = hub.repositories["org/set"].refs["main"]
    assert f"| a | org/set | {revision} |" in (shop.pack().folder / "README.md").read_text()

import numpy as np
import pyarrow.parquet as pq
from hypothesis import given, settings
from hypothesis import strategies as st

from corpus_assets_tests.workshop import EOS, PAD, Workshop, byte_ids, prose


@settings(max_examples=15)
@given(st.lists(st.integers(1, 90), min_size=1, max_size=12), st.integers(1, 40), st.integers(1, 5))
def test_spans_cover_every_token_and_the_rest_is_padding(
    tmp_path_factory, lengths, seq_len, shards
):
    shop = Workshop(tmp_path_factory.mktemp("concat"))
    texts = [chr(97 + i) * length for i, length in enumerate(lengths)]
    shop.jsonl("a.jsonl", texts)
    shop.recipe({"web": "a.jsonl"}, shards=shards, packs={"main": {"seq_len": seq_len}})
    shop.build()
    pack = shop.pack()
    assert sorted(pack.documents().values()) == [[*byte_ids(text), EOS] for text in texts]
    train, padding = pack.manifest["splits"]["train"], 0
    for shard in train["shards"]:
        ids = np.load(pack.folder / shard["tokens"])
        used = sum(pq.read_table(pack.folder / shard["spans"])["length"].to_pylist())
        assert ids.shape == (-(-used // seq_len), seq_len) and used
        assert (ids.reshape(-1)[used:] == PAD).all()
        padding += ids.size - used
    assert (train["tokens"], train["padding"]) == (sum(lengths) + len(lengths), padding)


def test_the_shuffle_crosses_sources_and_follows_the_seed(shop):
    shop.jsonl("a.jsonl", prose(100, words=4))
    shop.jsonl("b.jsonl", prose(100, seed=1, words=4))
    orders = []
    for seed in (0, 1):
        shop.recipe({"a": "a.jsonl", "b": "b.jsonl"}, seed=seed)
        shop.build()
        orders.append(list(shop.pack().documents()))
        assert 15 <= sum(source == "a" for source, _, _ in orders[-1][:50]) <= 35
    assert orders[0] != orders[1] and sorted(orders[0]) == sorted(orders[1])

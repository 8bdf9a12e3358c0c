"""A pack that was published to the stand-in Hub loads by its name, and by the lines printed."""

import textwrap

import pytest
from datasets import load_dataset

from corpus_assets.publishing.publish import publish
from corpus_assets.recipe.sections.publish import Target
from corpus_assets_tests.publishing.stand_in_uploads import TOKEN, WritableHub
from corpus_assets_tests.stand_in_hub import card
from corpus_assets_tests.workshop import PAD
from interop.packs import build, rows_of, texts_by_shard


@pytest.mark.parametrize("format", ["parquet", "text"])
def test_load_dataset_reads_a_published_pack(shop, format, monkeypatch, tmp_path):
    pack = build(shop, format)
    with WritableHub() as hub:
        hub.stand_in(monkeypatch, tmp_path)
        monkeypatch.setenv("HF_TOKEN", TOKEN)
        # The repository's own card and files must not get in the way.
        own = {"README.md": card({"default": {"train": "other.csv"}}), "other.csv": "a\n1\n"}
        hub.add(f"owner/{format}", own)
        url = f"hf://datasets/owner/{format}/small"
        printed = shop.run("publish", pack.folder, url, "--public").stdout
        exec(textwrap.dedent(printed.partition("To load it:\n")[2]), names := {})
        publish(pack.folder, Target(url=f"hf://datasets/owner/bare-{format}"), tmp_path)
        bare = load_dataset(f"owner/bare-{format}")
    assert list(names["rows"]) == list(bare) == ["train", "val"]
    for split, rows in [*names["rows"].items(), *bare.items()]:
        if format == "parquet":
            assert list(rows["input_ids"]) == [
                [i for i in row if i != PAD] for row in rows_of(pack, split)
            ]
        else:
            assert list(rows["text"]) == [t for each in texts_by_shard(pack, split) for t in each]

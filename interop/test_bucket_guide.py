"""The guide, from an empty bucket to a trainer that has only the reader and a login."""

import shlex
from collections import Counter

from corpus_assets_tests.docs.pages import blocks
from corpus_assets_tests.workshop import prose
from corpus_packs import open_pack

GUIDE = "guides/bucket.md"


def test_the_guide_as_it_is_written(shop, minio, bucket, monkeypatch, tmp_path_factory):
    minio.new_bucket("my-bucket")
    shop.jsonl("web/a.jsonl", prose(600))
    shop.write("recipe.yaml", blocks(GUIDE, "yaml")[0])
    for line in "".join(blocks(GUIDE, "sh")).splitlines():
        assert shop.run(*shlex.split(line)[1:]).stdout
    shop.build()
    expected = Counter(tuple(row.tolist()) for row in open_pack(shop.pack().folder))

    bucket.move()
    monkeypatch.chdir(tmp_path_factory.mktemp("trainer"))
    minio.calm()
    seen = Counter()
    names = {"train_on": lambda batch: seen.update(map(tuple, batch["input_ids"].tolist()))}
    exec(blocks(GUIDE, "python")[0], names)
    assert seen == expected and names["state"]["step"] == -(-seen.total() // 8)
    assert sum(each.path.endswith(".npy") for each in minio.requests) == 32

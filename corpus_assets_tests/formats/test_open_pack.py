import pickle
import subprocess
import sys

import numpy as np
import pytest

from corpus_assets import DataError, open_pack
from corpus_assets_tests.workshop import CHECKOUT, prose


@pytest.fixture
def home(shop):
    shop.jsonl("a.jsonl", prose(9))
    shop.recipe({"web": "a.jsonl"}, shards=3)
    shop.build()
    return shop.data / "packs/recipe/main"


def test_rows_are_the_shards_rows_even_after_a_rebuild(shop, home):
    expected = np.concatenate([np.load(p) for p in sorted(home.glob("latest/train/*.npy"))])
    rows = open_pack(home)
    shop.jsonl("a.jsonl", prose(2, seed=5))
    shop.build()
    for each in (rows, pickle.loads(pickle.dumps(rows))):
        assert len(each) == len(expected)
        assert np.array_equal(list(each), expected)
        assert np.array_equal(each[-1], expected[-1])
    assert len(open_pack(home)) < len(expected)


def test_a_wrong_folder_or_split_is_explained(shop, home):
    with pytest.raises(DataError, match="not a pack"):
        open_pack(shop.data)
    with pytest.raises(DataError, match='Did you mean "train"'):
        open_pack(home, split="trian")


def test_it_imports_neither_dagster_nor_torch(home):
    script = "import sys, corpus_assets as c; c.open_pack(sys.argv[1])[0]; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script, home], cwd=CHECKOUT, text=True)
    assert not {"dagster", "torch"} & set(modules.split())

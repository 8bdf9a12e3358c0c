import json

import pytest


@pytest.mark.parametrize("kept", [[], ["--data", "data"]])
def test_the_encoding_of_the_files_can_be_named(shop, corpus, kept):
    shop.write("a.fr", "un café\n".encode("latin-1"))
    shop.write("a.de", "ein Käse\n".encode("latin-1"))
    corpus("seq2seq", "-ts", "a.fr", "-tt", "a.de", "--encoding", "latin-1", *kept)
    assert "café" in json.loads((shop.root / "vocab.src.json").read_bytes())

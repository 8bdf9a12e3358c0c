"""fastokens, which encodes where transformers holds `tokenizers` below 1.0."""

import json
import subprocess
from pathlib import Path

import pytest

from corpus_assets.tokenization.fast_bpe import is_proven
from corpus_assets_tests.tokenization.test_texts import KINDS, spec_of
from corpus_assets_tests.workshop import CHECKOUT


@pytest.mark.slow
def test_the_ids_are_those_of_tokenizers(beside_transformers, hub_tokenizer, tmp_path):
    files = [*(CHECKOUT / "docs").glob("*.md"), *Path(json.__file__).parent.glob("*.py")]
    (tmp_path / "texts.json").write_text(json.dumps([file.read_text("utf-8") for file in files]))
    models = [hub_tokenizer(KINDS[kind][0]) / "tokenizer.json" for kind in ("gpt2", "digits")]
    cases = ["-m", "corpus_assets_tests.tokenization.fast_bpe_cases"]
    command = [beside_transformers, *cases, "127", tmp_path / "texts.json", *models]
    done = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_other_kinds_are_left_to_tokenizers(hub_tokenizer):
    specs = {kind: spec_of(kind, hub_tokenizer) for kind in KINDS}
    assert {kind for kind in KINDS if is_proven(specs[kind])} == {"gpt2", "digits", "roberta"}
    gpt2 = specs["gpt2"]
    assert not is_proven(gpt2 | {"normalizer": {"type": "NFKC"}})
    assert not is_proven(gpt2 | {"model": gpt2["model"] | {"end_of_word_suffix": "</w>"}})

import json
import shutil
import subprocess

import pytest
import rustbpe

from corpus_assets import DataError, RecipeError
from corpus_assets.tokenization.tokenizer.bpe import SPLIT_PATTERN
from corpus_assets_tests.workshop import EOS, SPECIALS, byte_ids, prose

TYPED = "a </s> b <s><pad> <|endoftext|><|im_start|> c"

TRANSFORMERS = """
import json, sys
from transformers import AutoTokenizer
tokenizer = AutoTokenizer.from_pretrained(sys.argv[1])
texts = json.load(sys.stdin)
ids = tokenizer(texts)["input_ids"]
assert [tokenizer.decode(each) for each in ids] == texts
print(json.dumps([[*each, tokenizer.eos_token_id] for each in ids]))
"""


def encode(shop, texts, **tokenizer):
    shop.jsonl("a.jsonl", texts)
    packs = {"main": {"seq_len": 16, "shuffle": False}}
    shop.recipe({"web": "a.jsonl"}, packs=packs, **({"tokenizer": tokenizer} if tokenizer else {}))
    shop.build()
    return list(shop.pack().documents().values())


def edit_bytes_tokenizer(shop, edit):
    path = shop.root / "bytes/tokenizer.json"
    spec = json.loads(path.read_text())
    edit(spec)
    path.write_text(json.dumps(spec))


def test_a_trained_tokenizer_gives_the_trainers_ids_here_and_in_transformers(
    shop, beside_transformers
):
    texts = [*prose(60), "naïve  中文 😀\n\n\tdef f(x):\r\n    return 12345 , don't"]
    ids = encode(shop, texts, train="bpe", vocab_size=700)
    trainer = rustbpe.Tokenizer()
    trainer.train_from_iterator(iter(texts), 700 - len(SPECIALS), pattern=SPLIT_PATTERN)
    assert ids == [[*(i + len(SPECIALS) for i in trainer.encode(text)), EOS] for text in texts]
    assert shop.pack().manifest["tokenizer"]["vocab_size"] == 700
    command = [beside_transformers, "-c", TRANSFORMERS, shop.pack().folder]
    assert json.loads(subprocess.check_output(command, input=json.dumps(texts).encode())) == ids


@pytest.mark.slow
def test_a_build_beside_transformers_gives_the_same_ids(shop, gpt2, beside_transformers):
    ids = encode(shop, [*prose(5), TYPED], load=str(gpt2))
    done = shop.run("build", "--workers", 1, "--json", python=beside_transformers)
    assert "tokens/web" in json.loads(done.stdout)["built"]
    assert "is slow with this kind" not in done.stderr
    assert list(shop.pack().documents().values()) == ids


def test_a_kind_that_is_slow_beside_transformers_is_told_of(shop, monkeypatch, caplog):
    monkeypatch.setattr("corpus_assets.assets.tokenizer.IS_COMPILED", False)
    caplog.set_level("INFO")
    encode(shop, ["a"])
    assert "is slow with this kind" not in caplog.text
    edit_bytes_tokenizer(shop, lambda spec: spec.update(normalizer={"type": "Lowercase"}))
    encode(shop, ["a"])
    assert caplog.text.count("is slow with this kind") == 1


def test_validation_text_is_never_trained_on(shop):
    texts = [f"{word} " * 50 for word in prose(1, words=60)[0].split() if len(word) == 6]
    shop.jsonl("a.jsonl", texts)
    shop.recipe({"web": "a.jsonl"}, tokenizer={"vocab_size": 2000}, holdout={"val": 0.3})
    shop.build()
    vocab = json.loads((shop.pack().folder / "tokenizer.json").read_text())["model"]["vocab"]
    for split, learnt in (("train", True), ("val", False)):
        lines = [int(origin.split(":")[1]) for _, origin, _ in shop.pack().documents(split)]
        assert {f"Ġ{texts[line - 1][:6]}" in vocab for line in lines} == {learnt}


def test_the_sample_is_bounded_even_for_one_huge_document(shop):
    shop.write("book.txt", " é".join(prose(4000)))
    shop.recipe({"book": "book.txt"}, tokenizer={"vocab_size": 300, "sample_bytes": "400KB"})
    shop.build()
    assert 2e5 < sum(len(row["text"]) for row in shop.stored("sample", "sample.parquet")) < 7e5


@pytest.mark.parametrize(
    ("model", "bos", "eos", "controls", "dtype"),
    [
        ("openai-community/gpt2", None, 50256, {50256}, "uint16"),
        ("FacebookAI/roberta-base", 0, 2, {0, 1, 2}, "uint16"),
        ("google-t5/t5-small", None, 1, {0, 1}, "uint16"),
        ("FacebookAI/xlm-roberta-base", 0, 2, {0, 1, 2}, "uint32"),
    ],
)
def test_typed_special_text_is_text_and_nothing_is_doubled(
    shop, hub_tokenizer, model, bos, eos, controls, dtype
):
    (ids,) = encode(shop, [TYPED], load=str(hub_tokenizer(model)))
    manifest = shop.pack().manifest
    assert (manifest["tokenizer"]["bos_id"], manifest["dtype"]) == (bos, dtype)
    assert ids[-1] == eos and bos in (None, ids[0])
    assert not controls & set(ids[bos is not None : -1])


def test_saved_limits_and_unmarked_markers_change_nothing(shop):
    encode(shop, [TYPED])

    def spoil(spec):
        spec["truncation"] = {"max_length": 4, "stride": 0, "strategy": "LongestFirst"}
        spec["padding"] = {"strategy": {"Fixed": 99}, "direction": "Right", "pad_id": 1}
        for token in spec["added_tokens"]:
            token["special"] = False

    edit_bytes_tokenizer(shop, spoil)
    assert "tokens/web" in shop.build().built
    assert list(shop.pack().documents().values()) == [[*byte_ids(TYPED), EOS]]


@pytest.mark.parametrize(("size", "dtype"), [(65536, "uint16"), (65537, "uint32")])
def test_added_tokens_count_toward_the_width_of_ids(shop, size, dtype):
    encode(shop, ["x"])

    def grow(spec):
        vocab = spec["model"]["vocab"]
        vocab |= {f"unused{n}": n for n in range(len(vocab), size - 1)}
        added = {"id": size - 1, "content": "zebra", "special": False}
        spec["added_tokens"].append(spec["added_tokens"][0] | added)

    edit_bytes_tokenizer(shop, grow)
    assert encode(shop, ["zebra"]) == [[size - 1, EOS]]
    assert shop.pack().manifest["dtype"] == dtype


def test_an_end_token_is_never_guessed(shop, gpt2):
    shutil.copy(gpt2 / "tokenizer.json", shop.root / "bare.json")
    with pytest.raises(RecipeError, match='Set "eos:"'):
        encode(shop, ["Hello"], load="bare.json")
    eos = "<|endoftext|>"
    assert encode(shop, ["Hello"], load="bare.json", eos=eos, bos=eos) == [[50256, 15496, 50256]]


def _added(spec, **fields):
    spec["added_tokens"].append({**spec["added_tokens"][0], **fields})


FRAMING = {"<s>": {"id": "<s>", "ids": [9000], "tokens": ["<s>"]}}
CONTRADICTIONS = {
    "the id 40 belongs to both": lambda spec: _added(spec, content="<new>", id=40),
    "'<|pad|>' has both the ids 1 and 300": lambda spec: spec["added_tokens"][1].update(id=300),
    "has the id -1": lambda spec: spec["model"]["vocab"].update(a=-1),
    "has the id 4000000000": lambda spec: _added(spec, content="<new>", id=4_000_000_000),
    "its vocabulary lacks 'ab'": lambda spec: spec["model"]["merges"].append(["a", "b"]),
    "adds '<s>' as the id 9000": lambda spec: spec.update(
        post_processor={"special_tokens": FRAMING}
    ),
    "lacks its own unknown token": lambda spec: spec.update(
        pre_tokenizer=None, model={**spec["model"], "unk_token": "<unk>"}
    ),
    "it lacks the key 'vocab'": lambda spec: spec["model"].pop("vocab"),
}


@pytest.mark.parametrize("cause", CONTRADICTIONS)
def test_a_tokenizer_that_contradicts_itself_is_refused_with_the_cause(shop, cause):
    shop.jsonl("a.jsonl", ["a b"])
    shop.recipe({"web": "a.jsonl"})
    spec = json.loads((shop.root / "bytes/tokenizer.json").read_text())
    CONTRADICTIONS[cause](spec)
    shop.write("bytes/tokenizer.json", json.dumps(spec))
    with pytest.raises(DataError) as refused:
        shop.build()
    assert cause in str(refused.value) and "Exception" not in str(refused.value)

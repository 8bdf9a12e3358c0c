from transformers import AutoTokenizer

from corpus_assets_tests.workshop import prose

ODD = ["naïve café, 東京 🙂", "def f():\n\treturn  1_000\r\n", " lead and trail ", "it's 12345"]


def test_transformers_loads_a_trained_tokenizer_and_gives_the_same_ids(shop):
    texts = [*prose(60), *ODD, "typed <|endoftext|> and <|im_start|>"]
    shop.jsonl("a.jsonl", texts)
    shop.recipe({"web": "a.jsonl"}, tokenizer={"train": "bpe", "vocab_size": 600})
    shop.build()
    pack = shop.pack()
    tokenizer, known = AutoTokenizer.from_pretrained(pack.folder), pack.manifest["tokenizer"]
    assert len(tokenizer) == known["vocab_size"] == 600
    assert (tokenizer.eos_token_id, tokenizer.pad_token_id) == (known["eos_id"], known["pad_id"])
    documents = pack.documents()
    for line, text in enumerate(texts, 1):
        ids = tokenizer(text, split_special_tokens=True)["input_ids"]
        assert documents["web", f"a.jsonl:{line}", 0] == [*ids, known["eos_id"]]
        assert tokenizer.decode(ids) == text

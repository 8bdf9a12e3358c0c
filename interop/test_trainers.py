"""TRL's `SFTTrainer` and the `Trainer` of transformers take a step on a `parquet` pack.

What should carry loss is known from the text alone: it is in capitals, and no other letter is.
"""

import ast
import re
from collections import Counter

import datasets
import pytest
import torch
import transformers
from trl import SFTConfig, SFTTrainer

from corpus_assets_tests.workshop import EOS, PAD, SPECIALS, Workshop, byte_ids
from interop.packs import run_card

SEQ_LEN = 150  # over the 128 that TRL pads to a multiple of
ANSWERS = [letter * (5 + 7 * n) for n, letter in enumerate("ABCDEFGHI")]
IM_END = SPECIALS.index("<|im_end|>")
PACKINGS = ["concat", "best_fit", "none"]


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    shop = Workshop(tmp_path_factory.mktemp("trainers"))
    turns = [[("user", f"why {n}?"), ("assistant", answer)] for n, answer in enumerate(ANSWERS)]
    chats = [[{"role": role, "content": text} for role, text in each] for each in turns]
    shop.jsonl("chat.jsonl", [{"messages": chat} for chat in chats])
    shop.jsonl("text.jsonl", ANSWERS)
    chat = {"messages": "messages", "chat_template": "chatml", "loss": "assistant"}
    sources = {"chat": {"files": "chat.jsonl", **chat}, "text": "text.jsonl"}
    common = {"format": "parquet", "seq_len": SEQ_LEN}
    packs = {
        f"{source}-{packing}": {**common, "packing": packing, "mix": {source: 1}}
        for source in sources
        for packing in PACKINGS
    }
    shop.recipe(sources, dedup="none", packs=packs)
    shop.build()
    return shop


def tiny_model():
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    config = transformers.LlamaConfig(vocab_size=263, num_hidden_layers=1, use_cache=False, **sizes)
    torch.manual_seed(0)
    return transformers.LlamaForCausalLM(config)


def trainer_of(kind, pack, rows, padding_free, out):
    """As the card says, for one step on all rows."""
    card = (pack.folder / "README.md").read_text()
    tokenizer = transformers.AutoTokenizer.from_pretrained(pack.folder)
    step = {"max_steps": 1, "per_device_train_batch_size": len(rows), "learning_rate": 0.01}
    quiet = {"output_dir": out, "use_cpu": True, "save_strategy": "no", "disable_tqdm": True}
    if kind == "trl":
        call = ast.parse(re.search(r"SFTConfig\(.*?\)", card)[0], mode="eval").body
        stated = {each.arg: ast.literal_eval(each.value) for each in call.keywords}
        config = SFTConfig(padding_free=padding_free, bf16=False, **stated, **step, **quiet)
        return SFTTrainer(tiny_model(), config, train_dataset=rows, processing_class=tokenizer)
    flat, padded = re.search(r"transformers: (\w+)(?:, or (\w+))?", card).groups()
    collator = getattr(transformers, flat)()
    if padded and not padding_free:
        collator = getattr(transformers, padded)(tokenizer)
    config = transformers.TrainingArguments(**step, **quiet)
    return transformers.Trainer(tiny_model(), config, collator, rows)


def take_step(trainer):
    """The ids that loss was put on, having checked that the loss is theirs alone."""
    batches, compute_loss = [], trainer.compute_loss

    def watched(model, inputs, *more, **options):
        batches.append({name: value for name, value in inputs.items() if torch.is_tensor(value)})
        return compute_loss(model, inputs, *more, **options)

    trainer.compute_loss = watched
    loss = trainer.train().training_loss
    (batch,), untrained = batches, tiny_model()
    ids, has_loss = batch["input_ids"][:, 1:], batch["labels"][:, 1:] != -100
    given = {n: batch[n] for n in ("input_ids", "position_ids", "attention_mask") if n in batch}
    logits = untrained(**given).logits[:, :-1]
    own = torch.nn.functional.cross_entropy(logits[has_loss], ids[has_loss])
    assert loss == pytest.approx(own.item(), abs=1e-4)
    assert not torch.equal(trainer.model.lm_head.weight, untrained.lm_head.weight)
    return Counter(ids[has_loss].tolist())


def expected_loss(pack, source):
    """Each answer and its end token, less what nothing predicts: a row's or a text's first id."""
    end = IM_END if source == "chat" else EOS
    counts = Counter(i for text in ANSWERS for i in [*byte_ids(text), end])
    for row in datasets.load_dataset(str(pack.folder), split="train")["input_ids"]:
        starts = [0] + [n + 1 for n, i in enumerate(row[:-1]) if i == EOS and source == "text"]
        counts -= Counter(row[start] for start in starts)
    return counts


@pytest.mark.parametrize("padding_free", [False, True])
@pytest.mark.parametrize("kind", ["trl", "transformers"])
@pytest.mark.parametrize("packing", PACKINGS)
@pytest.mark.parametrize("source", ["chat", "text"])
def test_loss_is_on_the_mask_and_never_on_padding(
    built, source, packing, kind, padding_free, monkeypatch, tmp_path
):
    pack = built.pack(f"{source}-{packing}")
    assert (pack.manifest["splits"]["train"]["padding"] > 0) == (packing != "none")
    rows = run_card(pack, monkeypatch)["rows"]
    trained = take_step(trainer_of(kind, pack, rows, padding_free, tmp_path))
    assert trained == expected_loss(pack, source)
    assert PAD not in trained

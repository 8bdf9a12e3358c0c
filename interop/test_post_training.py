"""TRL's four trainers take steps from the lines on a data card, with no `map` in between."""

import json
import math
import os
import re

import datasets
import pytest
import torch
import transformers
import trl

from corpus_assets_tests.post_training import COMPLETIONS, PAIRS, PREFERENCES, answer, pair, user
from corpus_assets_tests.tokenization.chat_styles import sequences
from corpus_assets_tests.workshop import Workshop
from interop.packs import run_card
from interop.real_templates import ROWS, write_tokenizer_for

STEPS = 2
TOOLS = ROWS["call"]["tools"]
CHATS = [ROWS[name] for name in ("plain", "system", "reasoning_content", "call and reply")]
CHATS += [ROWS["arguments as JSON"], ROWS["reasoning and a call"]]
WORSE = [answer("The moon, I think.")]


def divided(row):
    last = max(n for n, turn in enumerate(row["messages"]) if turn["role"] == "user") + 1
    return row["messages"][:last], row["messages"][last:], {"tools": row.get("tools")}


ANSWERS = [{"prompt": p, "completion": c, **more} for p, c, more in map(divided, CHATS)]
STRINGS = [pair(f"Is {n} odd?\n", ["No.", "Yes."][n % 2], f" Perhaps {n}") for n in range(4)]
# Each source: its trainer, its keys in the recipe, and the rows that the user has.
SOURCES = {
    "chats": ("SFT", {"messages": "messages", "loss": "assistant"}, CHATS),
    "answers": ("SFT", COMPLETIONS, ANSWERS),
    "endings": (
        "SFT",
        COMPLETIONS,
        [{"prompt": each["prompt"], "completion": each["chosen"]} for each in STRINGS],
    ),
    "pairs": (
        "DPO",
        PREFERENCES,
        [pair(p, c, WORSE, **more) for p, c, more in map(divided, CHATS)],
    ),
    "implied": (
        "DPO",
        PAIRS,
        [{"chosen": p + c, "rejected": p + WORSE, **more} for p, c, more in map(divided, CHATS)],
    ),
    "strings": ("DPO", PREFERENCES, STRINGS),
    "votes": (
        "KTO",
        COMPLETIONS | {"keep": ["label"]},
        [row | {"label": n % 2 == 0} for n, row in enumerate(ANSWERS)],
    ),
    "problems": (
        "GRPO",
        {"prompt": "prompt", "keep": ["solution"]},
        [{"prompt": [user(f"Twice {n}?")], "solution": 2 * n} for n in range(4)],
    ),
}


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    shop = Workshop(tmp_path_factory.mktemp("post-training"))
    config = write_tokenizer_for(shop, "qwen3", False) / "tokenizer_config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"eos_token": "<|im_end|>"}))
    sources, packs = {}, {}
    for name, (_, keys, rows) in SOURCES.items():
        files = shop.jsonl(f"{name}.jsonl", rows).name
        sources[name] = {"files": files, **keys, "dedup": False}
        for format in ("jsonl", "text", *["npy"] * (name in ("answers", "endings"))):
            packs[f"{name}-{format}"] = {"format": format, "mix": {name: "1x"}, "shuffle": False}
            packs[f"{name}-{format}"] |= {"packing": "none"} if format == "npy" else {}
    shop.recipe(sources, shards=1, tokenizer={"load": "tok"}, packs=packs)
    shop.build()
    return shop


def trainer_from_card(pack, rows, out, reward=None, tokenizer=None):
    """Run the card's lines for TRL. They leave the model, and the size of a run, to the user."""
    lines = (pack.folder / "README.md").read_text().partition("# To train with TRL:\n")[2]
    code = re.sub(r"(?m)^# ", "", lines.partition("```")[0])
    small = {"max_steps": STEPS, "per_device_train_batch_size": 2, "learning_rate": 0.01}
    small |= {"use_cpu": True, "bf16": False, "output_dir": out, "save_strategy": "no"}
    small |= {"disable_tqdm": True}
    if reward:
        small |= {"num_generations": 2, "max_completion_length": 4}
    code = code.replace("Config(", "Config(**small, ")
    if tokenizer:
        code = code.replace("os.getcwd()", repr(str(tokenizer)))
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    config = transformers.LlamaConfig(vocab_size=320, num_hidden_layers=1, **sizes)
    torch.manual_seed(0)
    transformers.LlamaForCausalLM(config).save_pretrained(out / "model")
    names = {"os": os, "transformers": transformers, "trl": trl, "small": small}
    exec(code, names := names | {"model": str(out / "model"), "rows": rows, "reward": reward})
    return names["trainer"]


@pytest.mark.parametrize("format", ["jsonl", "text"])
@pytest.mark.parametrize("name", SOURCES)
def test_a_trainer_steps_on_our_rows_and_makes_the_ids_of_the_raw_ones(
    built, name, format, monkeypatch, tmp_path
):
    (kind, _, raw), pack, solutions = SOURCES[name], built.pack(f"{name}-{format}"), []

    def reward(prompts, completions, solution, **_):
        solutions.extend(zip(prompts, solution, strict=True))
        return [float(n) for n in range(len(completions))]

    rows = run_card(pack, monkeypatch)["rows"]
    trainer = trainer_from_card(pack, rows, tmp_path, reward if kind == "GRPO" else None)
    assert type(trainer).__name__ == f"{kind}Trainer"
    before, outcome = trainer.model.lm_head.weight.clone(), trainer.train()
    assert outcome.global_step == STEPS and math.isfinite(outcome.training_loss)
    assert not torch.equal(trainer.model.lm_head.weight, before)
    if kind == "GRPO":
        assert solutions and all({"prompt": p, "solution": s} in raw for p, s in solutions)
        return
    users = datasets.Dataset.from_list(
        [{"tools": None} | row for row in raw], on_mixed_types="use_json"
    )
    theirs = trainer_from_card(pack, users, tmp_path, tokenizer=built.root / "tok").train_dataset
    made = [key for key in theirs.column_names if key.endswith("_ids") or key.startswith("label")]
    assert len(made) >= 2 and len(theirs) == len(raw)
    for key in made:
        assert list(trainer.train_dataset[key]) == list(theirs[key]), key


@pytest.mark.parametrize("name", ["answers", "endings"])
def test_a_pack_of_ids_has_those_of_trl_with_the_loss_inside_its_completion(built, name, tmp_path):
    users = datasets.Dataset.from_list(SOURCES[name][2], on_mixed_types="use_json")
    trainer = trainer_from_card(
        built.pack(f"{name}-jsonl"), users, tmp_path, None, built.root / "tok"
    )
    decode = trainer.processing_class.decode
    for (ids, runs), row in zip(
        sequences(built.pack(f"{name}-npy")), trainer.train_dataset, strict=True
    ):
        assert ids == row["input_ids"]
        completion = decode([each for each in row["labels"] if each != -100]).rstrip("\n")
        # TRL also trains on a tool's reply within a completion, which no model writes.
        assert completion.startswith(decode(runs[0])) and completion.endswith(decode(runs[-1]))
        assert len(runs) > 1 or completion == decode(runs[0])

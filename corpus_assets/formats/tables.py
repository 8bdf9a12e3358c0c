"""What the formats that Hugging Face `datasets` loads have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

from corpus_assets.formats.columns import JSON
from corpus_assets.formats.format import Format, first_split
from corpus_assets.packs.manifest import TRAIN, Manifest
from corpus_assets.recipe.sections.rows import LABELS
from corpus_assets.text.buffers import Flags


class TableFormat(Format, ABC):
    """One file a shard."""

    def front_matter(self, manifest: Manifest) -> dict[str, Any]:
        """Without a list of files, `datasets` would take the spans for data too."""
        files = [
            {"split": _hub_name(name), "path": [entry["tokens"] for entry in split.shards]}
            for name, split in manifest.splits.items()
            if split.shards
        ]
        return {"configs": [{"config_name": "default", "data_files": files}]}

    def usage(self, manifest: Manifest) -> str:
        return (
            "import os\n\n"
            "from datasets import load_dataset\n\n"
            f'rows = load_dataset(os.getcwd(), split="{_hub_name(first_split(manifest)[0])}")\n'
            "rows[0]"
        )


class RowsFormat(TableFormat, ABC):
    """It holds no ids, but rows in their source's own shape."""

    pairs = True
    states_types: ClassVar[bool] = False
    """Whether it needs the types of its columns even where they are the same in every pack."""

    @abstractmethod
    def keep_rows(self, shard: Path, stays: Flags, target: Path) -> None:
        """Write a shard's file again, with only the rows that stay."""

    def usage(self, manifest: Manifest) -> str:
        trainers = _trainers(manifest)
        if len(trainers) != 1 or trainers == {"text"}:
            return super().usage(manifest)
        name = trainers.pop().partition(" ")[0]
        options = "" if name == "GRPO" else "max_length=None"  # or TRL would cut rows
        losses = {own.get("loss") for own in _trained_on(manifest)}
        if name == "SFT" and "messages" in manifest.columns and losses == {"assistant"}:
            options += ", assistant_only_loss=True"  # TRL stops if it cannot mark the template
        elif name == "SFT" and "prompt" in manifest.columns and losses == {"all"}:
            options += ", completion_only_loss=False"
        rewards = "reward_funcs=reward, " * (name == "GRPO")
        return (
            f"{super().usage(manifest)}\n\n# To train with TRL:\n"
            "# tokenizer = transformers.AutoTokenizer.from_pretrained(os.getcwd())\n"
            f"# config = trl.{name}Config({options})\n"
            f"# trainer = trl.{name}Trainer(model, {rewards}args=config, train_dataset=rows, "
            "processing_class=tokenizer)"
        )

    def warnings(self, manifest: Manifest) -> Iterator[str]:
        if "prompt" in manifest.columns and len(trainers := _trainers(manifest)) > 1:
            yield (
                f"This pack has rows of several shapes ({', '.join(sorted(trainers))}), and a "
                'trainer takes one. Name the sources of one shape in "mix".'
            )
        if manifest.columns.get("prompt") == JSON:
            yield (
                "Some prompts of this pack are strings and others are turns, and TRL takes all "
                "rows to be like the first. To make turns of a source's strings, write its prompt "
                "as one: 'prompt: [{role: user, content: \"{COLUMN}\"}]'."
            )


def _trained_on(manifest: Manifest) -> list[dict[str, Any]]:
    counts = manifest.splits[TRAIN].by_source("documents")
    return [own for name, own in manifest.recipe.sources.items() if counts[name]]


def _trainers(manifest: Manifest) -> set[str]:
    """Name what each source's rows are for."""
    uses = {"chosen": "DPO", "completion": "SFT", "prompt": "GRPO", "messages": "SFT on chats"}
    return {
        "KTO"
        if "completion" in own and set(LABELS) & set(own.get("keep", ()))
        else next((use for key, use in uses.items() if key in own), "text")
        for own in _trained_on(manifest)
    }


def _hub_name(split: str) -> str:
    """`datasets` refuses a hyphen, and keeps "all" for every split at once."""
    return "all_" if split == "all" else split.replace("-", "_")

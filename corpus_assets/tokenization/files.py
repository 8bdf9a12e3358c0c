"""A tokenizer's files, always in the classic format that tokenizers 0.23 and transformers read."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from corpus_assets.packs.tokenizer import CONFIG_FILE, TOKENIZER_FILE
from corpus_assets.schemas.tokens import Vocabulary
from corpus_assets.store.results import Stats


def token_ids(spec: dict[str, Any]) -> dict[str, int]:
    """Every token of a tokenizer.json, added ones included."""
    vocab = spec["model"]["vocab"]
    ids = dict(vocab) if isinstance(vocab, dict) else {t: i for i, (t, _) in enumerate(vocab)}
    return ids | {added["content"]: added["id"] for added in spec.get("added_tokens") or ()}


def write_tokenizer(
    folder: Path,
    spec: dict[str, Any],
    *,
    bos: str | None,
    eos: str,
    pad: str,
    chat_template: Any = None,
    stated: dict[str, str] | None = None,
) -> Stats:
    """Write what `AutoTokenizer` needs, and return what the later stages need.

    `stated` are tokens that a chat template may write and we do not add, such as `unk_token`.
    """
    config = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "bos_token": bos,
        "eos_token": eos,
        "pad_token": pad,
        "chat_template": chat_template,
        "clean_up_tokenization_spaces": False,
    }
    given = (stated or {}) | {key: value for key, value in config.items() if value is not None}
    (folder / TOKENIZER_FILE).write_text(json.dumps(spec, ensure_ascii=False), "utf-8")
    (folder / CONFIG_FILE).write_text(json.dumps(given, indent=2) + "\n", "utf-8")
    ids = token_ids(spec)
    size = max(ids.values()) + 1
    vocabulary = Vocabulary(size, None if bos is None else ids[bos], ids[eos], ids[pad])
    return {"vocabulary": asdict(vocabulary)}


def read_config(folder: Path) -> dict[str, Any]:
    config: dict[str, Any] = json.loads((folder / CONFIG_FILE).read_bytes())
    return config


def read_spec(folder: Path) -> dict[str, Any]:
    spec: dict[str, Any] = json.loads((folder / TOKENIZER_FILE).read_bytes())
    return spec

"""The card at the root of a dataset on the Hub, which is the one that `datasets` reads."""

import re
from typing import Any

import yaml

from corpus_assets.packs.manifest import CARD_FILE
from corpus_assets.packs.pack import Pack

_FRONT = re.compile(r"---\r?\n(.*?)^---[ \t]*(?:\r?\n|$)", re.DOTALL | re.MULTILINE)
_LOADING = ("configs", "dataset_info", "viewer")


def _parted(card: bytes | None) -> tuple[Any, str]:
    text = (card or b"").decode("utf-8-sig")
    found = _FRONT.match(text)
    return (yaml.safe_load(found[1]) or {}, text[found.end() :]) if found else ({}, text)


def root_card(pack: Pack, standing: bytes | None, former: bytes | None) -> bytes | None:
    """Write a card that leads to this pack. `former` is the card of the one that it led to.

    What a person wrote in the `standing` card stays. If it names other data, there is no new one.
    """
    try:
        (there, text), (before, former_text) = _parted(standing), _parted(former)
        splits = [split for config in there.get("configs", ()) for split in config["data_files"]]
        if not all(re.match("[0-9a-f]{12}/", path) for each in splits for path in each["path"]):
            return None
    except (ValueError, TypeError, KeyError, AttributeError, yaml.YAMLError):
        return None
    matter, own_text = _parted(pack.files.path(CARD_FILE).read_bytes())
    for split in (split for config in matter.get("configs", ()) for split in config["data_files"]):
        split["path"] = [f"{pack.manifest.id}/{path}" for path in split["path"]]
    matter |= {k: v for k, v in there.items() if k not in _LOADING and v != before.get(k)}
    return _joined(matter, text if text.strip() and text != former_text else own_text)


def without_license(card: bytes) -> bytes:
    matter, text = _parted(card)
    return _joined({key: value for key, value in matter.items() if key != "license"}, text)


def _joined(matter: dict[str, Any], text: str) -> bytes:
    return f"---\n{yaml.safe_dump(matter, sort_keys=False, allow_unicode=True)}---\n{text}".encode()

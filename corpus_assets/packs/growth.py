"""The manifest of a pack that new shards were appended to."""

from .manifest import Json, Manifest

_SUMMED = ("planned_tokens", "tokens", "loss_tokens", "padding", "documents", "bytes")


def appended(old: Manifest, added: Manifest) -> Manifest:
    """Put the old shards and figures before the added ones, and the old pack into the history."""
    splits = old.json["splits"]
    step = {"id": old.id, "shards": {name: len(each.shards) for name, each in old.splits.items()}}
    growth = old.json.get("growth") or {"history": []}
    rewritten = {key: growth[key] for key in growth.keys() & {"rewritten"}}
    return added.replaced(
        splits={name: _joined(splits.get(name), new) for name, new in added.json["splits"].items()},
        growth=added.json["growth"] | {"history": [*growth["history"], step], **rewritten},
    )


def adds_nothing(added: Manifest, old: Manifest) -> bool:
    is_alike = all(added.json[key] == old.json[key] for key in ("ledger", "recipe", "sources"))
    return is_alike and not any(split.shards for split in added.splits.values())


def _joined(old: Json | None, new: Json) -> Json:
    if old is None:
        return new
    if "loss_tokens" in new and "loss_tokens" not in old:  # those of the old shards are not known
        new = _uncounted(new) | {"sources": {n: _uncounted(e) for n, e in new["sources"].items()}}
    sources = {}
    for name, entry in new["sources"].items():
        before = old["sources"].get(name, {})
        sources[name] = entry = entry | _sums(before, entry)
        entry["available_tokens"] += before.get("tokens", 0)
        entry["epochs"] = round(entry["tokens"] / max(entry["available_tokens"], 1), 6)
    return new | _sums(old, new) | {"sources": sources, "shards": old["shards"] + new["shards"]}


def _uncounted(entry: Json) -> Json:
    return {key: value for key, value in entry.items() if key != "loss_tokens"}


def _sums(old: Json, new: Json) -> dict[str, int]:
    return {key: old.get(key, 0) + new[key] for key in _SUMMED if key in new}

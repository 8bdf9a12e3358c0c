"""The data card: a pack's README, with the front matter that the Hugging Face Hub reads.

It is made from the manifest alone, so it holds no document's text, no path and no time.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import yaml

from corpus_assets.formats.format import FORMATS
from corpus_assets.packs.manifest import TRAIN, Manifest

_HUB_LICENSE = re.compile(r"[a-z0-9][a-z0-9.-]*")
_SIZES = ("1K", "10K", "100K", "1M", "10M", "100M", "1B", "10B", "100B", "1T")


def data_card(manifest: Manifest) -> str:
    warnings = list(FORMATS[manifest.format].warnings(manifest))
    sections = [
        f"---\n{_yaml(_front_matter(manifest))}---",
        f"# {_plain(_title(manifest))}",
        _summary(manifest),
        *(["## Warnings", *map(_plain, warnings)] if warnings else []),
        "## Loading",
        _fenced(FORMATS[manifest.format].usage(manifest), "python"),
        "## Mixture",
        _mixture(manifest),
        *_earlier_packs(manifest),
        *_slices(manifest),
        *_unknown_words(manifest),
        *_chats(manifest),
        "## Sources",
        _sources(manifest),
        *_models(manifest),
        "## Ledger",
        "Every row that was read is either kept or counted under the reason that dropped it. "
        "Kept documents were available to this pack, in all of its splits.",
        _ledger(manifest),
        "## Recipe",
        "Options at their defaults are left out.",
        _fenced(_yaml(manifest.written_recipe).rstrip("\n"), "yaml"),
    ]
    return "\n\n".join(sections) + "\n"


def _title(manifest: Manifest) -> str:
    return f"{manifest.recipe.name}: {manifest.name}"


def _front_matter(manifest: Manifest) -> dict[str, Any]:
    sources = [manifest.sources.get(name, {}) for name in _sources_in_use(manifest)]
    licenses = sorted({source.get("license", "") for source in sources})
    documents = sum(split.documents for split in manifest.splits.values())
    matter: dict[str, Any] = {"pretty_name": _title(manifest)}
    # A list that left out one source's licence would claim more than is known.
    if licenses and all(map(_HUB_LICENSE.fullmatch, licenses)):
        matter["license"] = licenses
    if datasets := sorted({source["dataset"] for source in sources if "dataset" in source}):
        matter["source_datasets"] = datasets
    matter |= {"size_categories": [_size_category(documents)], "tags": ["corpus-assets"]}
    return matter | (FORMATS[manifest.format].front_matter(manifest) or {"viewer": False})


def _sources_in_use(manifest: Manifest) -> list[str]:
    """List those that gave documents, and those from which a model wrote any."""
    splits = manifest.splits.values()
    used = {n for n in manifest.ledger if any(split.by_source("documents")[n] for split in splits)}
    for name, generated in reversed(manifest.generated.items()):
        used |= {generated.parent} if name in used else set()
    return [name for name in manifest.ledger if name in used]


def _size_category(documents: int) -> str:
    band = len(str(documents)) - 3
    if band < 1:
        return "n<1K"
    return f"{_SIZES[band - 1]}<n<{_SIZES[band]}" if band < len(_SIZES) else "n>1T"


def _summary(manifest: Manifest) -> str:
    splits = manifest.splits.values()
    tokens, documents = sum(each.tokens for each in splits), sum(each.documents for each in splits)
    rows = f", in rows of {manifest.seq_len:,}" if manifest.seq_len else ""
    return (
        f"{tokens:,} tokens in {documents:,} documents, in the `{manifest.format}` format"
        f"{rows}, with a vocabulary of {manifest.tokenizer.vocab_size:,} ids. "
        "Made with Corpus Assets.\n\n"
        "`manifest.json` lists every file with its SHA-256, and `corpus verify .` checks a copy "
        "against it. Each shard's spans say which document lies where, and `corpus trace` follows "
        "them from a token back to its source row."
    )


def _mixture(manifest: Manifest) -> str:
    rows, weighs = [], manifest.splits[TRAIN].has_context
    for name, split in manifest.splits.items():
        planned = sum(each.planned_tokens for each in split.sources.values())
        for source, each in split.sources.items():
            is_train = name == TRAIN and planned
            counts = [f"{each.documents:,}", f"{each.tokens:,}"]
            counts += [f"{each.loss_tokens or 0:,}"] * weighs
            shares = [
                f"{each.tokens / max(split.tokens, 1):.1%}",
                f"{each.planned_tokens / planned:.1%}" if is_train else "",
                f"{each.epochs:.2f}" if is_train else "",
            ]
            rows.append([name, source, *counts, *shares])
    header = (
        "Split",
        "Source",
        "Documents",
        "Tokens",
        *["With loss"] * weighs,
        "Share",
        "Planned",
        "Epochs",
    )
    return _table(header, rows, texts=2)


def _earlier_packs(manifest: Manifest) -> Iterator[str]:
    if named := [f"`{each.id}`" for each in manifest.after]:
        yield f"It trains on no document of the packs that it comes after: {', '.join(named)}."
    if earlier := manifest.appended_to:
        yield f"It was appended to the pack `{earlier}`, whose shards are its first, unchanged."


def _slices(manifest: Manifest) -> Iterator[str]:
    rows = []
    for name, entry in manifest.splits[TRAIN].sources.items():
        if about := entry.slice:
            ranks = "{:.4g}% to {:.4g}%".format(*(100 * n for n in about.top or (0, 1)))
            ends = "" if about.lowest is None else f"{about.highest:.4g} to {about.lowest:.4g}"
            by = about.by and f"{ranks} by {about.by}"
            texts = [name, str(entry.source), about.where or "", by or "", ends]
            rows.append([*texts, f"{about.documents:,}"])
    if rows:
        yield "Some of these are slices of a source. Held-out splits are the whole source's."
        yield _table(("Slice", "Source", "Where", "Ranks", "Scores", "Documents"), rows, texts=5)


def _unknown_words(manifest: Manifest) -> Iterator[str]:
    for source, sides in manifest.tokenizer.unknown_shares.items():
        shares = (f"{share:.1%} of the {side} side" for side, share in sides.items())
        yield f"Unknown words in {_plain(source)}: {', '.join(shares)}."


def _chats(manifest: Manifest) -> Iterator[str]:
    if not (chats := manifest.chats):
        return
    yield "## Chats"
    if {entry.template for entry in chats.values()} == {"default"}:
        yield "The chat template in `tokenizer_config.json` is the one that wrote them."
    else:
        yield (
            "They were written with several chat templates. `tokenizer_config.json` holds each "
            "under the name below, and `apply_chat_template` takes `default` unless told otherwise."
        )
    rows = [
        [
            source,
            entry.template,
            ", ".join(f"{note}: {count:,}" for note, count in entry.notes.items()),
            f"{entry.encoded:,}",
        ]
        for source, entry in chats.items()
    ]
    yield _table(("Source", "Template", "Notes", "Chats encoded"), rows, texts=3)


def _sources(manifest: Manifest) -> str:
    rows = []
    for name in manifest.ledger:
        known = manifest.sources.get(name, {})
        dataset, revision = known.get("dataset", "see the recipe"), known.get("revision", "")
        rows.append([name, dataset, revision, known.get("license", "not known")])
    return _table(("Source", "Dataset", "Pinned revision", "Licence"), rows, texts=4)


def _models(manifest: Manifest) -> Iterator[str]:
    for name, each in manifest.generated.items():
        yield _plain(f"The model {each.model} wrote {name}, from the documents of {each.parent}.")
    for name, scorer in manifest.recipe.scorers.items():
        if "ask" in scorer:
            model = manifest.recipe.models[scorer["ask"]]["name"]
            how = "are" if "distill" not in scorer else "come from a classifier whose examples were"
            yield _plain(f"The scores of {name} {how} model-labelled, by {model}.")


def _ledger(manifest: Manifest) -> str:
    rows = []
    for source, entry in manifest.ledger.items():
        dropped = sorted(entry.dropped.items(), key=lambda drop: -drop[1])
        for fate, count in [("read", entry.read), *dropped, ("kept", entry.kept)]:
            rows.append([source, fate, f"{count:,}", f"{count / max(entry.read, 1):.1%}"])
    return _table(("Source", "Fate", "Documents", "Share"), rows, texts=2)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]], texts: int) -> str:
    """The first `texts` columns hold text, and the rest hold numbers."""
    rule = ["---"] * texts + ["---:"] * (len(header) - texts)
    lines = [header, rule, *([*map(_plain, row[:texts]), *row[texts:]] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _plain(text: str) -> str:
    """Markdown that reads as this text, on one line. A "_" inside a word marks nothing."""
    line = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    return re.sub(r"[\\`*\[\]<>|&~$#!]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", line)


def _fenced(code: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}{language}\n{code}\n{fence}"


def _yaml(value: object) -> str:
    return yaml.safe_dump(value, sort_keys=False, allow_unicode=True, width=100)

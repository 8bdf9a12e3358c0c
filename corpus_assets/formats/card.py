"""The data card: a pack's README."""

from collections.abc import Iterable

from corpus_assets.formats.format import FORMATS, Manifest


def data_card(manifest: Manifest) -> str:
    splits = [
        (split, source, f"{each['documents']:,}", f"{each['tokens']:,}")
        for split, entry in manifest["splits"].items()
        for source, each in entry["sources"].items()
    ]
    ledger = [
        (source, fate, f"{count:,}")
        for source, entry in manifest["ledger"].items()
        for fate, count in {
            "read": entry["read"],
            **entry["dropped"],
            "kept": entry["kept"],
        }.items()
    ]
    sections = [
        f"# {manifest['recipe']['name']}: {manifest['name']}",
        f"Training data in the `{manifest['format']}` format, made with Corpus Assets. "
        "`manifest.json` lists every file with its SHA-256, and holds the recipe.",
        f"## Loading\n\n```python\n{FORMATS[manifest['format']].usage(manifest)}\n```",
        "## Contents\n\n" + _table(("Split", "Source", "Documents", "Tokens"), splits),
        "## Ledger\n\n" + _table(("Source", "Fate", "Documents"), ledger),
    ]
    return "\n\n".join(sections) + "\n"


def _table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = [header, ("---",) * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)

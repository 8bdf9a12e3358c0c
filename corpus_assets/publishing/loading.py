"""The lines that load a pack from the Hub.

They name the pack's own files, so they stay right whatever is published there later.
"""

import json
import re
from fnmatch import fnmatchcase
from pathlib import Path

from corpus_assets.formats.format import FORMATS
from corpus_assets.packs.pack import Pack
from corpus_assets.recipe.sections.publish import HUB_URL


def loading_lines(pack: str | Path, url: str) -> list[str]:
    """Python, for the pack's copy at `url`. None where it is not on the Hub."""
    if not (found := HUB_URL.fullmatch(url)):
        return []
    manifest = Pack.open(pack).manifest
    repository, folder = found[1], "/".join(filter(None, found[2].split("/")))
    configs = FORMATS[manifest.format].front_matter(manifest).get("configs")
    if not (configs and (splits := configs[0]["data_files"])):
        return [
            "from huggingface_hub import snapshot_download",
            f'root = snapshot_download({_quoted(repository)}, repo_type="dataset",',
            f"    allow_patterns={_quoted(f'{folder}/*')})",
            f"folder = root + {_quoted(f'/{folder}')}  # its README.md says how to load it",
        ]
    reader = "parquet" if splits[0]["path"][0].endswith(".parquet") else "json"
    lines = [
        "from datasets import load_dataset",
        f"pack = {_quoted(f'hf://datasets/{repository}/{folder}/')}",
        f'rows = load_dataset("{reader}", data_files={{',
    ]
    for split in splits:
        patterns = _patterns(split["path"], list(manifest.sha256))
        named = ", ".join(f"pack + {_quoted(pattern)}" for pattern in patterns)
        lines.append(f"    {_quoted(split['split'])}: [{named}],")
    return [*lines, "})"]


def _patterns(wanted: list[str], files: list[str]) -> list[str]:
    """One glob, where that finds just the wanted files, in their order."""
    glob = re.sub(r"\d+(?=\.[^/]*$)", "*[0-9]", wanted[0], count=1)
    is_exact = sorted(file for file in files if fnmatchcase(file, glob)) == wanted
    return [glob] if is_exact else wanted


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)

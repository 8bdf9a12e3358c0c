"""Takes a ready tokenizer into the store, and tells its start, end and pad tokens."""

import json
from pathlib import Path
from typing import Any

from corpus_assets.errors import DataError, RecipeError, suggest
from corpus_assets.packs.tokenizer import CONFIG_FILE, TOKENIZER_FILE
from corpus_assets.recipe.sections.tokenizer import LoadTokenizer
from corpus_assets.store.results import Stats
from corpus_assets.tokenization.encoder import Encoder
from corpus_assets.tokenization.files import token_ids, write_tokenizer
from corpus_assets.tokenization.markers import known_markers
from corpus_assets.tokenization.tokenizer.classic import to_classic
from corpus_assets.tokenization.tokenizer.contradictions import find_contradiction
from corpus_assets.tokenization.tokenizer.locate import (
    MODEL_CONFIGS,
    TEMPLATE_FILES,
    HubFiles,
    LocalFiles,
)

VERSION = 4


def load_tokenizer(
    files: LocalFiles | HubFiles, identity: object, options: LoadTokenizer, out: Path
) -> Stats:
    paths = files.fetch()
    found = {name: _read_json(path) for name, path in paths.items() if name.endswith(".json")}
    if files.identity() != identity:
        raise DataError(f"{options.load} changed while it was read. Build again.", "load")
    spec = {**_classic(found[TOKENIZER_FILE], options.load), "truncation": None, "padding": None}
    try:
        if cause := find_contradiction(spec):
            raise ValueError(cause)
        ids = token_ids(spec)
        leading = Encoder(spec).leading_ids()
    except Exception as error:  # tokenizers raises bare exceptions
        cause = f"it lacks the key {error}" if isinstance(error, KeyError) else str(error)
        raise DataError(
            f"{options.load} is not a sound tokenizer.json: {cause.rstrip('.')}. Fetch or save it "
            "again.",
            "load",
        ) from None
    names = {number: token for token, number in ids.items()}
    specials = [token["content"] for token in spec.get("added_tokens") or ()]

    def token(role: str) -> str | None:
        given: str | None = getattr(options, role)
        if given is not None and given not in ids:
            raise RecipeError(
                f'The tokenizer has no token "{given}". {suggest(given, specials[:20])}', role
            )
        return given or _stated_token(role, found, ids, names)

    eos = token("eos")
    if eos is None and (stated_eos := found.get(CONFIG_FILE, {}).get("eos_token")):
        raise DataError(
            f"The {CONFIG_FILE} of {options.load} names the end token {stated_eos!r:.80}, which "
            f'its {TOKENIZER_FILE} lacks. Set "eos:" on the tokenizer, or save it again.',
            "load",
        )
    if eos is None:
        raise RecipeError(
            f'The files of {options.load} do not say which token ends a document. Set "eos:" '
            f"on the tokenizer. Its added tokens: {', '.join(specials[:20]) or 'none'}.",
            "load",
        )
    if options.bos is None:
        bos = names[leading[0]] if leading else None
    else:
        bos = None if options.bos.lower() == "none" else token("bos")
    template = _saved_templates(paths) or found.get(CONFIG_FILE, {}).get("chat_template")
    pad = token("pad") or eos
    roles = ("bos", "unk", "sep", "cls", "mask")
    others = {f"{role}_token": _stated_token(role, found, ids, names) for role in roles}
    stated = {key: value for key, value in others.items() if value}
    stats = write_tokenizer(
        out, spec, bos=bos, eos=eos, pad=pad, chat_template=template, stated=stated
    )
    stops = [name for name in _stop_tokens(found, names) if name in specials]
    return stats | {"markers": known_markers(specials), "stops": stops}


def _stop_tokens(found: dict[str, dict[str, Any]], names: dict[int, str]) -> list[str]:
    """Where the model's own files have generation stop."""
    stated = (found.get(file, {}).get("eos_token_id") for file in MODEL_CONFIGS)
    numbers: Any = next((each for each in stated if each is not None), [])
    listed = numbers if isinstance(numbers, list) else [numbers]
    return [names[number] for number in listed if isinstance(number, int) and number in names]


def _saved_templates(paths: dict[str, Path]) -> str | list[dict[str, str]]:
    """The templates that have files of their own, as a tokenizer_config.json holds them."""
    saved = [
        {"name": name, "template": _read_template(paths[file])}
        for name, file in TEMPLATE_FILES.items()
        if file in paths
    ]
    return saved[0]["template"] if [each["name"] for each in saved] == ["default"] else saved


def _read_template(path: Path) -> str:
    try:
        return path.read_text("utf-8")
    except UnicodeDecodeError:
        raise DataError(f"{path} is not UTF-8. Save it again in that encoding.", "load") from None


def _classic(spec: dict[str, Any], name: str) -> dict[str, Any]:
    if spec.get("version", "1.0") == "1.0":
        return spec
    try:
        return to_classic(spec)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise DataError(
            f"{name} is not in the classic format that transformers reads, and cannot be put into "
            f"it ({error}). Load the tokenizer.json that it was made from.",
            "load",
        ) from None


def _stated_token(
    role: str, found: dict[str, dict[str, Any]], ids: dict[str, int], names: dict[int, str]
) -> str | None:
    for file in (CONFIG_FILE, "special_tokens_map.json"):
        stated = found.get(file, {}).get(f"{role}_token")
        stated = stated.get("content") if isinstance(stated, dict) else stated
        if isinstance(stated, str) and stated in ids:
            return stated
    number = found.get("config.json", {}).get(f"{role}_token_id")
    return names.get(number) if isinstance(number, int) else None


def _read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        content = None
    if not isinstance(content, dict):
        raise DataError(f"{path} is not a JSON object. Fetch or save it again.", "load")
    return content

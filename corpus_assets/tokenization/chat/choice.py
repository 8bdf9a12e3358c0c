"""Which chat template a source is written with, and which ones a pack ships."""

import json
from pathlib import Path

from corpus_assets.errors import RecipeError, suggest
from corpus_assets.recipe.sections.encoding import BUILT_IN_TEMPLATES
from corpus_assets.recipe.sections.source import SourceOptions
from corpus_assets.recipe.sections.tokenizer import CHATML_TOKENS
from corpus_assets.store.results import Part
from corpus_assets.tokenization.chat.builtin import CHATML, SPEAKERS
from corpus_assets.tokenization.files import read_config

Templates = dict[str, str]
"""Jinja sources by name: `default`, and `tool_use` where a tokenizer has that too."""


NO_TEMPLATE = (
    'This tokenizer has no chat template. Set "chat_template" to speakers or a Jinja file.'
)


def chat_templates(options: SourceOptions, tokenizer: Part, base: Path) -> Templates:
    """Give none where the tokenizer has none, and the source's rows may be strings."""
    given = options.chat_template
    if given == "speakers":
        return {"default": SPEAKERS}
    if given == "chatml":
        if not tokenizer.stats["markers"]["chatml"]:
            raise RecipeError(
                f"ChatML needs the tokens {' and '.join(CHATML_TOKENS)}, which this tokenizer "
                'lacks. Set "chat_template: speakers", or train a tokenizer.',
                "chat_template",
            )
        return {"default": CHATML}
    templates = _own_templates(tokenizer) if given is None else {"default": _read(given, base)}
    if not (templates or options.fields.has_prompt):
        chatml = "speakers, chatml" if tokenizer.stats["markers"]["chatml"] else "speakers"
        raise RecipeError(NO_TEMPLATE.replace("speakers", chatml), "messages")
    for source in templates.values():
        _require_valid(source, given or "The tokenizer's chat template")
    return templates


def _own_templates(tokenizer: Part) -> Templates:
    stated = read_config(tokenizer.folder).get("chat_template")
    listed = stated if isinstance(stated, list) else [{"name": "default", "template": stated}]
    templates = {
        each["name"]: each["template"]
        for each in listed
        if isinstance(each, dict)
        and each.get("name") in ("default", "tool_use")
        and isinstance(each.get("template"), str)
    }
    return templates if "default" in templates else {}


def _read(given: str, base: Path) -> str:
    try:
        return (base / Path(given).expanduser()).read_text("utf-8-sig")
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else "It is not UTF-8"
        raise RecipeError(
            f'The template file "{given[:80]}" cannot be read: {cause}. Paths are relative to the '
            f"recipe. Some templates need no file. {suggest(given, BUILT_IN_TEMPLATES)}",
            "chat_template",
        ) from None


def _require_valid(source: str, name: str) -> None:
    from jinja2 import TemplateSyntaxError

    from corpus_assets.tokenization.chat.template import open_template

    try:
        open_template(source)
    except TemplateSyntaxError as error:
        raise RecipeError(
            f"{name}, line {error.lineno}, is not valid Jinja: {error.message} Mend it, or name "
            'another template with "chat_template".',
            "chat_template",
        ) from None


def shipped_names(by_source: dict[str, Templates]) -> dict[str, str]:
    """The name under which a pack ships each source's template. The first source's is `default`."""
    first = next(iter(by_source.values()))
    return {
        source: "default" if own == first else f"source_{source}"
        for source, own in by_source.items()
    }


def shipped_config(tokenizer: Path, by_source: dict[str, Templates]) -> str:
    """The tokenizer's config, with the templates that wrote a pack's chats in place of its own."""
    config, names = read_config(tokenizer), shipped_names(by_source)
    named = {}
    for source, own in by_source.items():
        for use, template in own.items():
            key = "_".join(part for part in (names[source], use) if part != "default")
            named[key or "default"] = template
    listed = [{"name": name, "template": template} for name, template in named.items()]
    shipped = named["default"] if len(named) == 1 else listed
    return json.dumps(config | {"chat_template": shipped}, indent=2) + "\n"

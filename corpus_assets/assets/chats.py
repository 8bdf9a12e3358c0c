"""Chats in the graph: their `tokens/<s>`, and what a pack says and ships about them."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

from corpus_assets.assets.tokens import TokensAsset
from corpus_assets.errors import DataError
from corpus_assets.packs.tokenizer import CONFIG_FILE
from corpus_assets.pipeline.partitions import Outputs
from corpus_assets.pipeline.project import Project
from corpus_assets.recipe.model import Recipe
from corpus_assets.schemas.tables import add_counts
from corpus_assets.schemas.tokens import Vocabulary
from corpus_assets.store.results import Part, Stats
from corpus_assets.tokenization.chat.choice import chat_templates, shipped_config, shipped_names
from corpus_assets.tokenization.chat.notes import TEMPLATE_FAILED, note_sentences
from corpus_assets.tokenization.chat.prompts import PROMPTS_VERSION, encode_prompts
from corpus_assets.tokenization.chat.stage import CHATS_VERSION, encode_chats
from corpus_assets.tokenization.stage import VERSION, Encoding

ANOTHER_TEMPLATE = (
    'Set another template: "chat_template: chatml" writes every role, call and piece of reasoning.'
)


class ChatTokens(TokensAsset):
    encode = staticmethod(encode_chats)

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"version": [VERSION, CHATS_VERSION]}

    def prepare(self, tokenizer: Part, vocabulary: Vocabulary) -> Encoding:
        # transformers adds no start token to a chat, so only a recipe that names one gets it.
        names_bos = bool(getattr(self.recipe.tokenizer, "bos", None))
        return replace(
            super().prepare(tokenizer, vocabulary),
            templates=chat_templates(self.source, tokenizer, self.project.base),
            stops=tuple(tokenizer.stats.get("stops", ())),
            chats_get_bos=names_bos and vocabulary.bos_id is not None,
        )


class PromptTokens(ChatTokens):
    encode = staticmethod(encode_prompts)

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"version": [VERSION, CHATS_VERSION, PROMPTS_VERSION]}

    def prepare(self, tokenizer: Part, vocabulary: Vocabulary) -> Encoding:
        options = self._options.model_copy(update={"loss": self._options.loss or "assistant"})
        return replace(super().prepare(tokenizer, vocabulary), options=options)


def require_few_unencoded(recipe: Recipe, upstream: Outputs) -> None:
    """Chats on which the template fails are bad rows too, counted over all shards."""
    for name, source in recipe.sources.items():
        parts = [p.stats for p in upstream.all(f"tokens/{name}") if "first_unencoded" in p.stats]
        failed = sum(stats["unencoded"][TEMPLATE_FAILED] for stats in parts)
        read = sum(part.stats["read"] for part in upstream.all(f"source/{name}"))
        if failed > source.max_bad_rows * read:
            firsts = "".join(f"\n  {stats['first_unencoded']}" for stats in parts[:3])
            raise DataError(
                f'The chat template cannot write {failed:,} of the {read:,} rows of source "{name}"'
                f', more than "max_bad_rows" ({source.max_bad_rows:.2%}) allows. {ANOTHER_TEMPLATE}'
                f' To leave them out, raise "max_bad_rows". Among them:{firsts}'
            )


class PackedChats(NamedTuple):
    manifest: Stats
    files: dict[str, str]  # that take the place of the tokenizer's
    warnings: list[str]


def packed_chats(project: Project, sources: Iterable[str], upstream: Outputs) -> PackedChats:
    tokenizer, options = upstream.one("tokenizer"), project.recipe.sources
    talking = [name for name in sources if options[name].fields.has_turns]
    notes = {n: add_counts(s["chats"] for s in upstream.stats(f"tokens/{n}")) for n in talking}
    templates = {
        name: chat_templates(options[name], tokenizer, project.base)
        for name in talking
        if "chats" in notes[name] or not options[name].fields.has_prompt
    }
    warnings = [each for n in talking if n not in templates for each in note_sentences(n, notes[n])]
    if not templates:
        return PackedChats({}, {}, warnings)
    names, entries = shipped_names(templates), {}
    for source, template in names.items():
        parts, counts = [part.stats for part in upstream.all(f"tokens/{source}")], notes[source]
        entries[source] = {"template": template, "encoded": counts.get("chats", 0)}
        entries[source]["notes"] = {key: n for key, n in counts.items() if key != "chats"}
        warnings += note_sentences(source, counts)
        if failed := [stats for stats in parts if "first_unencoded" in stats]:
            count = sum(stats["unencoded"][TEMPLATE_FAILED] for stats in failed)
            warnings.append(
                f'The chat template cannot write {count:,} of the chats of source "{source}", '
                f"which are set aside. The first is {failed[0]['first_unencoded']} "
                f"{ANOTHER_TEMPLATE}"
            )
    if others := [f'"{s}" as "{name}"' for s, name in names.items() if name != "default"]:
        warnings.append(
            "This pack's chats were written with several chat templates, and a model is prompted "
            f'with one. Its tokenizer has that of source "{next(iter(names))}" as the default, and '
            f"that of {', '.join(others)}."
        )
    config = shipped_config(tokenizer.folder, templates)
    return PackedChats({"chats": entries}, {CONFIG_FILE: config}, warnings)

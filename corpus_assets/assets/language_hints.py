"""What to tell someone whose source is not in the language that its steps assume."""

from collections import Counter
from collections.abc import Mapping

import pyarrow as pa
import pyarrow.parquet as pq

from corpus_assets.extras import has_extra
from corpus_assets.recipe.sections.source import SourceOptions
from corpus_assets.schemas.documents import DOCUMENTS_FILE
from corpus_assets.store.results import Part, require_sound
from corpus_assets.text.habits import ENGLISH, UNSPACED_WORDS, habits_of

SAMPLED_PARTS, SAMPLED_DOCUMENTS = 5, 20  # and so many of each part
QUALITY_STEPS = ("gopher_quality", "gopher_repetition", "c4_quality", "fineweb_quality")
_NAMES = {
    "ar": "Arabic",
    "bg": "Bulgarian",
    "bn": "Bengali",
    "cs": "Czech",
    "da": "Danish",
    "de": "German",
    "el": "Greek",
    "en": "English",
    "es": "Spanish",
    "fa": "Persian",
    "fi": "Finnish",
    "fr": "French",
    "he": "Hebrew",
    "hi": "Hindi",
    "hu": "Hungarian",
    "id": "Indonesian",
    "it": "Italian",
    "ja": "Japanese",
    "ko": "Korean",
    "nl": "Dutch",
    "pl": "Polish",
    "pt": "Portuguese",
    "ro": "Romanian",
    "ru": "Russian",
    "sv": "Swedish",
    "th": "Thai",
    "tr": "Turkish",
    "uk": "Ukrainian",
    "vi": "Vietnamese",
    "zh": "Chinese",
}


def hint_after_loss(source: SourceOptions, dropped: Mapping[str, int], read: list[Part]) -> str:
    """A sentence and a space, where naming another language would have kept more; or nothing."""
    reason = min(dropped, key=lambda reason: (-dropped[reason], reason))
    step, named = reason.partition(".")[0], source.side_languages[0]
    has_rules = any(each.name in ("fineweb", *QUALITY_STEPS) for each in source.clean)
    by_rules = has_rules and (step in (*QUALITY_STEPS, "language") or reason == "empty")
    if source.fields.is_parallel or not (by_rules or reason == "length.min_words"):
        return ""
    seems = _language_of(read) if has_extra("language") else None
    if seems is None or seems == (named or ENGLISH):
        is_english = step in QUALITY_STEPS and named in (None, ENGLISH)
        return f"{step} is made for English prose. " * is_english
    if not by_rules and (named or not habits_of(seems) & UNSPACED_WORDS):
        return ""
    name = _NAMES.get(seems, f'the language "{seems}"')
    subject = f"These rules are for {_NAMES.get(named or ENGLISH, named)}, but the" * by_rules
    setting = f'"language: {seems}"'
    fix = (
        f'write {setting} in place of "{named}"' if named else f'give it {setting}, beside "clean"'
    )
    return f"{subject or 'The'} source seems to be in {name}: {fix}. "


def _language_of(parts: list[Part]) -> str | None:
    """That of most documents in a sample, if there is one."""
    from corpus_assets.cleaning.identifier import guess_languages  # polars is slow to load

    parts = [part for part in parts if part.stats["documents"]]
    votes = Counter[str]()
    for part in parts[:: -(-len(parts) // SAMPLED_PARTS)]:
        require_sound(part.result, f"{part.section}/{DOCUMENTS_FILE}".lstrip("/"))
        texts = pq.read_table(part.folder / DOCUMENTS_FILE, columns=["text"])["text"]
        rows = pa.array(range(0, len(texts), -(-len(texts) // SAMPLED_DOCUMENTS)))
        for guesses in guess_languages(texts.take(rows)):
            code, score = next(iter(guesses.items()))
            votes[code if score > 0.5 else ""] += 1
    ((code, count),) = votes.most_common(1)
    return code if code and 2 * count > votes.total() else None


def notice_of_spaces(name: str, source: SourceOptions) -> str | None:
    """The `language` step only filters, though it looks as if it told how to count words."""
    kept = (
        code
        for step in source.clean
        if step.name == "language"
        for key in ("keep", "source", "target")
        for code in getattr(step, key)
    )
    code = next((code for code in kept if habits_of(code) & UNSPACED_WORDS), None)
    counts_words = source.chunk or any(
        getattr(step, "counts_words", False) for step in source.clean
    )
    if not (code and counts_words) or any(source.side_languages):
        return None
    example = "{source: …, target: …}" if source.fields.is_parallel else code
    return (
        f'Source "{name}" has its words counted by white space, which does not suit "{code}". '
        f'Give the source itself "language: {example}", beside "clean".'
    )

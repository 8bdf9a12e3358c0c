"""Puts the facts and the charts into the page. The template escapes all that it is given."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import jinja2
import yaml
from markupsafe import Markup

from corpus_assets import wording
from corpus_assets.assets.scores.distribution import as_score
from corpus_assets.assets.trials.pictures import pictures
from corpus_assets.packs.manifest import TRAIN, Manifest
from corpus_assets.reports.finished_build import FinishedBuild
from corpus_assets.reports.report.charts import Charts
from corpus_assets.reports.report.facts import (
    SourceFacts,
    findings,
    source_facts,
    twins_by_source,
    unfit_lengths,
)
from corpus_assets.reports.report.preferences import preference_facts
from corpus_assets.reports.report.scores import score_facts
from corpus_assets.reports.trials import verdicts
from corpus_assets.store.atomic import write_file

LEFT_OUT = {
    "doc_tokens": "outside doc_tokens",
    "overlong": "longer than a row",
    "after": "held by an earlier pack",
    "waiting": "waiting to be appended",
    "budget": "beyond the budget",
}


def write_report(build: FinishedBuild) -> Path:
    name = build.project.recipe.name
    sources = [source_facts(build, source) for source in build.sources]
    packs = {key: pack.manifest for key, pack in build.packs.items()}
    recipe: dict[str, Any] = {}
    for copy in (manifest.written_recipe for manifest in packs.values()):
        # A pack's copy has only itself, and the slices that it uses.
        own = (key for key in ("slices", "packs") if key in copy)
        recipe |= copy | {key: recipe.get(key, {}) | copy[key] for key in own}
    preferences = preference_facts(build)
    row_lengths = {manifest.seq_len for manifest in packs.values()}
    trained = (each for m in packs.values() for each in m.splits[TRAIN].sources.items())
    charts = Charts(build.sources, {n: each.source for n, each in trained if each.source})
    page = _template().render(
        name=name,
        sources=sources,
        encoded=[source for source in sources if len(source.lengths)],
        packs=packs,
        findings=list(dict.fromkeys(findings(build, sources, packs, preferences))),
        preferences=preferences,
        unfit={pack: unfit_lengths(manifest) for pack, manifest in packs.items()},
        documents=_document_stages(sources),
        tokens=_token_stages(sources, packs),
        twins=twins_by_source(build),
        longest=max((s.length_at(1) for s in sources if len(s.lengths)), default=0),
        seq_len=row_lengths.pop() if len(row_lengths) == 1 else None,
        ratios={s.name: s.bytes_per_token for s in sources if s.pool_tokens},
        mixtures={pack: _shares(manifest) for pack, manifest in packs.items()},
        left_out={pack: list(_left_out(manifest)) for pack, manifest in packs.items()},
        recipe=recipe and yaml.safe_dump(recipe, sort_keys=False, allow_unicode=True),
        splits=build.dedup.stats["shares"],
        unknown=next((manifest.tokenizer.unknown_shares for manifest in packs.values()), {}),
        assets={k: a for k, a in build.record.assets.items() if k in build.outputs.partitions},
        scores=list(score_facts(build, charts.colors)),
        charts=charts,
        trials=list(verdicts(build.project, build.outputs)),
        pictures=partial(pictures, ink="var(--ink)", paper="none"),
    )
    path = build.project.data.root / "reports" / f"{name}.html"
    write_file(path, page.encode())
    return path


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_shown,
    )
    words = ("compact", "counted", "percent", "size")
    environment.filters |= {word: getattr(wording, word) for word in words}
    environment.filters["figures"] = "{:,}".format
    environment.filters["score"] = as_score
    return environment.get_template("report.html")


def _shown(value: object) -> object:
    is_text = isinstance(value, str) and not isinstance(value, Markup)
    return wording.visible(str(value)) if is_text else value


def _document_stages(sources: list[SourceFacts]) -> dict[str, dict[str, int]]:
    return {
        "Rows read": {source.name: source.read for source in sources},
        "Readable and selected": {source.name: source.with_text for source in sources},
        "Passed cleaning": {source.name: source.cleaned for source in sources},
        "Kept after deduplication": {source.name: source.kept for source in sources},
    }


def _token_stages(
    sources: list[SourceFacts], packs: dict[str, Manifest]
) -> dict[str, dict[str, int]]:
    stages = {"Tokens kept": {source.name: source.kept_tokens for source in sources}}
    for name, manifest in packs.items():
        stages[f"Packed in {name}"] = packed = {source.name: 0 for source in sources}
        for split in manifest.splits.values():
            for source, tokens in split.by_source("tokens").items():
                packed[source] += tokens
    return stages


def _shares(manifest: Manifest) -> dict[str, tuple[float, float]]:
    """Each source's planned and actual share of the train split."""
    train = manifest.splits[TRAIN]
    planned = sum(each.planned_tokens for each in train.sources.values())
    return {
        name: (each.planned_tokens / max(planned, 1), each.tokens / max(train.tokens, 1))
        for name, each in train.sources.items()
    }


def _left_out(manifest: Manifest) -> Iterator[str]:
    for name, split in manifest.splits.items():
        for cause, words in LEFT_OUT.items():
            if count := sum(each.left_out.get(cause, 0) for each in split.sources.values()):
                yield f"Left out of {name} as {words}: {wording.counted(count, 'document')}."

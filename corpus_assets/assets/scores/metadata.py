"""What Dagster shows of scores. It is given the ids of documents, and never their text."""

from base64 import b64encode
from collections.abc import Sequence

from corpus_assets.assets.scores.distribution import (
    Distribution,
    SliceRange,
    as_score,
    of_training,
)
from corpus_assets.assets.scores.histogram import Colors, histogram
from corpus_assets.pipeline.asset import Graph, Markdown, Metadata
from corpus_assets.pipeline.partitions import Outputs
from corpus_assets.schemas.scores import scores_key
from corpus_assets.schemas.verdicts import Verdicts
from corpus_assets.store.results import is_sound
from corpus_assets.wording import visible


def score_metadata(found: Distribution, bands: Sequence[SliceRange] = ()) -> Metadata:
    if not found.scored:
        return {}
    picture = b64encode(
        histogram(found.values, bands, "Scores", Colors(), found.scored).encode()
    ).decode()
    return {
        "histogram": Markdown(f"![A histogram of the scores](data:image/svg+xml;base64,{picture})"),
        **{
            f"sample, {each.rank}": visible(
                f"{as_score(each.score)} │ {each.doc_id} │ {each.keeps}"
            )
            for each in found.samples(bands)
        },
    }


def cut_off_metadata(graph: Graph, pack: str, outputs: Outputs) -> Metadata:
    """For each score that a pack's slices use: the whole source, with their cut-offs."""
    recipe, mix = graph.project.recipe, outputs.one(f"mix/{pack}")
    slices = recipe.packs[pack].slices_of(recipe).values()
    shown: Metadata = {}
    for source, options in recipe.sources.items():
        for scorer in options.scores:
            keys = graph.documents(source), scores_key(source, scorer), "dedup"
            is_used = any(each.source == source and scorer in each.columns for each in slices)
            if not is_used or any(key not in outputs.partitions for key in keys):
                continue
            if is_sound((dedup := outputs.one("dedup")).result):
                pools, scores = map(outputs.all, keys[:2])
                found = of_training(source, pools, scores, Verdicts(dedup.folder))
                own = score_metadata(found, list(found.bands(mix, source, scorer)))
                shown |= {f"{scorer} of {source}: {key}": value for key, value in own.items()}
    return shown

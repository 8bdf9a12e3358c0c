"""All of a recipe's signatures, as the tasks that see every document take them."""

from corpus_assets.dedup.corpus import Corpus, SignedPart
from corpus_assets.pipeline.partitions import Outputs
from corpus_assets.recipe.model import Recipe
from corpus_assets.recipe.sections.source import SplitOptions
from corpus_assets.store.fingerprint import fingerprint


def signed_corpus(recipe: Recipe, upstream: Outputs) -> tuple[Corpus, str]:
    """With a hash of its parts."""
    sources = {name: source.only(SplitOptions) for name, source in recipe.sources.items()}
    parts = [(name, part) for name in sources for part in upstream.all(f"signatures/{name}")]
    signed = [SignedPart(name, p.name, p.folder, p.stats["documents"]) for name, p in parts]
    held: list[object] = [[name, p.name, p.digest] for name, p in parts]
    parents = {name: source.parent for name, source in recipe.sources.items() if source.parent}
    return Corpus(sources, signed, parents=parents), fingerprint([*held, *parents.items()])

"""What the assets of one pack share."""

from corpus_assets.assets.pack.earlier import EarlierAsset
from corpus_assets.assets.pack.growing import Growing
from corpus_assets.assets.pack.mixture_chart import mixture_chart
from corpus_assets.formats.format import FORMATS
from corpus_assets.packs.manifest import TRAIN, Split, splits_from
from corpus_assets.pipeline.asset import Asset, Graph, Markdown, Metadata, labelled
from corpus_assets.pipeline.partitions import Outputs
from corpus_assets.recipe.options import Place
from corpus_assets.store.results import Part


class OfPack(Asset):
    """An asset that each pack has one of."""

    kinds: tuple[str, ...] = ()  # its format's

    def __init__(self, graph: Graph, name: str) -> None:
        super().__init__(graph, name)
        self.options = self.recipe.packs[name]
        self.layout = self.options.layout(self.recipe)
        self.format = FORMATS[self.options.format]
        self.home = self.project.data.pack(self.recipe.name, name)
        self.kinds = self.kinds or (
            "numpy" if self.options.format == "npy" else self.options.format,
        )

    @property
    def place(self) -> Place:
        return ("packs", self.name)

    def _tokens(self, upstream: Outputs) -> dict[str, list[Part]]:
        return {name: upstream.all(f"tokens/{name}") for name in self.layout.sources}

    def _growing(self, upstream: Outputs) -> Growing | None:
        earlier = self.graph.assets.get(f"earlier/{self.name}")
        if self.options.append and isinstance(earlier, EarlierAsset):
            return earlier.growing(upstream)
        return None

    def _mixture(self, outputs: Outputs) -> Metadata:
        """Describe what the mix chose, which for a pack that grows is only the addition."""
        splits = splits_from(outputs.one(f"mix/{self.name}").stats["splits"])
        prefix = "added " * self.options.append
        return {prefix + label: value for label, value in split_metadata(splits).items()}


def split_metadata(splits: dict[str, Split]) -> Metadata:
    sources = splits[TRAIN].sources
    return {
        "documents": sum(split.documents for split in splits.values()),
        "tokens": sum(split.tokens for split in splits.values()),
        **labelled("tokens", {name: split.tokens for name, split in splits.items()}),
        **labelled("train tokens", {name: each.tokens for name, each in sources.items()}),
        "mixture": Markdown(mixture_chart(sources)),
    }

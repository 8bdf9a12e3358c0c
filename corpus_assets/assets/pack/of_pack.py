"""What the assets of one pack share."""

from functools import partial

from corpus_assets.assets.pack.earlier import EarlierAsset
from corpus_assets.assets.pack.growing import Growing
from corpus_assets.assets.pack.mixture_chart import mixture_chart
from corpus_assets.formats import columns
from corpus_assets.formats.format import FORMATS
from corpus_assets.formats.tables import RowsFormat
from corpus_assets.packs.manifest import TRAIN, Split, splits_from
from corpus_assets.pipeline.asset import Asset, Graph, Markdown, Metadata, labelled
from corpus_assets.pipeline.partitions import Outputs, Planning, Task
from corpus_assets.recipe.options import Place
from corpus_assets.schemas.documents import DOCUMENTS_FILE
from corpus_assets.store.fingerprint import fingerprint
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

    @property
    def _pools(self) -> dict[str, str]:
        """The assets from which a pack of texts takes each source's documents."""
        return (
            {} if self.format.has_ids else {n: self.graph.documents(n) for n in self.layout.sources}
        )

    @property
    def _has_own_columns(self) -> bool:
        sources = (self.recipe.sources[name] for name in self.layout.sources)
        return isinstance(self.format, RowsFormat) and (
            self.format.states_types or any(each.keep or each.fields.has_turns for each in sources)
        )

    def _columns(self, upstream: Outputs) -> Planning[columns.Columns]:
        """Find the types of a pack of texts. One that grows keeps those of its old shards."""
        tasks, last = [], growing.last if (growing := self._growing(upstream)) else None
        if last and not last.manifest.columns:
            return {}
        for name, pool in self._pools.items() if self._has_own_columns else ():
            fields = self.recipe.sources[name].fields
            for part in upstream.all(pool):
                key = fingerprint(columns.VERSION, fields.noun, part.hash_of(DOCUMENTS_FILE))
                work = partial(columns.survey, part.folder, fields)
                tasks.append(Task(f"shards/{key}", work, f"the columns of {part.name}"))
        surveys = (yield tasks) if tasks else []
        old = last.manifest.columns if last else {}
        return columns.joined(old, [each.stats for each in surveys], self.options.append)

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
    weights = {n: each.loss_tokens or 0 for n, each in sources.items() if splits[TRAIN].has_context}
    return {
        "documents": sum(split.documents for split in splits.values()),
        "tokens": sum(split.tokens for split in splits.values()),
        **labelled("tokens", {name: split.tokens for name, split in splits.items()}),
        **labelled("train tokens", {name: each.tokens for name, each in sources.items()}),
        **labelled("train loss tokens", weights),
        "mixture": Markdown(mixture_chart(sources)),
    }

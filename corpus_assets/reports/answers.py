"""What `preview` asks a model about a few documents. The answers are cached for the build."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import orjson
import pyarrow.compute as pc

from corpus_assets.asking.rounds import Questions, fill_in, sheets_of
from corpus_assets.assets.asking import Asking, Subject
from corpus_assets.assets.pool import PoolAsset
from corpus_assets.assets.scores.ask import Rater
from corpus_assets.assets.source.asset import SourceAsset
from corpus_assets.assets.source.generated import GeneratedAsset
from corpus_assets.cleaning.redaction.redact import for_display
from corpus_assets.cleaning.stage import clean_part
from corpus_assets.errors import CorpusError
from corpus_assets.pipeline.asset import Graph
from corpus_assets.pipeline.execution.failures import explain
from corpus_assets.pipeline.partitions import result_each
from corpus_assets.pipeline.sampled import run_here
from corpus_assets.reports.excerpts import spread
from corpus_assets.reports.sampling import SAMPLE_BYTES, read_some, store_sample, thin
from corpus_assets.reports.unscored import without_scores
from corpus_assets.schemas.answers import ANSWERS_FILE, QUESTIONS_FILE
from corpus_assets.schemas.tables import read_table
from corpus_assets.scoring.ratings import NO_NUMBER, rating_in
from corpus_assets.store.fingerprint import fingerprint
from corpus_assets.store.results import Part, Store, Work


@dataclass(frozen=True)
class Exchange:
    asked_by: str  # the scorer or the source
    model: str
    doc_id: str
    prompt: str  # its last turn
    answer: str | None
    fault: str | None  # why the answer would not be used
    score: float | None = None


@dataclass
class Asker:
    graph: Graph
    count: int  # of documents to ask about, for each scorer and each generated source
    scratch: Store
    spent: Counter[str] = field(default_factory=Counter)

    def generated(self, asset: GeneratedAsset) -> tuple[Part, list[Exchange]]:
        """Give a few documents of a generated source, before its cleaning."""
        pool = self._pool(asset.source.parent)
        try:
            asking, subject = without_scores(asset, pool, self.scratch)
            subject, answers, exchanges = self._ask(asset.name, asking, subject)
            (part,) = run_here(result_each([asset.conversion(subject, answers)]), self.scratch)
        except CorpusError as error:
            raise explain(error, asset) from error
        return part, exchanges

    def ratings(self, source: str) -> Iterator[Exchange]:
        for name in self.graph.project.recipe.sources[source].scores:
            if not isinstance(scorer := self.graph.assets[f"scorer/{name}"], Rater):
                continue
            try:
                exchanges = self._ask(name, scorer.asking, Subject(self._pool(source)))[2]
            except CorpusError as error:
                raise explain(error, scorer) from error
            for each in exchanges:
                if each.fault or not each.answer:
                    yield each
                elif math.isnan(score := rating_in(each.answer, scorer.options.pattern)):
                    yield replace(each, fault=NO_NUMBER)
                else:
                    yield replace(each, score=score)

    def _made(self, name: object, work: Work) -> Part:
        key = f"preview/{fingerprint(name)}"
        return Part("sample", self.scratch.find(key) or self.scratch.produce(key, work))

    def _pool(self, name: str) -> Part:
        source, pool = (self.graph.assets[f"{stage}/{name}"] for stage in ("source", "pool"))
        assert isinstance(source, SourceAsset | GeneratedAsset) and isinstance(pool, PoolAsset)
        if isinstance(source, GeneratedAsset):
            read = self.generated(source)[0]
        else:
            parts = read_some(source, self.scratch.root).parts
            sample = thin(parts, SAMPLE_BYTES, source.recipe.seed)
            read = self._made(source.key, partial(store_sample, sample))
        return self._made(pool.key, partial(clean_part, read.folder, pool.steps))

    def _ask(
        self, asker: str, asking: Asking, subject: Subject
    ) -> tuple[Subject, Part, list[Exchange]]:
        (every,) = run_here(asking.questions([subject]), self.scratch)
        askable = read_table(every.folder / QUESTIONS_FILE).filter(pc.field("key").is_valid())
        chosen = spread(askable, self.count).to_pylist()
        subject = replace(subject, rows=[each["row"] for each in chosen])
        (few,) = run_here(asking.questions([subject]), self.scratch)
        name = asking.options.ask
        questions = Questions(asking.project.data, name, asking.model, few.folder)
        with sheets_of([questions], self.scratch.root) as sheets:
            fill_in(sheets, self.spent, lambda stage, started, finished: None)
            work = partial(sheets[name].write_answers, few.folder)
            answers = self._made([name, few.digest], work)
        exchanges = []
        for asked, got in zip(
            chosen, read_table(answers.folder / ANSWERS_FILE).to_pylist(), strict=True
        ):
            fault = ": ".join(filter(None, [got["reason"], got["detail"]])) or None
            prompt = str(orjson.loads(asked["prompt"])[-1]["content"])
            exchanges.append(Exchange(asker, name, asked["doc_id"], prompt, got["answer"], fault))
        return subject, answers, exchanges


def redacted(exchange: Exchange) -> Exchange:
    texts = [exchange.doc_id, exchange.prompt, exchange.answer or "", exchange.fault or ""]
    doc_id, prompt, answer, fault = for_display(texts)
    return replace(exchange, doc_id=doc_id, prompt=prompt, answer=answer, fault=fault or None)

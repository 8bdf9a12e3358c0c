"""Warns where the verdicts leave little of a source, and names the cause."""

from collections import Counter

import pyarrow as pa

from corpus_assets.dedup.corpus import Corpus
from corpus_assets.schemas.tables import count_values
from corpus_assets.schemas.verdicts import CONTAMINATED, MOST_DROPPED


def loss_warning(corpus: Corpus, source: str, documents: int, dropped: pa.Table) -> str | None:
    """`dropped` are the verdicts on that source, which had so many `documents` after cleaning."""
    if len(dropped) <= MOST_DROPPED * documents:
        return None
    reason, count = Counter(count_values(dropped["reason"])).most_common(1)[0]
    lost = (
        f'Source "{source}" loses {len(dropped):,} of its {documents:,} documents, '
        f"{count:,} of them as {reason}."
    )
    if reason.startswith(CONTAMINATED):
        return f"{lost} Is it the benchmark itself, or do the items share boilerplate with it?"
    twins = dropped["twin"].drop_null().to_numpy()
    winner, _ = max(
        corpus.source_spans(), key=lambda s: ((twins >= s[1].start) & (twins < s[1].stop)).sum()
    )
    if winner == source:
        return f'{lost} They repeat each other. Does its "text" name the right column?'
    return f'{lost} Most repeat those of "{winner}", which takes precedence.'

"""What `plan` and `preview` would ask about a sample, whose scores only a build gives."""

from dataclasses import replace
from functools import partial

import numpy as np

from corpus_assets.assets.asking import Asking, Subject
from corpus_assets.assets.source.generated import GeneratedAsset
from corpus_assets.schemas.scores import write_scores
from corpus_assets.store.fingerprint import fingerprint
from corpus_assets.store.results import Part, Store


def without_scores(asset: GeneratedAsset, pool: Part, scratch: Store) -> tuple[Asking, Subject]:
    """Give no document a score, and leave out a `where` that needs one."""
    asking, count = asset.asking, pool.stats["documents"]
    if asset.selects_by_scores:
        asking = replace(asking, where=None)
    work = partial(write_scores, np.full(count, np.nan))
    blank = Part(pool.name, scratch.produce(f"scores/{fingerprint(count)}", work))
    return asking, Subject(pool, dict.fromkeys(asset.scores, blank))

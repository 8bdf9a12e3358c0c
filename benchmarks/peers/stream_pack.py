"""Reads one shuffled epoch of a `litdata` pack from its URL, with our reader or with LitData's."""

import json
import os
import sys
import time

import litdata
import litdata.streaming.downloader
import obstore  # noqa: F401 - both use it, and neither's imports are timed
from torch.utils.data import DataLoader

import corpus_packs.rows

BATCH = 32
litdata.streaming.downloader._OBSTORE_CLIENT_OPTIONS["allow_http"] = True  # for loopback

reader, url, seq_len = sys.argv[1:]
cache, size = os.environ["CORPUS_CACHE"], int(os.environ["CORPUS_CACHE_SIZE"])
started, first, count = time.monotonic(), None, 0
if reader == "ours":
    rows = corpus_packs.rows.open_pack(url, cache=cache, cache_size=size)
    batches = rows.order(batch_size=BATCH)
    loader = DataLoader(rows, batch_sampler=batches)
else:
    rows = litdata.StreamingDataset(
        f"{url}/train",
        cache_dir=cache,
        max_cache_size=size,
        item_loader=litdata.TokensLoader(int(seq_len)),
        shuffle=True,
    )
    loader = litdata.StreamingDataLoader(rows, batch_size=BATCH, drop_last=True)
for batch in loader:
    first = first or time.monotonic() - started
    count += len(batch)
print(json.dumps({"first": first, "epoch": time.monotonic() - started, "rows": count}))

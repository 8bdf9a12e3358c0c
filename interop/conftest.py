"""These tests run in the readers' own environment: see interop/run."""

import os

from corpus_assets_tests.conftest import bucket, gpt2, hub_tokenizer, minio, samples, shop

__all__ = ["bucket", "gpt2", "hub_tokenizer", "minio", "samples", "shop"]

# One thread, since torch's spin while they wait and crawl on a busy machine.
os.environ |= {"LITDATA_DISABLE_VERSION_CHECK": "1", "OMP_NUM_THREADS": "1"}

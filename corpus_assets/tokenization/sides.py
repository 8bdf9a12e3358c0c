"""Reads the two sides of pairs from a pool, and nothing else of their segments."""

import pyarrow as pa

SEGMENT_TEXTS = "segments.list.element.text"


def segment_texts(documents: pa.Table) -> pa.Array:
    """Each pair's source side and then its target."""
    return documents["segments"].combine_chunks().flatten().field("text")

"""Arrow files (Feather) and streams, as `save_to_disk` writes. Memory follows one record batch."""

import io
import itertools
from collections.abc import Iterator
from typing import BinaryIO, cast

import numpy as np
import pyarrow as pa

from corpus_assets.sources.io.streams import chunks_of, from_chunks, seekable
from corpus_assets.sources.io.tabular import (
    FIRST_ROWS,
    bounded,
    next_batch_size,
    reporting_damage,
    rows_of,
    stored_paths,
)
from corpus_assets.sources.pieces import Rows
from corpus_assets.sources.reader import Cut, Reader, Request

FILE_MAGIC, STREAM_MAGIC = b"ARROW1\0\0", b"\xff\xff\xff\xff"


class Arrow(Reader):
    extensions = (".arrow", ".arrows", ".feather", ".ipc")
    binary = True

    def confidence(self, head: bytes) -> int:
        return 2 * head.startswith((FILE_MAGIC, STREAM_MAGIC))

    def read(self, stream: BinaryIO, cut: Cut, request: Request) -> Iterator[Rows]:
        record, size = 1, FIRST_ROWS
        with reporting_damage(request, "Arrow"):
            for whole in _batches(stream):
                names = dict.fromkeys(path[0] for path in stored_paths(whole.schema, request))
                whole = whole.select([whole.schema.names.index(name) for name in names])
                whole.validate()
                while len(whole):
                    batch, whole = whole[:size], whole[size:]
                    rows = rows_of(batch, np.arange(record, record + len(batch)), request)
                    record, size = record + len(batch), next_batch_size(rows, request)
                    yield from bounded(rows)


def _batches(stream: BinaryIO) -> Iterator[pa.RecordBatch]:
    options = pa.ipc.IpcReadOptions(use_threads=False)
    magic = stream.read(len(FILE_MAGIC))
    if magic == FILE_MAGIC and stream.seekable():
        stream.seek(0)
    else:
        stream = from_chunks(itertools.chain([magic], chunks_of(stream, 1 << 20)))
    if magic == FILE_MAGIC:
        with seekable(stream) as source:
            file = pa.ipc.open_file(source, options=options)
            yield from map(file.get_batch, range(file.num_record_batches))
    else:
        while cast(io.BufferedReader, stream).peek(1):  # streams may have been joined with cat
            yield from pa.ipc.open_stream(stream, options=options)

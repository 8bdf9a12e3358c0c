"""Arrow files (Feather) and streams, as `save_to_disk` writes. Memory follows one record batch."""

import itertools
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from corpus_assets.sources.pieces import Rows
from corpus_assets.sources.reader import Cut, Reader, Request
from corpus_assets.sources.streams import chunks_of, from_chunks, seekable
from corpus_assets.sources.tabular import reporting_damage, rows_of, stored_paths

FILE_MAGIC, STREAM_MAGIC = b"ARROW1\0\0", b"\xff\xff\xff\xff"


class Arrow(Reader):
    extensions = (".arrow", ".arrows", ".feather", ".ipc")
    binary = True

    def confidence(self, head: bytes) -> int:
        return 2 * head.startswith((FILE_MAGIC, STREAM_MAGIC))

    def read(self, stream: BinaryIO, cut: Cut, request: Request) -> Iterator[Rows]:
        record = 1
        with reporting_damage(request, "Arrow"):
            for whole in _batches(stream):
                names = dict.fromkeys(path[0] for path in stored_paths(whole.schema, request))
                whole = whole.select([whole.schema.names.index(name) for name in names])
                whole.validate()
                step = max(len(whole) * request.batch_bytes // max(whole.nbytes, 1) // 2, 1)
                for start in range(0, len(whole), step):
                    batch = whole.slice(start, step)
                    yield rows_of(batch, np.arange(record, record + len(batch)), request)
                    record += len(batch)


def _batches(stream: BinaryIO) -> Iterator[pa.RecordBatch]:
    options = pa.ipc.IpcReadOptions(use_threads=False)
    magic = stream.read(len(FILE_MAGIC))
    if stream.seekable():
        stream.seek(0)
    else:
        stream = from_chunks(itertools.chain([magic], chunks_of(stream)))
    if magic == FILE_MAGIC:
        with seekable(stream) as source:
            file = pa.ipc.open_file(source, options=options)
            yield from map(file.get_batch, range(file.num_record_batches))
    else:
        yield from pa.ipc.open_stream(stream, options=options)


PLUGIN = Arrow()

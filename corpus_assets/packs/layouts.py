"""How each format lays a shard out on disk, as far as reading it takes."""

import json
import struct
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.parquet as pq

from .arrays import NO_LOSS, Counts, Ids, Labels, Mask, in_second, little
from .errors import MEND, DataError
from .files import Files
from .manifest import Entry, Json, Manifest
from .records import decode_records


class Stored(NamedTuple):
    """One shard's files."""

    manifest: Manifest
    entry: Entry
    files: Files

    def path(self, role: str = "tokens") -> Path:
        return self.files.path(self.entry[role])

    def mapped(self, dtype: npt.DTypeLike, role: str = "tokens", at: int = 0) -> npt.NDArray[Any]:
        """Map a file's bare values, from a byte on."""
        path = self.path(role)
        try:
            return np.asarray(np.memmap(path, little(dtype), "r", at))
        except ValueError:
            raise self._damaged(role) from None

    def require(self, is_intact: object, role: str = "tokens") -> None:
        """Stop unless a file is as its header or its index describes it."""
        if not is_intact:
            raise self._damaged(role)

    def _damaged(self, role: str) -> DataError:
        return DataError(f"{self.files.folder / self.entry[role]} is cut short or damaged. {MEND}")


class Layout:
    """Bare little-endian ids, as nanoGPT has them."""

    has_ids = True
    separator_first = False  # whether a document with no start token has its end token in front

    def ids(self, shard: Stored) -> Ids:
        return shard.mapped(shard.manifest.dtype)

    def mask(self, shard: Stored) -> Mask | None:
        return None

    def labels(self, shard: Stored) -> Labels | None:
        return None

    def source_lengths(self, shard: Stored) -> Counts | None:
        return None

    def count_rows(self, shard: Stored) -> int | None:
        """Count rows without the ids, where those cannot be mapped."""
        return None


class Npy(Layout):
    def ids(self, shard: Stored, role: str = "tokens") -> Ids:
        array = np.load(shard.path(role), mmap_mode="r", allow_pickle=False)
        return np.asarray(array).reshape(-1)

    def mask(self, shard: Stored) -> Mask | None:
        return self.ids(shard, "mask") if "mask" in shard.entry else None


class LitData(Layout):
    """A count of rows, an offset for each and for the end, and the ids."""

    @staticmethod
    def header_bytes(rows: int) -> int:
        return 4 * (rows + 2)

    def ids(self, shard: Stored) -> Ids:
        rows = int(np.fromfile(shard.path(), "<u4", 1).sum())
        ids = shard.mapped(shard.manifest.dtype, at=self.header_bytes(rows))
        shard.require(len(ids) == rows * (shard.manifest.seq_len or 0))
        return ids


class Megatron(Layout):
    """Bare ids, and an index: a header, and each document's length, offset and number."""

    _HEADER = struct.Struct("<9sQBQQ")

    @classmethod
    def header(cls, dtype: str, count: int) -> bytes:
        """Megatron has no unsigned 32-bit type. Ids are under 2**31, so int32 has their bytes."""
        return cls._HEADER.pack(b"MMIDIDX\0\0", 1, 8 if dtype == "uint16" else 4, count, count + 1)

    def ids(self, shard: Stored) -> Ids:
        ids, index, size = super().ids(shard), shard.mapped(np.uint8, "index"), self._HEADER.size
        count, rest = divmod(len(index) - size - 8, 20)
        is_whole = count >= 0 and not rest
        header = is_whole and self.header(shard.manifest.dtype, count)
        shard.require(index[:size].tobytes() == header, "index")
        shard.require(np.frombuffer(index, "<i4", count, size).sum(dtype=np.int64) == len(ids))
        return ids


class Llmc(Layout):
    """A header of 256 int32, and the ids."""

    HEADER_BYTES = 1024
    separator_first = True

    @staticmethod
    def header(dtype: str, size: int) -> list[int]:
        """Give its first numbers: the magic one, the version, and the count of ids."""
        return [20240520, 1, size] if dtype == "uint16" else [20240801, 7, size]

    def ids(self, shard: Stored) -> Ids:
        ids = shard.mapped(dtype := shard.manifest.dtype, at=self.HEADER_BYTES)
        shard.require(np.fromfile(shard.path(), "<i4", 3).tolist() == self.header(dtype, len(ids)))
        return ids


class Datatrove(Layout):
    """Bare ids, and an index of where documents end. Packs of older releases may have a mask."""

    def ids(self, shard: Stored) -> Ids:
        ids = super().ids(shard)
        shard.require(shard.mapped("uint64", "index")[-1] == len(ids))
        return ids

    def mask(self, shard: Stored) -> Mask | None:
        return shard.mapped("uint8", "mask") if "mask" in shard.entry else None


class RecordIO(Layout):
    """Pairs, without the start and end tokens of a BPE. Spans count those, so they are put back."""

    def ids(self, shard: Stored) -> Ids:
        (ids, lengths), tokenizer = self._decode(shard), shard.manifest.tokenizer
        ends = np.cumsum(lengths)
        if not tokenizer.is_of_words:
            ids = np.insert(ids, ends, tokenizer.eos_id)
            if tokenizer.bos_id is not None:
                ids = np.insert(ids, ends - lengths + np.arange(len(ends)), tokenizer.bos_id)
        return ids.astype(shard.manifest.dtype, copy=False)

    def source_lengths(self, shard: Stored) -> Counts:
        tokenizer = shard.manifest.tokenizer
        left_out = 0 if tokenizer.is_of_words else 1 + (tokenizer.bos_id is not None)
        return self._decode(shard)[1][::2] + left_out

    def _decode(self, shard: Stored) -> tuple[Ids, Counts]:
        try:
            return decode_records(shard.mapped(np.uint8))
        except ValueError as error:
            raise DataError(f"{shard.path()}: {error}. {MEND}") from None


class Text(Layout):
    has_ids = False

    def ids(self, shard: Stored) -> Ids:
        raise DataError(
            f"{shard.files.folder} holds text, and no ids. Read it with datasets.load_dataset, or "
            'build it with another "format".'
        )

    def batches(self, shard: Stored, columns: list[str], rows: int) -> Iterator[pa.RecordBatch]:
        """Yield columns of strings. One that the pack lacks is null."""
        with pq.ParquetFile(shard.path()) as file:
            for batch in file.iter_batches(rows, columns=columns, use_threads=False):
                nothing, held = pa.nulls(len(batch), pa.string()), batch.schema.names
                yield pa.record_batch({n: batch[n] if n in held else nothing for n in columns})

    def row(self, shard: Stored, number: int) -> Json:
        with pq.ParquetFile(shard.path()) as file:
            sizes = [file.metadata.row_group(n).num_rows for n in range(file.num_row_groups)]
            group = int(np.searchsorted(np.cumsum(sizes), number, "right"))
            table = file.read_row_group(group, use_threads=False)
        (row,) = table.slice(number - sum(sizes[:group]), 1).to_pylist()
        return {field.name: parsed(row[field.name], field.type) for field in table.schema}

    def rows(self, shard: Stored) -> Iterator[Json]:
        with pq.ParquetFile(shard.path()) as file:
            for batch in file.iter_batches(1024, use_threads=False):
                for row in batch.to_pylist():
                    yield {each.name: parsed(row[each.name], each.type) for each in batch.schema}


class Jsonl(Text):
    def batches(self, shard: Stored, columns: list[str], rows: int) -> Iterator[pa.RecordBatch]:
        with shard.path().open("rb") as file:
            while some := list(map(json.loads, islice(file, rows))):
                texts = {
                    n: [r[n] if type(r.get(n)) is str else None for r in some] for n in columns
                }
                yield pa.record_batch({n: pa.array(texts[n], pa.large_string()) for n in columns})

    def row(self, shard: Stored, number: int) -> Json:
        with shard.path().open("rb") as file:
            return dict(json.loads(next(islice(file, number, None), b"")))

    def rows(self, shard: Stored) -> Iterator[Json]:
        with shard.path().open("rb") as file:
            yield from map(json.loads, file)


def parsed(value: Any, kind: pa.DataType) -> Any:
    """Parse the JSON in a value, also inside lists and structs, as `datasets` stores turns."""
    if isinstance(kind, pa.JsonType):
        return value and json.loads(value)
    if isinstance(value, dict) and pa.types.is_struct(kind):
        return {field.name: parsed(value[field.name], field.type) for field in kind}
    return [parsed(each, kind.value_type) for each in value] if isinstance(value, list) else value


class Parquet(Layout):
    """Lists of int32. A pair has `input_ids` and `labels`; any other row has `seq_lengths` too.

    Parquet cannot be mapped, so a shard that is read is held in memory.
    """

    SEQ_LEN = b"seq_len"  # in a file's metadata, where its rows are stored without their padding

    @classmethod
    def row_length(cls, schema: pa.Schema) -> int:
        """Return the length to which a file's rows must be padded, or 0 where they are whole."""
        return int((schema.metadata or {}).get(cls.SEQ_LEN, 0))

    @staticmethod
    def holds_pairs(schema: pa.Schema) -> bool:
        return "seq_lengths" not in schema.names

    def ids(self, shard: Stored) -> Ids:
        found = []
        with pq.ParquetFile(shard.path()) as file:
            names = ["input_ids", "labels"][: 1 + self.holds_pairs(file.schema_arrow)]
            for group in range(file.num_row_groups):
                table = file.read_row_group(group, names, use_threads=False)
                ids = self._flat(table, shard.manifest.tokenizer.pad_id)
                found.append(ids.astype(shard.manifest.dtype))
        return np.concatenate(found)

    def mask(self, shard: Stored) -> Mask | None:
        mask = self._of_documents(shard, "loss_mask", 0)
        return None if mask is None else mask.view(np.uint8)

    def labels(self, shard: Stored) -> Labels | None:
        return self._of_documents(shard, "labels", NO_LOSS)

    def source_lengths(self, shard: Stored) -> Counts | None:
        with pq.ParquetFile(shard.path()) as file:
            if not self.holds_pairs(file.schema_arrow):
                return None
            batches = file.iter_batches(columns=["input_ids"], use_threads=False)
            lengths = [batch["input_ids"].value_lengths().to_numpy() for batch in batches]
        return np.concatenate(lengths).astype(np.int64)

    def count_rows(self, shard: Stored) -> int:
        return int(pq.read_metadata(shard.path()).num_rows)

    def _of_documents(self, shard: Stored, column: str, padding: int) -> npt.NDArray[Any] | None:
        with pq.ParquetFile(shard.path()) as file:
            if column not in file.schema_arrow.names or self.holds_pairs(file.schema_arrow):
                return None
            return self._flat(file.read([column], use_threads=False), padding)

    def _flat(self, table: pa.Table, padding: int) -> npt.NDArray[Any]:
        """Flatten a column of lists with their padding, or the two sides of pairs in turns."""
        values, sizes = [], []
        for column in table.columns:
            values.append(np.concatenate([each.flatten().to_numpy() for each in column.chunks]))
            sizes.append(
                np.concatenate([each.value_lengths().to_numpy() for each in column.chunks])
            )
        if len(values) == 1:
            seq_len = self.row_length(table.schema)
            if not seq_len or len(values[0]) == seq_len * len(table):
                return np.asarray(values[0])
            values, sizes = [values[0], np.array(padding)], [sizes[0], seq_len - sizes[0]]
        is_second = in_second(sizes[0], sizes[1])
        flat = np.empty(len(is_second), values[0].dtype)
        flat[~is_second], flat[is_second] = values
        return flat


LAYOUTS: dict[str, Layout] = {
    "datatrove": Datatrove(),
    "jsonl": Jsonl(),
    "litdata": LitData(),
    "llmc": Llmc(),
    "megatron": Megatron(),
    "nanogpt": Layout(),
    "npy": Npy(),
    "parquet": Parquet(),
    "recordio": RecordIO(),
    "text": Text(),
}

"""Seeks a text in every file of a folder, as text or as ids, with none of the product's readers."""

import io
import os
from contextlib import contextmanager, suppress

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from corpus_assets.assets.graph import recipe_graph
from corpus_assets.orchestration.forget import carry_out, plan_removal
from corpus_assets.pipeline.execution.build import build_partitions
from corpus_assets.reports.forget.search import Asked
from corpus_assets_tests.workshop import InlineExecutor, byte_ids


def _contents(content):
    """Yield a file's bytes, and those of each Parquet file within it once it is unpacked."""
    yield content
    for piece in content.split(b"PAR1")[1::2]:
        table = pq.read_table(io.BytesIO(b"PAR1" + piece + b"PAR1")).combine_chunks()
        buffers = (
            b for column in table.columns for chunk in column.chunks for b in chunk.buffers()
        )
        yield from map(pa.Buffer.to_pybytes, filter(None, buffers))


def traces(files, text):
    """Name the files, of a folder or a dict, that hold any of several stretches of a text."""
    if not isinstance(files, dict):
        files = {str(p.relative_to(files)): p.read_bytes() for p in files.rglob("*") if p.is_file()}
    stretches = [text[at : at + 20] for at in range(0, len(text) - 20, 15)]
    sought = [each.encode() for each in stretches]
    sought += [np.array(byte_ids(each), t).tobytes() for each in stretches for t in ("<u2", "<i4")]
    return sorted(
        name
        for name, content in files.items()
        if any(each in held for held in _contents(content) for each in sought)
    )


def edited(text, at=3):
    """Return a near copy: one word is another."""
    words = text.split(" ")
    return " ".join([*words[:at], "otherwise", *words[at + 1 :]])


def build_inline(project):
    graph = recipe_graph(project)
    return list(build_partitions(graph, set(graph.partitions()), InlineExecutor()))


def forget(shop, text=None, id=None, where=None, piece_bytes=None):
    """Do what the command does, without Dagster."""
    asked = Asked([text] * bool(text), [id] * bool(id), where)
    carry_out(removal := plan_removal(shop.graph(piece_bytes).project, asked), build_inline)
    return removal


class Killed(BaseException):
    pass


@contextmanager
def killed_after(steps):
    """Let so many files be named or removed. From then on none is, not even to clean up."""

    def counted(call):
        def calling(*arguments, **options):
            nonlocal steps
            if (steps := steps - 1) < 0:
                raise Killed
            return call(*arguments, **options)

        return calling

    with pytest.MonkeyPatch.context() as patch:
        for name in ("rename", "replace", "unlink", "rmdir", "link"):
            patch.setattr(os, name, counted(getattr(os, name)))
        with suppress(Killed):
            yield

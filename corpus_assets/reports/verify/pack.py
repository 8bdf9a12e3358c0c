"""`verify`: checks a pack against its manifest. It needs no store and no recipe.

Every file is hashed. Shards whose files are right are then read as a trainer would read them.
Memory is one shard's spans, and 16 bytes for each document.
"""

from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl
import pyarrow as pa

from corpus_assets.errors import CorpusError
from corpus_assets.forgetting.marks import Marks
from corpus_assets.packs.files import sha256
from corpus_assets.packs.manifest import MANIFEST_FILE, Manifest
from corpus_assets.packs.pack import Pack
from corpus_assets.packs.remote import Mismatch, remote
from corpus_assets.packs.spans import PLACES
from corpus_assets.reports.pack_files import passage_of, read_spans
from corpus_assets.reports.verify.shard import check_shard
from corpus_assets.wording import counted

THREADS = 4

_UNREADABLE = (
    CorpusError,
    OSError,
    ValueError,
    LookupError,
    pa.ArrowException,
    pl.exceptions.PolarsError,
)


@dataclass(frozen=True)
class Problem:
    check: str  # manifest, hashes, shapes, ids, ends, spans, totals, splits or absent
    file: str
    message: str


@dataclass
class Verification:
    id: str | None = None
    files: int = 0
    bytes: int = 0
    documents: int = 0
    tokens: int = 0
    problems: list[Problem] = field(default_factory=list)
    unlisted: list[str] = field(default_factory=list)  # files that the manifest does not know


def verify_pack(given: str | Path, absent: Marks | None = None) -> Verification:
    """Seek what should be `absent` only in a whole pack, whose spans cover every id."""
    try:
        pack = Pack.open(given)
    except CorpusError as error:
        return Verification(problems=[Problem("manifest", MANIFEST_FILE, str(error))])
    folder, manifest, listed = pack.folder, pack.manifest, pack.manifest.sha256
    there = _sizes_in(folder)
    result = Verification(manifest.id, len(listed))
    result.bytes = sum(size for name, size in there.items() if name in listed)
    result.unlisted = sorted(there.keys() - {*listed, MANIFEST_FILE})
    result.problems += _check_manifest(manifest)
    result.problems += _check_hashes(folder, manifest, there)
    damaged = {problem.file for problem in result.problems}
    names = {split: _check_split(pack, split, damaged, result) for split in manifest.splits}
    result.problems += _check_apart(names)
    if absent and not result.problems:
        from corpus_assets.reports.verify.absent import forgotten_in  # numba

        result.problems += (
            Problem("absent", shard, f'holds {origin} of "{source}", which is forgotten')
            for shard, source, origin in forgotten_in(pack, absent)
        )
    return result


def _sizes_in(folder: Path) -> dict[str, int]:
    if elsewhere := remote(folder):
        return elsewhere.place.sizes(elsewhere.url.removeprefix(elsewhere.place.url).lstrip("/"))
    files = filter(Path.is_file, folder.rglob("*"))
    return {path.relative_to(folder).as_posix(): path.stat().st_size for path in files}


def _check_manifest(manifest: Manifest) -> Iterator[Problem]:
    if manifest.is_edited:
        message = f"was changed: its content no longer gives the id {manifest.id}"
        yield Problem("manifest", MANIFEST_FILE, message)
    for name in manifest.named_files():
        if name not in manifest.sha256:
            yield Problem("manifest", name, "has no hash in the manifest")
    for source, entry in manifest.ledger.items():
        if (told := entry.kept + sum(entry.dropped.values())) != entry.read:
            message = f"says that {source} had {entry.read:,} rows, and accounts for {told:,}"
            yield Problem("totals", MANIFEST_FILE, message)


def _check_hashes(folder: Path, manifest: Manifest, there: dict[str, int]) -> list[Problem]:
    def fault(name: str) -> str | None:
        if name not in there:
            return "is missing"
        try:
            same = sha256(folder / name) == manifest.sha256[name]
        except OSError as error:
            return f"cannot be read: {error.strerror}"
        except Mismatch:
            same = False
        return None if same else "is changed or cut short: its SHA-256 is not the manifest's"

    with ThreadPoolExecutor(THREADS) as threads:
        faults = zip(manifest.sha256, threads.map(fault, manifest.sha256), strict=True)
        return [Problem("hashes", name, message) for name, message in faults if message]


def _check_split(pack: Pack, split: str, damaged: set[str], result: Verification) -> pl.DataFrame:
    """Add to `result`, and give the names of the split's documents, hashed."""
    manifest, entry = pack.manifest, pack.manifest.splits[split]
    whole = pl.col("origin").str.strip_suffix(passage_of(manifest))
    content = ["hash"] * bool(manifest.history)  # a new file may have taken an old one's name
    counts: Counter[str] = Counter()
    names = [pl.DataFrame(schema={"high": pl.UInt64, "low": pl.UInt64})]
    seen = [pl.DataFrame(schema={"high": pl.UInt64, "low": pl.UInt64})]
    for shard in pack.shards(split):
        if damaged & set(shard.entry.values()):
            continue
        try:
            spans = read_spans(shard, *PLACES, *content)
            padding, faults = check_shard(shard, spans)
            firsts = spans.filter(pl.col("offset") == 0)
            for source, tokens in spans.group_by("source").agg(pl.sum("length")).iter_rows():
                counts[f"tokens of {source}"] += tokens
            for source, documents in firsts.group_by("source").len().iter_rows():
                counts[f"documents of {source}"] += documents
            counts.update(tokens=int(spans["length"].sum()), documents=len(firsts), padding=padding)
            result.problems += (Problem(*fault) for fault in faults)
            names.append(firsts.select(_hashed("source", whole, *content)).unique())
            seen.append(firsts.select(_hashed("source", "origin", "epoch", *content)))
        except _UNREADABLE as error:
            message = f"cannot be read as {manifest.format}: {str(error).rstrip('.')}"
            result.problems.append(Problem("shapes", shard.name, message))
    result.documents += counts["documents"]
    result.tokens += counts["tokens"]
    if twice := sum(map(len, seen)) - pl.concat(seen).n_unique():
        message = f"has spans in {split} that give {twice:,} documents twice in one epoch"
        result.problems.append(Problem("spans", MANIFEST_FILE, message))
    if len(names) > len(entry.shards):  # else they cannot add up, and the cause is known
        stated = {"tokens": entry.tokens, "documents": entry.documents, "padding": entry.padding}
        for key in ("tokens", "documents"):
            stated |= {f"{key} of {source}": n for source, n in entry.by_source(key).items()}
        for what in {**stated, **counts}:
            if stated.get(what, 0) != counts[what]:
                message = (
                    f"gives {split} {stated.get(what, 0):,} {what}, and its shards hold "
                    f"{counts[what]:,}"
                )
                result.problems.append(Problem("totals", MANIFEST_FILE, message))
    return pl.concat(names).unique()


def _check_apart(names: dict[str, pl.DataFrame]) -> Iterator[Problem]:
    splits = list(names)
    for number, split in enumerate(splits):
        for other in splits[number + 1 :]:
            if shared := len(names[split].join(names[other], ["high", "low"], "semi")):
                message = f"has {counted(shared, 'document')} in both {split} and {other}"
                yield Problem("splits", MANIFEST_FILE, message)


def _hashed(*columns: str | pl.Expr) -> list[pl.Expr]:
    name = pl.concat_str(*columns, separator="\x00")
    return [name.hash(1).alias("high"), name.hash(2).alias("low")]

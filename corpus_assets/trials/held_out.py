"""The one held-out set of a trial, as the `val` split of its runs' packs.

It is a sample of the first pack's held-out documents. For a pack with another tokenizer they are
spelt and encoded again, once for all its runs. Its `bytes` count only the text that has loss.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.errors import DataError
from corpus_assets.packing.placement import groups
from corpus_assets.packs.arrays import Ids, Mask
from corpus_assets.packs.chance import draw
from corpus_assets.packs.manifest import TRAIN, Json, Manifest
from corpus_assets.packs.pack import Pack, Shard
from corpus_assets.packs.spans import SPANS
from corpus_assets.schemas.hashes import hash_strings
from corpus_assets.schemas.tables import write_table
from corpus_assets.store.results import Stats
from corpus_assets.tokenization.controls import added_tokens
from corpus_assets.tokenization.encoder import Encoder, free_mark
from corpus_assets.tokenization.files import read_spec
from corpus_assets.trials import leaks
from corpus_assets.trials.small_pack import VAL, described_split, entry_of, row_length

FEWEST_TOKENS, MOST_TOKENS = 100_000, 2_000_000  # of a source, where it holds out as many
FEWEST_DOCUMENTS = 16  # longer ones are cut, so that one book does not stand for a source


def held_split(manifest: Manifest) -> str | None:
    """Name the split to score on. A test split is kept for the final model."""
    held = [name for name, split in manifest.splits.items() if name != TRAIN and split.documents]
    return VAL if VAL in held else next((n for n in held if "test" not in n.lower()), None)


@dataclass(frozen=True)
class HeldOut:
    pack: Pack
    split: str
    trained: int  # the tokens of a run

    @property
    def sources(self) -> list[str]:
        shares = self.pack.manifest.splits[self.split].sources
        return [name for name, each in shares.items() if each.documents and each.loss_tokens != 0]

    @property
    def most(self) -> int:
        """How many tokens of each source are scored."""
        return min(max(self.trained // (10 * len(self.sources)), FEWEST_TOKENS), MOST_TOKENS)

    @property
    def identity(self) -> list[object]:
        shards = [each.hashes for each in self.pack.shards(self.split)]
        return [shards, tokenizer_identity(self.pack.manifest), self.most]


def tokenizer_identity(manifest: Manifest) -> list[object]:
    tokenizer = manifest.tokenizer
    return [manifest.sha256[tokenizer.file], tokenizer.bos_id, tokenizer.eos_id]


@dataclass(frozen=True)
class _Document:
    span: Json
    ids: Ids
    mask: Mask


def prepare(held: HeldOut, pack: Pack, drawn_from: list[Shard], out: Path) -> Stats:
    """Write the held-out shard for `pack`, and say how much of it that pack trains on."""
    documents, spell = _sample(held), held.pack.decoder()
    controls, sizes = _controls(held.pack), Counter[str]()
    pieces = [list(_pieces(each, controls)) for each in documents]
    texts = {
        (number, at): spell(ids)
        for number, own in enumerate(pieces)
        for at, (ids, _) in enumerate(own)
        if ids[0] not in controls
    }
    for (number, at), text in texts.items():
        sizes[documents[number].span["source"]] += len(text.encode()) * pieces[number][at][1]
    if empty := [name for name in held.sources if not sizes[name]]:
        raise DataError(f'The held-out documents of "{empty[0]}" have no text with loss.')
    inexact = 0
    if tokenizer_identity(pack.manifest) != tokenizer_identity(held.pack.manifest):
        strings = pa.array(list(texts.values()), pa.large_string())
        flat, lengths = Encoder(read_spec(_home(pack)), mark=free_mark(strings)).encode(strings)
        encoded = dict(zip(texts, np.split(flat, np.cumsum(lengths)[:-1]), strict=True))
        spell, twins = pack.decoder(), _twins(held.pack, pack)
        inexact = len(
            {key[0] for key in texts if spell(encoded[key]).strip() != texts[key].strip()}
        )
        for number, own in enumerate(pieces):
            new = [
                (encoded[number, at] if (number, at) in texts else twins(int(ids[0])), has_loss)
                for at, (ids, has_loss) in enumerate(own)
            ]
            is_first = held.pack.manifest.tokenizer.bos_id is None
            if is_first and (bos := pack.manifest.tokenizer.bos_id) is not None:
                new.insert(0, (np.array([bos]), False))
            mask = np.repeat([has for _, has in new], [len(ids) for ids, _ in new])
            joined = np.concatenate([ids for ids, _ in new]).astype(pack.manifest.dtype)
            documents[number] = replace(documents[number], ids=joined, mask=mask.astype(np.uint8))
    return {
        "val": _write(documents, sizes, pack.manifest, out),
        "inexact": inexact,
        "trained_on": leaks.count_trained(held.pack.shards(held.split), pack.shards(TRAIN)),
        "quoted": leaks.find_quoted([each.ids for each in documents], drawn_from),
    }


def _sample(held: HeldOut) -> list[_Document]:
    """Draw documents of each source. `best_fit` may have cut one, within its shard."""
    shards, tokenizer = held.pack.shards(held.split), held.pack.manifest.tokenizer
    tables = (shard.spans(*SPANS.names) for shard in shards)
    spans = pa.concat_tables(
        table.append_column("shard", pa.repeat(n, len(table))) for n, table in enumerate(tables)
    ).sort_by([(key, "ascending") for key in ("source", "origin", "offset")])
    longest, chosen = held.most // FEWEST_DOCUMENTS, []
    for source in held.sources:
        own = spans.filter(pc.field("source") == source)
        firsts = np.flatnonzero(own["offset"].to_numpy() == 0)
        keys = hash_strings(own["origin"].cast(pa.large_string()))[:, 0] ^ own["hash"].to_numpy()
        order, counts = np.argsort(draw(keys[firsts], 0, VAL)), np.diff(firsts, append=len(own))
        lengths = np.minimum(np.add.reduceat(own["length"].to_numpy(), firsts), longest)
        taken = order[: np.searchsorted(np.cumsum(lengths[order]), held.most) + 1]
        chosen += [own.slice(firsts[n], counts[n]).to_pylist() for n in taken]
    found, is_turned = {}, held.pack.layout.separator_first and tokenizer.bos_id is None
    for number, places in groups(np.array([each[0]["shard"] for each in chosen])):
        stored, mask = shards[number].ids(), shards[number].mask()
        for place in places:
            stretches = (s["start"] + np.arange(min(s["length"], longest)) for s in chosen[place])
            at = np.concatenate(list(stretches))[:longest]
            ids, flags = stored[at], np.ones(len(at), np.uint8) if mask is None else mask[at]
            if is_turned and ids[0] == tokenizer.eos_id:
                ids = np.roll(ids, -1)
            found[place] = _Document(chosen[place][0], ids, flags)
    return [found[place] for place in sorted(found)]


def _home(pack: Pack) -> Path:
    return pack.files.path(pack.manifest.tokenizer.file).parent


def _controls(pack: Pack) -> dict[int, str]:
    """Name the ids that stand for no text."""
    tokenizer, added = pack.manifest.tokenizer, added_tokens(read_spec(_home(pack)), ())
    roles = {each: "" for each in (tokenizer.bos_id, tokenizer.eos_id) if each is not None}
    return roles | {token["id"]: token["content"] for token in added if token["special"]}


def _pieces(document: _Document, controls: dict[int, str]) -> Iterator[tuple[Ids, bool]]:
    """Cut a document into control ids and runs of text, each with loss or without."""
    is_control = np.isin(document.ids, list(controls))
    is_edge = is_control[1:] | is_control[:-1] | (document.mask[1:] != document.mask[:-1])
    for start, stop in pairwise([0, *(np.flatnonzero(is_edge) + 1), len(document.ids)]):
        yield document.ids[start:stop], bool(document.mask[start])


def _twins(first: Pack, other: Pack) -> Callable[[int], Ids]:
    """Return what gives the other pack's ids for a control id of the first."""
    mine, theirs, names = first.manifest.tokenizer, other.manifest.tokenizer, _controls(first)
    by_name = {name: number for number, name in _controls(other).items()}
    known: dict[int | None, list[int]] = {
        number: [by_name[name]] for number, name in names.items() if name in by_name
    }
    known |= {mine.bos_id: [] if theirs.bos_id is None else [theirs.bos_id]}
    known |= {mine.eos_id: [theirs.eos_id]}

    def twin(number: int) -> Ids:
        if number not in known:
            raise DataError(
                f'The held-out text has the control token "{names[number]}", which the tokenizer '
                f'of the pack "{other.manifest.name}" lacks. Give the packs one chat template.',
                "compare",
            )
        return np.array(known[number], np.uint32)

    return twin


def _write(documents: list[_Document], sizes: Counter[str], like: Manifest, out: Path) -> Json:
    entry, seq_len = entry_of(VAL), row_length(like)
    lengths = [len(each.ids) for each in documents]
    padding = (0, -sum(lengths) % seq_len)
    ids = np.concatenate([each.ids for each in documents]).astype(like.dtype)
    ids = np.pad(ids, padding, constant_values=like.tokenizer.pad_id)
    mask = np.pad(np.concatenate([each.mask for each in documents]), padding)
    (out / VAL).mkdir()
    np.save(out / entry["tokens"], ids.reshape(-1, seq_len))
    np.save(out / entry["mask"], mask.reshape(-1, seq_len))
    spans, sources = [], dict[str, Counter[str]]()
    for each, end, length in zip(documents, np.cumsum(lengths), lengths, strict=True):
        spans.append(each.span | {"start": end - length, "length": length})
        counts = sources.setdefault(each.span["source"], Counter())
        counts.update(tokens=length, loss_tokens=int(each.mask.sum()), documents=1)
    write_table(pa.Table.from_pylist(spans, SPANS), out / entry["spans"])
    shares = {n: {**counts, "bytes": sizes[n], "epochs": 1} for n, counts in sources.items()}
    return described_split(VAL, shares, len(ids))

"""`source/<s>`: a source's documents in one schema."""

import itertools
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

import pyarrow as pa

from corpus_assets.assets.documents import OfSource
from corpus_assets.assets.source.auto_limit import AutoLimit
from corpus_assets.assets.source.reading import PieceTasks, Placed
from corpus_assets.errors import CorpusError, DataError
from corpus_assets.forgetting.marks import Marks
from corpus_assets.packs.chance import name_key
from corpus_assets.pipeline.asset import Recorded
from corpus_assets.pipeline.partitions import Excused, Outcome, Outputs, Plan, Planning, ShardIndex
from corpus_assets.recipe.sections.limit import Limit, parse_limit
from corpus_assets.recipe.sections.rows import RowOptions
from corpus_assets.recipe.sections.source import SourceOptions
from corpus_assets.recipe.user_code import UserFunction
from corpus_assets.schemas.documents import DOCUMENTS, DOCUMENTS_FILE, DROPPED_FILE
from corpus_assets.schemas.tables import read_table
from corpus_assets.sources import stage as storing
from corpus_assets.sources.limit import choice
from corpus_assets.sources.pieces import Listing, Piece
from corpus_assets.sources.reader import ReadOptions
from corpus_assets.sources.remote import urls
from corpus_assets.sources.remote.retries import Unreachable
from corpus_assets.sources.rows import calls
from corpus_assets.sources.skipped import Skipped
from corpus_assets.sources.splits import ALL_SPLITS, Extent, Sighting, SplitChoice, judge_sightings
from corpus_assets.store.fingerprint import fingerprint
from corpus_assets.store.stat_cache import StatCache
from corpus_assets.wording import counted, listed

LOOKS_AT_ONCE = 8  # into remote files, which is waiting more than work


class SourceAsset(OfSource):
    stage = "source"
    gives_documents = True
    schema = DOCUMENTS

    def settings(self) -> dict[str, Any]:
        settings = {**self.reader.settings, "input": self._input}
        if self._own_reader:
            settings["reader"] = self._own_reader.digest
        if forgotten := self.reader.forgotten:
            settings["forgotten"] = f"{len(forgotten.sizes)} hashes ({forgotten.digest[:8]})"
        if "max_urls" in self._input:
            settings["seed"] = self.recipe.seed
        if self.source.limit is not None:
            settings |= {"limit": self.source.limit, "seed": self.recipe.seed}
        if self.source.limit == "auto":
            settings["needs"] = self.auto.needs and [need._asdict() for need in self.auto.needs]
            settings |= {"slices": self.auto.slices} if self.auto.slices else {}
        return settings

    def describe(self) -> str:
        limit = self.source.limit
        drawn = "as many as the packs need" if limit == "auto" else limit
        return f"The documents of {self.source.describe()}{f': {drawn}, seeded' if limit else ''}."

    @cached_property
    def row_options(self) -> RowOptions:
        return calls.bind(self.source, self.project.base)

    @cached_property
    def _own_reader(self) -> UserFunction | None:
        source = self.source
        return source.own_reader(self.project.base) if isinstance(source, ReadOptions) else None

    @cached_property
    def reader(self) -> PieceTasks:
        """A benchmark keeps a forgotten item, or texts that contain it would be trained on."""
        forgotten = self.project.forgotten if self.gives_documents else Marks()
        return PieceTasks(self.project, self.row_options, forgotten)

    @cached_property
    def _input(self) -> dict[str, object]:
        """The options of this kind of source, which say where its input is."""
        given = self.source.settings()
        return {key: given[key] for key in given if key not in SourceOptions.model_fields}

    @cached_property
    def auto(self) -> AutoLimit:
        return AutoLimit(self)

    @cached_property
    def _unreadable(self) -> dict[str, Exception]:
        """The files that listing could not look into. Each fails one partition, chosen by name."""
        return {}

    @cached_property
    def _unsettled(self) -> set[str]:
        return set()

    @cached_property
    def _choices(self) -> list[SplitChoice]:
        return []

    def require_splits(self, sightings: list[Sighting], extent: Extent) -> None:
        """Judge what its archives proved to hold, with the files beside them."""
        source = self.source
        split = source.selection.split if isinstance(source, ReadOptions) else ALL_SPLITS
        if sightings or (extent == "all" and split not in (None, ALL_SPLITS)):
            self._whole(self._listed)
            extent = "sample" if extent == "all" and self._unsettled else extent
            judge_sightings(self._choices, sightings, split, extent)

    @property
    def unsettled(self) -> set[str]:
        """The files that `settle` leaves out of this build, as origins name them."""
        return set() if isinstance(self._listed, Exception) else self._unsettled

    @cached_property
    def _listed(self) -> list[Piece] | Exception:
        """Listed once for all partitions, whether that works or not."""
        project = self.project
        name = fingerprint(storing.VERSION, self._input, str(project.base), project.piece_bytes)
        if project.unattended:  # it is there to notice new input, in a bucket as in a folder
            project.lock.renew(urls.LOCK_SECTION)
        cache = StatCache(project.data.cache / f"{name}.json")
        listing = Listing(
            project.base,
            project.data.outputs,
            cache,
            project.lock,
            project.piece_bytes,
            remote=project.data.cache / "remote",
            seed=self.recipe.seed,
            unreadable=self._unreadable,
            unsettled=self._unsettled,
            choices=self._choices,
        )
        try:
            pieces = self.source.pieces(listing)
        except (CorpusError, OSError) as error:
            return next(iter(self._unreadable.values()), error)
        cache.save()
        return pieces

    def _whole(self, found: list[Piece] | Exception, shard: ShardIndex = None) -> list[Piece]:
        """Raises where a file is unreadable: any file, or with `shard` one of that partition."""
        if isinstance(found, Exception):
            raise found
        for name, error in sorted(self._unreadable.items()):
            if shard in (None, self._home(name)):
                raise error
        return found

    def _home(self, name: str) -> int:
        return name_key(name) % self.recipe.shards

    @cached_property
    def _drawn(self) -> set[str]:
        """The pieces that a `limit` has asked for."""
        return set()

    @cached_property
    def _cut(self) -> list[Piece] | Exception:
        def cut(piece: Piece) -> list[Piece]:
            try:
                return piece.cut()
            except DataError as error:
                if len(self._unreadable) >= LOOKS_AT_ONCE:
                    raise  # the server is at fault, so the other files are not waited for
                self._unreadable[piece.name] = error
                return []

        listed = self._listed
        if isinstance(listed, Exception) or not self.uses_network:
            return listed
        try:
            with ThreadPoolExecutor(LOOKS_AT_ONCE) as threads:
                return [each for pieces in threads.map(cut, listed) for each in pieces]
        except (CorpusError, OSError) as error:
            return error

    def pieces(self) -> list[Piece]:
        """All of them, whatever the `limit`. This looks into every remote file, once."""
        return self._whole(self._cut)

    @cached_property
    def _orders(self) -> list[choice.PieceOrder]:
        listed = [] if isinstance(self._listed, Exception) else self._listed
        rows = (piece for piece in listed if not isinstance(piece, Skipped))
        return choice.seeded_orders(rows, self.recipe.seed)

    def orders(self) -> list[Iterator[Piece]]:
        """Each stratum's pieces, in the order in which a `limit` takes them."""
        self._whole(self._listed)
        return [iter(order) for order in self._orders]

    def _limited(self, limit: Limit, shard: int) -> Planning[list[Placed]]:
        """Meet a limit without the bad files that other partitions fail on, and so answer for."""
        self._whole(self._listed, shard)
        excused: set[str] = set()

        def draw(order: choice.PieceOrder) -> Iterator[Piece]:
            for piece in order.pieces(lambda name: self._home(name) != shard):
                self._drawn.add(piece.name)
                if piece.name not in excused:
                    yield piece

        while True:
            try:
                return (yield from self.reader.limited(list(map(draw, self._orders)), limit))[0]
            except Excused as failed:
                excused |= failed.labels

    def as_listed(self) -> list[Iterator[Piece]]:
        """As `orders`, but in the order of the files. A remote one is cut once it is reached."""
        strata = choice.by_stratum(self._whole(self._listed))
        return [(cut for piece in pieces for cut in piece.cut()) for pieces in strata]

    def sample(self, count: int) -> list[Piece]:
        """A few pieces: those that a `limit` takes first."""
        return list(itertools.islice(choice.in_turn(self.orders()), count))

    def expected(self) -> list[tuple[Piece, float]]:
        """The pieces that a build would take, each with the share of it. Nothing is read."""
        if (given := self.source.limit) is None:
            return [(piece, 1.0) for piece in self.pieces()]
        limit = self.auto.guess() if given == "auto" else parse_limit(given)
        if limit is None:
            return [(piece, 1.0) for piece in self.pieces()]
        return choice.expect(self.orders(), limit, lambda p: self.reader.stored(p, limit.unit))

    @property
    def uses_network(self) -> bool:
        listed = self._listed
        if isinstance(listed, Exception):
            return isinstance(listed, Unreachable)
        return any(piece.download for piece in listed)

    def answers_for(self, label: str) -> ShardIndex:
        """A long piece is dealt over many partitions. Under a `limit`, all of them ask for it."""
        if label in self._drawn:
            return self._home(label)
        if self.source.limit is not None or isinstance(self._cut, Exception):
            return None
        homes = (p.shard(0, self.recipe.shards) for p in self._cut if p.name == label)
        return next(homes, None)

    def plan(self, shard: ShardIndex, upstream: Outputs) -> Plan:
        assert shard is not None
        shards, given = self.recipe.shards, self.source.limit
        limit = (
            (yield from self.auto.decide(self.reader, self.orders))
            if given == "auto"
            else given and parse_limit(given)
        )
        if limit:
            placed = yield from self._limited(limit, shard)
        else:
            pieces = [
                piece for piece in self._whole(self._cut, shard) if piece.reaches(shard, shards)
            ]
            try:
                placed = yield from self.reader.whole(pieces)
            except Excused as failed:
                placed = yield from self.reader.whole(
                    [p for p in pieces if p.name not in failed.labels]
                )
        return [part for piece, number, part in placed if piece.shard(number, shards) == shard]

    def as_written(self, settings: dict[str, Any]) -> dict[str, Any]:
        return {key: settings[key] for key in settings if key != "input"} | dict(settings["input"])

    def reasons(self, edits: list[str], outcomes: list[Outcome], recorded: Recorded) -> list[str]:
        return [*edits, *self._file_changes(outcomes, recorded, reread=bool(edits))]

    def _file_changes(self, outcomes: list[Outcome], last: Recorded, reread: bool) -> Iterator[str]:
        recorded = [last(outcome.partition) for outcome in outcomes]
        if any(parts is None for parts in recorded):
            return
        before: set[str] = set()
        for part in (part for parts in recorded for part in parts or ()):
            for file in filter(part.hash_of, (DOCUMENTS_FILE, DROPPED_FILE)):
                try:
                    names = read_table(part.folder / file, ["file"])["file"].unique().to_pylist()
                except (OSError, ValueError, KeyError, pa.ArrowException):
                    return  # it is damaged, and a build mends it if it is needed
                before.update(names)
        pieces = {piece.name: set(piece.file_names) for piece, _ in self.expected()}
        missing = {task.label for outcome in outcomes for task in outcome.missing}
        touched = [files for name, files in pieces.items() if name in missing]
        now = set().union(*pieces.values())
        # The members of an archive are named as if it were their folder.
        before = {
            next((str(p) for p in PurePosixPath(name).parents if str(p) in now), name)
            for name in before - now
        } | (before & now)
        gone = sorted(before - now) if now and self.source.limit is None else []
        if new := sorted(set().union(*touched) - before):
            yield f"{counted(len(new), 'new file')} ({listed(new)})"
        if gone:
            yield f"{counted(len(gone), 'file')} gone ({listed(gone)})"
        old = [] if reread else [files for files in touched if files <= before]
        if changed := sorted({name for files in old if len(files) == 1 for name in files}):
            yield f"{counted(len(changed), 'changed file')} ({listed(changed)})"
        # Small files are stored in bundles, and the store knows only that a bundle differs.
        if not gone and (small := sorted(name for f in old if len(f) > 1 for name in f)):
            yield f"a change among {len(small):,} small files ({listed(small)})"

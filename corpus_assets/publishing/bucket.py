"""A pack's folder in a bucket. Each object carries its SHA-256, so none is fetched to compare."""

from collections.abc import Iterable, Sequence
from itertools import compress
from typing import Self

from corpus_assets.errors import DataError
from corpus_assets.packs.bucket import Bucket, BucketError, side_by_side
from corpus_assets.packs.files import LATEST
from corpus_assets.packs.pack import Pack
from corpus_assets.packs.places import pointed_at, pointer, rows_file
from corpus_assets.publishing.destination import Destination, PackFile
from corpus_assets.publishing.serving import describe_rows


class BucketFolder(Destination):
    def __init__(self, url: str, place: str, pack: str) -> None:
        super().__init__(url)
        self._place, self._pack = Bucket(place), pack

    def _name(self, file: PackFile) -> str:
        return f"{self._pack}/{file.name}"

    def _holds(self, file: PackFile) -> bool:
        found = self._place.head(self._name(file))
        return found is not None and (found[0].size, found[1]) == (file.size, file.sha256)

    def lacking(self, files: Sequence[PackFile]) -> list[PackFile]:
        return list(compress(files, side_by_side(lambda file: not self._holds(file), files)))

    def neighbours(self) -> list[str]:
        try:
            return self._place.folders()
        except BucketError as error:
            if error.failure.code != "AccessDenied":
                raise
            raise DataError(
                f"This login may not list {self._place.url}, so the build cannot tell whether the "
                "pack goes on from what is published there. Allow it s3:ListBucket, or upload the "
                'pack with "corpus publish".'
            ) from None

    def read(self, name: str) -> bytes | None:
        return self._place.read(f"{self._pack}/{name}")

    def newest(self) -> str | None:
        content = self._place.read(LATEST) if self._place.head(LATEST) else None
        return pointed_at(content, self._place.url) if content else None

    def point(self, pack: Pack, moves: bool) -> None:
        self._place.write(rows_file(self._pack), describe_rows(pack))
        if moves:
            self._place.write(LATEST, pointer(self._pack))

    def upload(self, files: Iterable[PackFile]) -> None:
        for file in files:
            self._place.upload(self._name(file), [file.path], file.sha256)

    def copy(self, earlier: Self, files: Sequence[PackFile]) -> list[PackFile]:
        def copy(file: PackFile) -> bool:
            source, target = earlier._name(file), self._name(file)
            return earlier._holds(file) and self._place.copy(source, target, file.size)

        return list(compress(files, side_by_side(copy, files)))

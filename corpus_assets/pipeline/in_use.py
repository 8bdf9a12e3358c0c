"""What the recipes of a data folder still need, wherever that folder is."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from corpus_assets.errors import DataError
from corpus_assets.pipeline.last_build import LastBuild
from corpus_assets.store.data_folder import DataFolder
from corpus_assets.store.results import ALWAYS_KEPT

KEEP_DAYS = 14  # since a newer pack took its place: a trainer may still be reading it


@dataclass(frozen=True)
class Freed:
    bytes: int
    results: int
    packs: list[str]  # folders, relative to the data folder


class InUse:
    def __init__(self, data: DataFolder) -> None:
        self._builds = builds = {name: LastBuild(data, name) for name in data.recipes()}
        for name, build in builds.items():
            if build.is_unreadable:
                raise DataError(
                    f"{data.address}/{data.last_build(name)} is damaged or from another release, "
                    "so what that recipe needs is unknown. Build it again, or delete the file."
                )
        self.results = {key for build in builds.values() for key in build.needed()}
        self.results |= {key for key in data.store.stored() if key.startswith(ALWAYS_KEPT)}
        # An asset whose settings name packs under "after" reads them in every build.
        assets = (asset for build in builds.values() for asset in build.assets.values())
        self.read = {
            each for asset in assets for each in asset.get("settings", {}).get("after", ())
        }

    def old_packs(
        self,
        recipe: str,
        pack: str,
        ages: Mapping[str, float],
        latest: float,
        keep: int | Literal["all"] | None,
    ) -> Iterator[str]:
        """Choose the ids to delete, from the seconds since each last became the latest."""
        if keep == "all":
            return
        build = self._builds.get(recipe)
        served = build.notes.get("served", {}).get(pack, []) if build else []
        places = {name: place for place, name in enumerate(served)}
        ids = sorted(ages, key=lambda each: (places.get(each, -1), -ages[each]))
        ceased = [*(ages[each] for each in ids[1:]), latest]
        for number, each in enumerate(ids[: -(1 if keep is None else keep) or None]):
            is_recent = keep is None and ceased[number] < KEEP_DAYS * 86400
            if not is_recent and each not in self.read:
                yield each

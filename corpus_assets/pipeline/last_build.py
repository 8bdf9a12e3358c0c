"""What a recipe's builds last used: each partition's parts, and the settings that made them.

The store does not need it. It is how reports find a build, and how `gc` knows what is in use.
"""

import os
from collections.abc import Collection, Iterable
from copy import copy, deepcopy
from typing import Any

from corpus_assets.pipeline.asset import Graph
from corpus_assets.pipeline.partitions import Outcome, Outputs, Partition, version_of
from corpus_assets.pipeline.project import Project
from corpus_assets.recipe.starters import STARTERS
from corpus_assets.store.data_folder import DataFolder
from corpus_assets.store.results import Part
from corpus_assets.store.sealed import seal, unseal

FORMAT_VERSION = 1
# A record's other keys are the assets' notes.
_OWN = {"format_version", "assets", "file", "variation", "libraries", "partial"}
TELL_APART = 'To keep both, give each recipe a "name" of its own: they still share their work.'


class LastBuild:
    def __init__(self, data: DataFolder, recipe: str) -> None:
        self._data, self._name = data, data.last_build(recipe)
        self._journal = data.journal(recipe)
        try:
            saved = data.read(self._name)
            content = {} if saved is None else unseal(saved)
            self.is_unreadable = saved is not None and content["format_version"] != FORMAT_VERSION
        except (ValueError, KeyError, TypeError):
            self.is_unreadable = True
        self._take({} if self.is_unreadable else content)

    def _take(self, content: dict[str, Any]) -> None:
        self._content = content
        self.has_failed: bool = content.get("partial", {}).get("failed", False)
        self.assets: dict[str, dict[str, Any]] = content.get("assets", {})
        self.notes: dict[str, Any] = {key: content[key] for key in content.keys() - _OWN}
        self._file: str | None = content.get("file")  # the recipe's, from the data folder
        self._variation: str = content.get("variation", "")
        self.libraries: dict[str, str] = content.get("libraries", {})  # when work was last done

    def last_whole(self) -> "LastBuild | None":
        """Return the last build that left every partition current, which may be this one."""
        whole = copy(self)
        whole._take(self._content.get("partial", {}).get("whole", self._content))
        return whole if whole.assets else None

    def namesake(self, project: Project) -> str | None:
        """Says so where another file, another `--set` or a dict made the last build."""
        name, given = project.recipe.name, project.given
        other = (self._data.root.resolve() / (self._file or "")).resolve()
        is_own = given.file is not None and other == given.file.resolve()
        if other.is_file() and not is_own and other not in STARTERS.values():
            return f'The last build of "{name}" was from {os.path.relpath(other)}, another file.'
        if self.assets and self._variation != given.variation:
            then, now = (each or "no --set" for each in (self._variation, given.variation))
            return f'The last build of "{name}" was with {then}, and this is with {now}.'
        return None

    def needed(self) -> set[str]:
        """The keys of what the last whole build used, and of all that was begun since."""
        begun = self._journal.read_text("ascii", "replace") if self._journal.exists() else ""
        whole = self.last_whole() or self
        return _keys(self.assets) | _keys(whole.assets) | set(begun.split())

    def protect(self, keys: Iterable[str]) -> None:
        """Keep these results from `gc` until a build is whole, even if this one is killed."""
        if lines := "".join(f"\n{key}" for key in keys):
            self._journal.parent.mkdir(parents=True, exist_ok=True)
            with self._journal.open("a") as journal:
                journal.write(lines)

    def partition(self, partition: Partition) -> dict[str, Any] | None:
        partitions = self.assets.get(partition.asset, {}).get("partitions", {})
        entry: dict[str, Any] | None = partitions.get(_name(partition))
        return entry

    def look_up(self) -> None:
        """Ask a bucket for all its records at once, since a build will want most of them."""
        self._data.store.look_up(_keys(self.assets))

    def outputs(self) -> Outputs:
        """The recorded partitions that are still whole in the store, and belong together."""
        outputs = Outputs()
        self.look_up()
        for key, asset in self.assets.items():
            for shard, entry in asset["partitions"].items():
                partition = Partition(key, int(shard) if shard else None)
                if not entry.get("outdated") and (parts := self.parts(partition)) is not None:
                    outputs.partitions.setdefault(key, {})[partition.shard] = parts
        return outputs

    def parts(self, partition: Partition) -> list[Part] | None:
        """A partition's recorded parts, if they are all still whole in the store."""
        if (entry := self.partition(partition)) is None:
            return None
        results = {key: self._data.store.find(key) for key in {k for _, k, _ in entry["parts"]}}
        found = [(name, results[key], section) for name, key, section in entry["parts"]]
        parts = [Part(name, result, section) for name, result, section in found if result]
        return parts if len(parts) == len(found) else None

    def record(
        self, graph: Graph, outcomes: Collection[Outcome], libraries: dict[str, str] | None = None
    ) -> None:
        """Note the partitions that are current, and forget those that the recipe has lost."""
        built = [key for key, asset in graph.assets.items() if not asset.is_on_request]
        outcomes = [
            each for each in outcomes if not graph.assets[each.partition.asset].is_on_request
        ]
        current = {outcome.partition: outcome for outcome in outcomes if outcome.is_current}
        assets: dict[str, dict[str, Any]] = {}
        outdated = self._after_changes(graph, current)
        for partition in graph.partitions(built):
            entry = self.partition(partition)
            if outcome := current.get(partition):
                entry = {
                    "version": version_of(outcome.parts),
                    "parts": [[p.name, p.result.key, p.section] for p in outcome.parts],
                    "results": outcome.results,
                }
            elif entry is not None and partition.asset in outdated:
                entry = {**entry, "outdated": True}
            if entry is not None:
                asset = assets.setdefault(
                    partition.asset, self.assets.get(partition.asset, {}) | {"partitions": {}}
                )
                asset["partitions"][_name(partition)] = entry
        notes, outputs = deepcopy(self.notes) | {"chains": graph.chains}, Outputs()
        for outcome in current.values():
            outputs.add(outcome)
        for key, made in graph.assets.items():
            if key in outputs.partitions:
                assets[key] |= {"settings": made.settings(), "description": made.describe()}
                if len(outputs.partitions[key]) == len(made.shards):
                    assets[key]["figures"] = made.figures(outputs.all(key))
            if Partition(key, None) in current:
                made.remember(notes, outputs)
        is_whole = all(partition in current for partition in graph.partitions(built))
        if not is_whole:
            self.protect(sorted(_keys(self.assets) - _keys(assets)))
        given, root = graph.project.given, self._data.root.resolve()
        file = os.path.relpath(given.file.resolve(), root) if given.file else ""
        # JSON cannot hold a name that is not Unicode, and a path means nothing to other machines.
        if not file.isprintable() or self._data.store.is_remote:
            file = ""
        libraries = libraries or self.libraries
        own = {"format_version": FORMAT_VERSION, "file": file, "libraries": libraries}
        own |= {"variation": given.variation} if given.variation else {}
        if not is_whole:
            own["partial"] = {
                "failed": any(outcome.error for outcome in outcomes),
                "whole": whole._content if (whole := self.last_whole()) else {},
            }
        if (content := {**own, "assets": assets, **dict(sorted(notes.items()))}) != self._content:
            self._data.write(self._name, seal(content))
        self._take(content)
        if is_whole:
            self._journal.unlink(missing_ok=True)

    def _after_changes(self, graph: Graph, current: dict[Partition, Outcome]) -> set[str]:
        """The assets downstream of a partition that is no longer as it was recorded."""
        changed = {
            partition.asset
            for partition, outcome in current.items()
            if (self.partition(partition) or {}).get("version") != version_of(outcome.parts)
        }
        following: set[str] = set()
        for key, asset in graph.assets.items():
            if any(each in changed or each in following for each, _ in asset.dependencies()):
                following.add(key)
        return following


def _keys(assets: dict[str, dict[str, Any]]) -> set[str]:
    entries = [entry for asset in assets.values() for entry in asset["partitions"].values()]
    return {key for e in entries for key in (*e["results"], *(part[1] for part in e["parts"]))}


def _name(partition: Partition) -> str:
    return "" if partition.shard is None else str(partition.shard)

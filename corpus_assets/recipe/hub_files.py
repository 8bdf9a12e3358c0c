"""Files of a model on the Hub that a recipe names: pinned to a commit, and then fetched."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from corpus_assets.errors import DataError


@dataclass(frozen=True)
class HubModel:
    given: str  # as the recipe writes it
    option: str  # the key under which it does
    repository: str

    def resolve(self, names: Sequence[str], revision: str | None = None) -> dict[str, Any]:
        """Find the `commit`, and which of these `files` it has.

        Where the Hub is out of reach, its client's cache answers, if it has the first file.
        """
        import huggingface_hub as hub

        try:
            info = hub.model_info(self.repository, revision=revision, timeout=30)
            commit, present = info.sha, {file.rfilename for file in info.siblings or ()}
            if info.gated and names[0] in present:  # it lists its files for anyone
                url = hub.hf_hub_url(self.repository, names[0], revision=commit)
                hub.get_hf_file_metadata(url, timeout=30)
        except Exception as error:  # the Hub's client passes on its HTTP library's errors
            cached = hub.try_to_load_from_cache(self.repository, names[0], revision=revision)
            if (_status(error) or 500) < 429 or not isinstance(cached, str):
                raise self._not_fetched(error) from None
            snapshot = Path(cached).parents[names[0].count("/")]
            commit, present = snapshot.name, {n for n in names if (snapshot / n).exists()}
        return {"commit": commit, "files": sorted(present.intersection(names))}

    def fetch(self, name: str, commit: str) -> Path:
        from huggingface_hub import hf_hub_download

        try:
            return Path(hf_hub_download(self.repository, name, revision=commit))
        except Exception as error:  # as above
            raise self._not_fetched(error) from None

    def _not_fetched(self, error: Exception) -> DataError:
        if (status := _status(error)) in (401, 403, 404):
            message = (
                f'"{self.given}" is not beside the recipe, and the Hub does not give it out (HTTP '
                f"{status}). Check the name. For a gated or private model, ask for access on its "
                'page and run "hf auth login".'
            )
        else:
            cause = status or getattr(error, "strerror", None) or type(error).__name__
            message = (
                f'The Hub could not be reached for "{self.given}" ({cause}). Check the network, or '
                "name a local copy."
            )
        return DataError(message, self.option)


def _status(error: BaseException | None) -> int | None:
    status = getattr(getattr(error, "response", None), "status_code", None)
    return status or (_status(error.__cause__) if error else None)

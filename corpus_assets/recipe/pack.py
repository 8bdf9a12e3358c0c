"""The options of a pack."""

from typing import Literal

from pydantic import ValidationInfo, field_validator

from corpus_assets.recipe.choices import choices
from corpus_assets.recipe.options import require_known
from corpus_assets.recipe.publish import PublishOptions
from corpus_assets.recipe.values import PositiveCount


class PackOptions(PublishOptions):
    seq_len: PositiveCount
    """Tokens in a stored row."""
    packing: Literal["concat"] = "concat"
    """`concat` lays documents end to end and cuts them into rows."""
    format: str = "npy"
    """The layout on disk."""
    shuffle: bool = True
    """`false` keeps the order of sources, files and records."""

    @field_validator("format")
    @classmethod
    def _known_format(cls, name: str, info: ValidationInfo) -> str:
        require_known("format", name, choices(info).formats)
        return name

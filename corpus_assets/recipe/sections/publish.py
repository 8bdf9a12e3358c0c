"""The options that send a finished pack elsewhere."""

import re
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from corpus_assets.recipe.options import Mistake, Options

HUB_URL = re.compile(r"hf://datasets/(\w[\w.-]*/\w[\w.-]*)(?:/(.*))?")
BUCKET_URL = re.compile(r"(s3a?|gs|az)://[\w.-]+(/[^?]*)?")


class Target(Options):
    url: str = Field(min_length=1)
    """`s3://BUCKET/FOLDER`, `gs://`, `az://`, `hf://datasets/OWNER/NAME`, or a folder. The pack
    goes into a folder there that is named by its id, and `latest` there points to it."""
    public: bool = False
    """Lets a pack into a public repository of the Hub, and makes a new repository public."""

    @property
    def shown(self) -> str:
        """The URL without a login or a query, which may be secret."""
        if "://" not in self.url:
            return self.url
        return re.sub(r"://[^/:@]*:.*@", "://", self.url).partition("?")[0]

    @model_validator(mode="after")
    def _can_be_written(self) -> Self:
        if problem := problem_with(self):
            raise Mistake(problem)
        return self


def problem_with(target: Target) -> str | None:
    url = target.url
    scheme, is_url, _ = url.partition("://")
    if not url.strip():
        return "The URL is empty. Is a variable not set?"
    if not is_url and re.match(r"(s3|hf|gs|gcs|az|abfs):", url):
        return f'"{url}" lacks the two slashes of a URL, as in "s3://bucket/packs".'
    if is_url and scheme in ("http", "https"):
        return (
            f"{target.shown} cannot be written to. A dataset on the Hub is "
            '"hf://datasets/OWNER/NAME", and a bucket "s3://BUCKET", with its server in '
            "AWS_ENDPOINT_URL."
        )
    if is_url and scheme == "hf" and not HUB_URL.fullmatch(url):
        return f'{target.shown} names no dataset. Write "hf://datasets/OWNER/NAME".'
    if is_url and scheme not in ("hf", "s3", "s3a", "gs", "az"):
        return (
            f'Nothing is published to "{scheme}://". Write s3://, gs://, az://, hf://datasets/, '
            "or a folder, where another file system may be mounted."
        )
    if is_url and scheme != "hf" and not BUCKET_URL.fullmatch(url):
        return f'Write "{scheme}://BUCKET/FOLDER", and give credentials as you do to its own tools.'
    if is_url and {".", ".."} & set(url.split("/")):
        return f'{target.shown} cannot hold "." or "..". Write the folder out.'
    if target.public and not HUB_URL.fullmatch(url):
        return '"public" is for the Hub alone. Elsewhere, the bucket or disk decides who may read.'
    return None


def _as_target(given: Any) -> Any:
    return {"url": given} if isinstance(given, str) else given


class PublishOptions(Options):
    """Taken by every pack. They are no part of its content."""

    publish: Annotated[Target | None, BeforeValidator(_as_target)] = Field(
        default=None, exclude=True
    )
    """Where each build uploads the pack: a URL, or `{url: ..., public: true}`."""

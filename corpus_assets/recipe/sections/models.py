"""The options of a model that a server runs, and of what it is asked."""

import re
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field, JsonValue, StrictInt, field_validator

from corpus_assets.recipe.options import Mistake, Options, Place, require_known
from corpus_assets.recipe.sections.rows import Turn, parse_template
from corpus_assets.recipe.values import Count, PositiveCount

OF_THE_SERVER = {"url", "key_from", "concurrency", "max_requests"}  # these change no answer


class ModelOptions(Options):
    url: str
    """Where a server offers OpenAI's chat completions, such as `http://localhost:8000/v1`."""
    name: str = Field(min_length=1)
    """The model's name on that server. Answers are cached under it, and not under `url`."""
    key_from: str | None = None
    """The environment variable that holds the key. No key is sent without this."""
    concurrency: StrictInt = Field(default=32, ge=1, le=10_000)
    """How many requests may be in flight at once, in the whole build."""
    max_requests: Count = 10_000
    """How many new answers one build may ask for. A build that needs more stops before it asks."""
    options: dict[str, JsonValue] = Field(default_factory=dict)
    """Sent with each request, as in `{temperature: 0, max_tokens: 1024}`."""
    context: PositiveCount | None = None
    """How many tokens the server holds for one request. When it changes, prompts that were too
    long or whose answers were cut off are asked again, and no others."""

    @field_validator("url")
    @classmethod
    def _plain_url(cls, url: str) -> str:
        """Never quote the URL, which may hold a secret."""
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise Mistake('This takes a URL such as "http://localhost:8000/v1".')
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise Mistake('This takes no password and no query. Give a key with "key_from".')
        return url.rstrip("/").removesuffix("/chat/completions")

    @field_validator("key_from")
    @classmethod
    def _names_a_variable(cls, name: str | None) -> str | None:
        if name is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]*|[a-z_]+", name):
            raise Mistake("This takes a variable's name, such as OPENAI_API_KEY, and not the key.")
        return name

    @field_validator("options")
    @classmethod
    def _one_whole_answer(cls, options: dict[str, JsonValue]) -> dict[str, JsonValue]:
        for key in options:
            if key in ("model", "messages", "stream", "n"):
                raise Mistake(f'"{key}" is set by the build. Remove it.', key)
            if key.lower() in ("api_key", "authorization", "extra_headers"):
                raise Mistake('Options are stored in the pack. Give a key with "key_from".', key)
            if key == "extra_body":
                raise Mistake('Put what "extra_body" holds straight under "options".', key)
        return options

    def settings(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude=OF_THE_SERVER)


def _parse_prompt(given: Any) -> Any:
    if isinstance(given, str):
        parse_template(given)
    elif not isinstance(given, list) or not given:
        raise Mistake("This takes a template in quotes, or a list of {role, content} templates.")
    else:
        given = [Turn.model_validate(each) if isinstance(each, dict) else each for each in given]
    return given


class AskOptions(Options):
    ask: str
    """The entry of `models` to ask."""
    prompt: Annotated[str | list[Turn | str], BeforeValidator(_parse_prompt)]
    """A template over the cleaned `text` and the kept columns, or a list of `{role, content}`
    templates and of columns that hold turns or a user's words. `{text:.4000}` is the first
    4,000 characters."""

    @property
    def turns(self) -> list[Turn | str]:
        prompt = self.prompt
        return [Turn(role="user", content=prompt)] if isinstance(prompt, str) else prompt

    @property
    def columns(self) -> list[str]:
        """List the columns that the prompt names."""
        named = [turn for turn in self.turns if isinstance(turn, str)]
        for turn in self.turns:
            if isinstance(turn, Turn):
                slots = [*parse_template(turn.role), *parse_template(turn.content)]
                named += [slot.column for slot in slots if slot.column]
        return named

    def check_within(self, recipe: Any, at: Place) -> None:
        super().check_within(recipe, at)
        require_known("model", self.ask, recipe.models, *at, "ask")
        if not self.columns:
            message = 'This prompt is the same for every document. Put "{text}" in it.'
            raise Mistake(message, *at, "prompt")

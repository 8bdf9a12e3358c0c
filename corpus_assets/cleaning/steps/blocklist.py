"""The user's own lists of words and of domains. The cost hardly grows with their length."""

from pathlib import Path
from typing import Self

import numpy as np
import numpy.typing as npt
import polars as pl
import pyarrow as pa
from pydantic import PrivateAttr, model_validator

from corpus_assets.cleaning.list_file import ListFile
from corpus_assets.cleaning.step import Flags, Outcome, Rule, Step
from corpus_assets.errors import DataError, RecipeError
from corpus_assets.recipe.options import Mistake
from corpus_assets.recipe.rows import RowOptions
from corpus_assets.recipe.values import Count
from corpus_assets.text.characters import WORD, character_classes

# Scripts without spaces, in which a word can begin anywhere.
UNSPACED = (
    (0x0E00, 0x0EFF),  # Thai, Lao
    (0x1000, 0x109F),  # Myanmar
    (0x1780, 0x17FF),  # Khmer
    (0x3000, 0x9FFF),  # kana, Han
    (0x20000, 0x3FFFF),  # rarer Han
)
HOST = r"^\s*(?:(?:[a-z][a-z0-9+.-]*:)?//)?(?:[^/?#]*@)?(?:\*?\.)?([^/?#:\s]*[^/?#:\s.])"


class Blocklist(Step):
    """Drops documents that hold a listed word, or that come from a listed domain."""

    words: str | None = None
    """A file of words or phrases, one a line. They match as whole words, in any case."""
    max_matches: Count = 0
    """The most occurrences of listed words that a document may have."""
    domains: str | None = None
    """A file of domains, one a line. Their subdomains are blocked too."""
    url: str = "url"
    """The column that holds a document's URL. The source must `keep` it, or use it as its `id`."""

    _lists: dict[str, ListFile] = PrivateAttr(default_factory=dict)
    _url_is_id: bool = PrivateAttr(default=False)

    @model_validator(mode="after")
    def _needs_a_list(self) -> Self:
        if not (self.words or self.domains):
            raise Mistake('"blocklist" needs a file, as in "blocklist: {words: words.txt}".')
        return self

    def bind(self, base: Path, source: RowOptions) -> Self:
        kept = self.url in source.keep or any(name.endswith("*") for name in source.keep)
        if self.domains and not kept and source.id != self.url:
            raise RecipeError(
                f'Blocking domains needs each document\'s URL. Add "keep: [{self.url}]" to the '
                'source, and set "url" here if the column has another name.'
            )
        files = {"words": self.words, "domains": self.domains}
        bound = self.model_copy()
        bound._lists = {key: ListFile.find(base, name) for key, name in files.items() if name}
        bound._url_is_id = source.id == self.url
        return bound

    def depends_on(self) -> object:
        return [{key: each.digest for key, each in self._lists.items()}, self._url_is_id]

    def apply(self, documents: pa.Table) -> Outcome:
        rules = []
        if self.domains:
            found = _blocked_domains(self._urls(documents), self._lists["domains"].entries(_hosts))
            rules.append(Rule("domains", found.is_not_null().to_numpy(), details=found.to_arrow()))
        if self.words:
            texts = _fold(pl.Series(documents["text"]))
            matches = _whole_words(texts, self._lists["words"].entries(_fold))
            times = np.bincount(matches["row"].to_numpy(), minlength=len(texts))
            first = _first_by_row(matches, len(texts)).to_arrow()
            rules.append(Rule("words", times > self.max_matches, times, self.max_matches, first))
        return Outcome(rules)

    def _urls(self, documents: pa.Table) -> pl.Series:
        if self._url_is_id:
            return pl.Series(documents["doc_id"])
        name = self.url.replace("\\", "\\\\").replace("'", "\\'")
        meta = pl.Series(documents["meta"])
        urls = meta.str.json_path_match(f"$['{name}']")
        if urls.has_nulls() and "." in name:  # within a column that is kept whole
            inside = "".join(f"['{part}']" for part in name.split("."))
            urls = urls.fill_null(meta.str.json_path_match(f"${inside}"))
        if urls.null_count() == len(urls) and not meta.str.contains(name, literal=True).any():
            message = f'No kept column is named "{self.url}". Set the blocklist\'s "url".'
            raise DataError(message, "clean")
        return urls


def _fold(texts: pl.Series) -> pl.Series:
    return texts.str.to_lowercase().str.replace_all(r"\s\s+|[^\S ]", " ")


def _hosts(urls: pl.Series) -> pl.Series:
    """A line of a hosts file, such as `0.0.0.0 example.com`, gives its name."""
    bare = urls.str.to_lowercase().str.replace(r"^(?:0\.0\.0\.0|127\.0\.0\.1)\s+", "")
    return bare.str.extract(HOST)


def _first_by_row(matches: pl.DataFrame, rows: int) -> pl.Series:
    first = matches.unique("row", keep="first").sort("row")
    return pl.repeat(None, rows, dtype=pl.String, eager=True).scatter(first["row"], first["found"])


def _blocked_domains(urls: pl.Series, listed: pl.Series) -> pl.Series:
    """For each URL, the listed domain that it lies in, or null."""
    level = pl.DataFrame({"found": _hosts(urls).str.tail(253)}).with_row_index("row").drop_nulls()
    levels = [level]
    while len(level):
        level = level.with_columns(pl.col("found").str.extract(r"\.(.+)")).drop_nulls()
        levels.append(level)
    domains = pl.concat(levels)
    present = listed.filter(listed.is_in(domains["found"].implode()))  # the list may be the larger
    return _first_by_row(domains.filter(pl.col("found").is_in(present.implode())), len(urls))


def _whole_words(texts: pl.Series, listed: pl.Series) -> pl.DataFrame:
    """A row for each occurrence, with its document's `row` and the entry `found`."""
    hits = (
        pl.DataFrame(
            {
                "start": texts.str.find_many(listed.implode(), overlapping=True),
                "found": texts.str.extract_many(listed.implode(), overlapping=True),
            }
        )
        .with_row_index("row")
        .explode("start", "found")
        .drop_nulls()
    )
    points = np.frombuffer(" ".join(["", *texts, ""]).encode("utf-32-le"), "<u4")
    offsets = np.cumsum(np.append(1, texts.str.len_chars().to_numpy().astype(np.int64) + 1))
    starts = offsets[hits["row"].to_numpy()] + hits["start"].to_numpy()
    stops = starts + hits["found"].str.len_chars().to_numpy()
    within_word = [_runs_on(points[at - 1]) & _runs_on(points[at]) for at in (starts, stops)]
    return hits.filter(~np.any(within_word, axis=0))


def _runs_on(points: npt.NDArray[np.uint32]) -> Flags:
    """Between two such characters, no word begins or ends."""
    spaced = np.all([(points < first) | (points > last) for first, last in UNSPACED], axis=0)
    return np.asarray(spaced & (character_classes()[points] & WORD != 0))


PLUGIN = Blocklist

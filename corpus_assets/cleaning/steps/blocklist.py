"""The user's own lists of words and of domains. The cost hardly grows with their length."""

from functools import lru_cache
from pathlib import Path
from typing import ClassVar, Self
from urllib.parse import unquote

import idna
import polars as pl
import pyarrow as pa
from pydantic import PrivateAttr, model_validator

from corpus_assets.cleaning.list_file import ListFile
from corpus_assets.cleaning.step import About, Rule, Step, StepResult
from corpus_assets.errors import DataError, RecipeError
from corpus_assets.recipe.options import Mistake
from corpus_assets.recipe.sections.rows import RowOptions
from corpus_assets.recipe.values import Count
from corpus_assets.text.characters import UNICODE_VERSION
from corpus_assets.text.phrases import Phrases, find_phrases, index_phrases
from corpus_assets.text.spelling import OPTIONAL_MARKS, plainly_spelt

HOST = r"^\s*(?:(?:[a-z][a-z0-9+.-]*:)?//)?(?:[^/?#]*@)?(?:\*?\.)?([^/?#:\s]*[^/?#:\s.])"


class Blocklist(Step):
    """Drops documents that hold a listed word, or that come from a listed domain."""

    version = 3
    rules: ClassVar = {
        "domains": About("Its URL lies in a listed domain."),
        "words": About("How often listed words or phrases occur in it.", "matches"),
    }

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
        digests = {key: each.digest for key, each in self._lists.items()}
        return [digests, self._url_is_id, UNICODE_VERSION]

    def apply(self, documents: pa.Table) -> StepResult:
        rules = []
        if self.domains:
            found = _blocked_domains(self._urls(documents), _sorted_hosts(self._lists["domains"]))
            rules.append(Rule("domains", found.is_not_null().to_numpy(), details=found.to_arrow()))
        if self.words:
            entries, phrases = _phrases(self._lists["words"])
            times, firsts = find_phrases(_fold(pl.Series(documents["text"])).to_arrow(), phrases)
            first = entries.take(pa.array(firsts, mask=times == 0))
            rules.append(Rule("words", times > self.max_matches, times, self.max_matches, first))
        return StepResult(rules)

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
    plain = pl.Series(plainly_spelt(texts.rechunk().to_arrow())).str.to_lowercase()
    plain = plain.str.replace_all(f"{OPTIONAL_MARKS}|\u00ad", "").str.replace_all("’", "'")
    return plain.str.replace_all(r"\s\s+|[^\S ]", " ")


def _hosts(urls: pl.Series) -> pl.Series:
    """A line of a hosts file, such as `0.0.0.0 example.com`, gives its name."""
    bare = urls.str.to_lowercase().str.replace(r"^(?:0\.0\.0\.0|127\.0\.0\.1)\s+", "")
    hosts = bare.str.extract(HOST)
    foreign = hosts.filter(hosts.str.contains(r"[^\x00-\x7f]|%")).unique()
    return hosts.replace(foreign, list(map(_punycode, foreign))) if len(foreign) else hosts


def _punycode(host: str) -> str:
    """Spell a host as browsers send it. One that no browser would take stays as it is."""
    try:
        labels = idna.uts46_remap(unquote(host), std3_rules=False).strip(".").split(".")
    except idna.IDNAError:
        return host
    return ".".join(n if n.isascii() else f"xn--{n.encode('punycode').decode()}" for n in labels)


def _first_by_row(matches: pl.DataFrame, rows: int) -> pl.Series:
    first = matches.unique("row", keep="first").sort("row")
    return pl.repeat(None, rows, dtype=pl.String, eager=True).scatter(first["row"], first["found"])


def _blocked_domains(urls: pl.Series, listed: pl.Series) -> pl.Series:
    """For each URL, the listed domain that it lies in, or null. `listed` is sorted."""
    level = pl.DataFrame({"found": _hosts(urls).str.tail(253)}).with_row_index("row").drop_nulls()
    levels = [level]
    while len(level):
        level = level.with_columns(pl.col("found").str.extract(r"\.(.+)")).drop_nulls()
        levels.append(level)
    domains = pl.concat(levels)
    nearest = listed.gather(listed.search_sorted(domains["found"]).clip(0, len(listed) - 1))
    return _first_by_row(domains.filter(domains["found"] == nearest), len(urls))


@lru_cache(maxsize=8)
def _sorted_hosts(file: ListFile) -> pl.Series:
    return file.entries(_hosts).sort()


@lru_cache(maxsize=8)
def _phrases(file: ListFile) -> tuple[pa.Array, Phrases]:
    entries = file.entries(_fold).rechunk().to_arrow()
    return entries, index_phrases(entries)

"""One encoder over both generations of `tokenizers`: 1.0's compiled path, and 0.23.

Beside 0.23, `fast_bpe.py` does the work for the kinds of tokenizer that it knows.

Text never yields a control id, whatever is typed in it. Where a template or a sentinel calls for
one, it is written under an alias: a private token that begins with a mark that the text lacks.

Short texts go to the library many in one string, which is cheaper. Long ones go in windows,
so that the library's memory follows the window and not the document.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import tokenizers
import xxhash

from corpus_assets.packs.arrays import Ids
from corpus_assets.schemas.documents import TEXT
from corpus_assets.text.buffers import Bytes, Numbers, string_buffers, strings_from
from corpus_assets.tokenization.controls import (
    PLAIN,
    added_tokens,
    for_text,
    keeping_spaces,
    spelt_markers,
)
from corpus_assets.tokenization.fast_bpe import FastBpe, is_proven
from corpus_assets.tokenization.files import read_config, read_spec, token_ids
from corpus_assets.tokenization.windows import WINDOW_BYTES, windows

LIBRARY_VERSION: str = tokenizers.__version__
IS_COMPILED = hasattr(tokenizers.Tokenizer, "compile")

_NONCHARACTER = "\ufdd0"
USUAL_MARK = f"{_NONCHARACTER}0"
_SHORT_BYTES = 900  # the mean length at which joining texts costs as much as it saves
_PROBES = ["a", " b ", "\nc\n", "", "d e.", "  "]


def _has_noncharacter(data: Bytes) -> bool:
    first, second, third = _NONCHARACTER.encode()
    at = np.flatnonzero(data[:-2] == first)
    return bool(((data[at + 1] == second) & (data[at + 2] == third)).any())


def free_mark(*columns: pa.Array, may_be_escaped: bool = False) -> str:
    """A mark that occurs in none of these strings: no text holds its own hash."""
    held = [string_buffers(column)[0] for column in columns]
    escape = ascii(_NONCHARACTER)[1:-1]
    spelt = (pc.any(pc.match_substring(column, escape)).as_py() for column in columns)
    if not any(map(_has_noncharacter, held)) and not (may_be_escaped and any(spelt)):
        return USUAL_MARK
    return _NONCHARACTER + "".join(str(xxhash.xxh3_64_intdigest(data.data)) for data in held)


@lru_cache(maxsize=1)
def _library_tokenizer(file: str) -> Any:
    """The worker that has checked a tokenizer is most often the next to encode with it."""
    tokenizer: Any = tokenizers.Tokenizer.from_str(file)
    if IS_COMPILED:
        return tokenizer.compile()
    tokenizer.encode_special_tokens = True
    return tokenizer


class Encoder:
    """`mark` must not occur in the text. With `aliased`, `aliases` spell the control tokens."""

    def __init__(
        self,
        spec: dict[str, Any],
        controls: Iterable[str] = (),
        mark: str = USUAL_MARK,
        aliased: bool = False,
    ) -> None:
        self.mark, self._separator = mark, f"{mark}|"
        added = added_tokens(spec, set(controls))
        special = [token for token in added if token["special"] and aliased]
        self.aliases = {token["content"]: f"{mark}<{token['id']}>" for token in special}
        size = max(token_ids(spec).values()) + 1
        self._dtype: Any = np.uint16 if size <= 1 << 16 else np.uint32
        anywhere = {"single_word": False, "normalized": False}  # or an alias could stay text
        private = [{**PLAIN, "content": self._separator}]
        private += [{**t, **anywhere, "content": self.aliases[t["content"]]} for t in special]
        private = [{**t, "id": size + n, "special": False} for n, t in enumerate(private)]
        text_spec = for_text(spec, added, private)
        self._tokenizer = _library_tokenizer(json.dumps(text_spec))
        self._each: Callable[[list[str]], list[Numbers]] = self._by_tokenizers
        if not IS_COMPILED and is_proven(text_spec):
            self._each = FastBpe(text_spec, self._tokenizer.token_to_id, self._by_tokenizers).each
        # The library may number added tokens as it likes.
        self._separator_id, *alias_ids = (
            self._tokenizer.token_to_id(t["content"]) for t in private
        )
        self._real_ids = np.arange(max([size, *alias_ids]) + 1).astype(self._dtype)
        self._real_ids[alias_ids] = [token["id"] for token in special]
        self.is_control = np.zeros(len(self._real_ids), bool)  # by id: whether it has an alias
        self.is_control[[token["id"] for token in special]] = True

    def encode(self, texts: pa.Array | Sequence[str]) -> tuple[Ids, Numbers]:
        """The ids of all texts, flat, and the length of each. Nothing is added to them."""
        strings = pa.array(texts, TEXT) if isinstance(texts, Sequence) else texts
        data, offsets = string_buffers(strings)
        each: list[Ids] = [np.empty(0, self._dtype)]
        lengths = np.zeros(len(strings), np.int64)
        for first, stop in _batches(offsets):
            if offsets[first + 1] - offsets[first] > WINDOW_BYTES:
                for window in windows(data[offsets[first] : offsets[stop]], self._ids_of):
                    each.append(self._narrow([self._ids_of(window)]))
                    lengths[first] += len(each[-1])
            else:
                are_short = offsets[stop] - offsets[first] < _SHORT_BYTES * (stop - first)
                encode = self._together if are_short and self._can_join else self._apart
                ids, lengths[first:stop] = encode(strings_from(data, offsets[first : stop + 1]))
                each.append(ids)
        return np.concatenate(each), lengths

    def leading_ids(self) -> list[int]:
        """What the tokenizer's own encoding puts before a text."""
        plain = self._by_tokenizers(["a"])[0].tolist()
        full = list(self._tokenizer.encode("a", add_special_tokens=True).ids)
        return next((full[:i] for i in range(len(full)) if full[i : i + len(plain)] == plain), [])

    @cached_property
    def _can_join(self) -> bool:
        """Not where the first text alone gets a leading space, and no gain with 0.23."""
        probes = pa.array(_PROBES, TEXT)
        return IS_COMPILED and all(map(np.array_equal, self._together(probes), self._apart(probes)))

    @cached_property
    def widths(self) -> Numbers:
        """The length of each token as the vocabulary spells it."""
        spell = self._tokenizer.id_to_token
        return np.array([len(spell(number) or "") for number in range(len(self._real_ids))])

    @cached_property
    def can_cut(self) -> bool:
        """Whether texts that are encoded apart still spell the same: no space is added to each."""
        return np.array_equal(self.encode(["a\n", "b"])[0], self.encode(["a\nb"])[0])

    def _narrow(self, each: list[Numbers]) -> Ids:
        if self.aliases:
            return cast(Ids, self._real_ids[np.concatenate(each)])
        return cast(Ids, np.concatenate(each, dtype=self._dtype, casting="unsafe"))

    def _ids_of(self, text: str) -> Numbers:
        return self._each([text])[0]

    def _by_tokenizers(self, texts: list[str]) -> list[Numbers]:
        if IS_COMPILED:
            encodings = self._tokenizer.encode_batch(
                texts, add_special_tokens=False, encode_special_tokens=True
            )
            return cast(list[Numbers], [np.from_dlpack(each.ids_dlpack) for each in encodings])
        encodings = self._tokenizer.encode_batch_fast(texts, add_special_tokens=False)
        return [np.array(encoding.ids, np.int64) for encoding in encodings]

    def _apart(self, texts: pa.Array) -> tuple[Ids, Numbers]:
        each = self._each(texts.to_pylist())
        return self._narrow(each), np.fromiter(map(len, each), np.int64, len(each))

    def _together(self, texts: pa.Array) -> tuple[Ids, Numbers]:
        one_list = pa.LargeListArray.from_arrays([0, len(texts)], texts)
        ids = self._ids_of(pc.binary_join(one_list, pa.scalar(self._separator, TEXT))[0].as_py())
        is_text = ids != self._separator_id
        lengths = np.diff(np.flatnonzero(~is_text), prepend=-1, append=len(ids)) - 1
        return self._narrow([ids[is_text]]), lengths


def _batches(offsets: Numbers) -> Iterator[tuple[int, int]]:
    """Runs of texts that fit a window together. A longer text stands alone."""
    first = 0
    while first < len(offsets) - 1:
        fitting = int(np.searchsorted(offsets, offsets[first] + WINDOW_BYTES, "right")) - 1
        stop = max(fitting, first + 1)
        yield first, stop
        first = stop


@lru_cache(maxsize=2)
def open_encoder(
    folder: Path,
    mark: str = USUAL_MARK,
    aliased: bool = False,
    template: str = "",
    keep_spaces: bool = False,
    stops: tuple[str, ...] = (),
) -> Encoder:
    """The encoder of a stored tokenizer. A stored folder never changes, so a worker keeps it."""
    config, spec = read_config(folder), read_spec(folder)
    controls = {config[key] for key in ("bos_token", "eos_token", "pad_token") if key in config}
    controls |= spelt_markers(spec, template) | set(stops)
    return Encoder(keeping_spaces(spec) if keep_spaces else spec, controls, mark, aliased)

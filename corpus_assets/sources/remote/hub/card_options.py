"""The reader options that a config on a dataset's card may carry. Each is obeyed, or refused."""

from typing import Any

from pydantic import ValidationError

from corpus_assets.errors import DataError
from corpus_assets.sources.reader import CsvForm, ReadOptions

# They choose the files, tune `datasets`, or say what becomes of a cell's type or of a bad row.
_NOT_OF_THE_ROWS = frozenset(
    (
        *("name", "version", "description", "data_dir", "data_files", "features"),
        *("chunksize", "batch_size", "block_size", "use_threads", "engine", "memory_map"),
        *("verbose", "newlines_in_values", "on_mixed_types", "columns", "usecols", "index_col"),
        *("keep_default_na", "na_filter", "float_precision", "mangle_dupe_cols"),
        *("on_bad_lines", "error_bad_lines", "warn_bad_lines", "on_bad_files", "encoding_errors"),
    )
)
_OF_CSV = ("sep", "delimiter", "names", "column_names", "header", "quoting")
_SEPARATORS = {"line": "\n", "paragraph": "\n\n", "document": None}
_NO_QUOTING = 3  # csv.QUOTE_NONE


class CardOptions(ReadOptions):
    csv: CsvForm | None = None

    @property
    def csv_form(self) -> CsvForm | None:
        return self.csv


def with_card(
    own: ReadOptions, dataset: str, card: dict[str, Any], defaults: dict[str, Any]
) -> ReadOptions:
    """The recipe's options, and the card's where the recipe is silent.

    `defaults` has what `datasets` would do without each of the card's options.
    """
    if own.read:
        return own
    card = {key: value for key, value in card.items() if key not in _NOT_OF_THE_ROWS}

    def refusal(key: str) -> DataError:
        return DataError(
            f'The card of {dataset} reads its files with "{key}: {str(card[key])[:80]}", which '
            'cannot be done here. To read them without it, name them in "data_files". Or try '
            '"revision: refs/convert/parquet", where the Hub has applied it.',
            "hub",
        )

    for key in sorted(card.keys() - {*_OF_CSV, "encoding", "sample_by", "field"}):
        if card[key] != defaults[key]:
            raise refusal(key)
    told: dict[str, Any] = {}
    if "sample_by" in card:
        if str(card["sample_by"]) not in _SEPARATORS:
            raise refusal("sample_by")
        told |= {"format": "text", "separator": _SEPARATORS[card["sample_by"]]}
    if card.keys() & set(_OF_CSV):
        if isinstance(form := _csv_form(card), str):
            raise refusal(form)
        told |= {"format": "csv", "csv": form}
    if card.get("encoding") != defaults.get("encoding"):
        told["encoding"] = card["encoding"]
    if card.get("field"):
        told["field"] = str(card["field"])
    if not told:
        return own
    try:
        return CardOptions(**told | own.only(ReadOptions).model_dump(exclude_none=True))
    except ValidationError:
        raise refusal("encoding") from None


def _csv_form(card: dict[str, Any]) -> CsvForm | str:
    """As `pandas.read_csv` means the options; or else the one that cannot be obeyed."""
    key = "sep" if card.get("delimiter") is None else "delimiter"
    delimiter = "\t" if card.get(key) == r"\t" else card.get(key, ",")
    is_one_byte = isinstance(delimiter, str) and len(delimiter.encode()) == 1
    if key in card and not (is_one_byte and delimiter not in ' "\r\n\0'):
        return key
    names_key = "names" if card.get("column_names") is None else "column_names"
    if not isinstance(names := card.get(names_key) or [], list):
        return names_key
    if (header := card.get("header", "infer")) not in ("infer", 0, None):
        return "header"
    return CsvForm(
        delimiter if key in card else None,
        tuple(map(str, names)),
        has_header=not names if header == "infer" else header is not None,
        quoting=card.get("quoting") != _NO_QUOTING,
    )

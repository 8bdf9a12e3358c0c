"""`corpus seq2seq`, with the flags of SageMaker's example script for its seq2seq algorithm."""

from pathlib import Path
from typing import Annotated, Any

import typer

from corpus_assets.cli.arguments import AsJson
from corpus_assets.cli.terminal import print_json, say
from corpus_assets.errors import DataError, RecipeError


def _file(*flags: str, help: str) -> Any:
    return typer.Option(*flags, metavar="FILE", help=help)


def _count(least: int, help: str) -> Any:
    return typer.Option(min=least, metavar="N", help=help)


def seq2seq(
    train_source: Annotated[
        Path, _file("-ts", "--train-source", help="A sentence a line; plain or compressed.")
    ],
    train_target: Annotated[
        Path, _file("-tt", "--train-target", help="Its translation, line for line.")
    ],
    val_source: Annotated[
        Path | None, _file("-vs", "--val-source", help="Sentences for validation.")
    ] = None,
    val_target: Annotated[
        Path | None, _file("-vt", "--val-target", help="Their translation.")
    ] = None,
    train_output: Annotated[
        Path, _file("-to", "--train-output", help="The training records.")
    ] = Path("train.rec"),
    val_output: Annotated[
        Path, _file("-vo", "--val-output", help="The validation records.")
    ] = Path("val.rec"),
    single_vocab: Annotated[
        bool,
        typer.Option(
            "-single-vocab", "--single-vocab", help="One vocabulary, sized by the source options."
        ),
    ] = False,
    vocab_source_json: Annotated[Path | None, _file(help="Use this source vocabulary.")] = None,
    vocab_target_json: Annotated[Path | None, _file(help="Use this target vocabulary.")] = None,
    num_words_source: Annotated[int, _count(1, "Most source words, besides 4 symbols.")] = 50_000,
    num_words_target: Annotated[int, _count(1, "Most target words, besides 4 symbols.")] = 50_000,
    word_min_count_source: Annotated[int, _count(0, "A rarer source word is <unk>.")] = 1,
    word_min_count_target: Annotated[int, _count(0, "A rarer target word is <unk>.")] = 1,
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="The encoding of the files. Default: UTF-8.")
    ] = None,
    workers: Annotated[int | None, _count(1, "With --data. Default: every core.")] = None,
    data: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Keep the work here, for later runs to reuse."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Parallel text to vocabularies and RecordIO, in the current folder."""
    pairs = {"train": (train_source, train_target)}
    if val_source and val_target:
        pairs["val"] = val_source, val_target
    elif val_source or val_target:
        raise RecipeError("Validation needs both sides. Give -vs and -vt, or neither.")

    from corpus_assets.cli.progress import progress_bars
    from corpus_assets.streaming.seq2seq import prepare

    source = _side(vocab_source_json) | _limits(num_words_source, word_min_count_source)
    target = _side(vocab_target_json)
    if not single_vocab:
        target |= _limits(num_words_target, word_min_count_target)
    words = {"shared": single_vocab, "source": source, "target": target}
    records = {"train": train_output, "val": val_output}
    with progress_bars() as progress:
        result = prepare(pairs, records, words, encoding, data, workers, progress)
    if as_json:
        print_json(result)
        return
    for side, entry in result["vocabularies"].items():
        say(f"{entry['file']}: {entry['size']:,} ids for the {side} side")
    for entry in result["splits"].values():
        unknown = ", ".join(f"{share:.2%} of {side}" for side, share in entry["unknown"].items())
        say(f"{entry['file']}: {entry['pairs']:,} pairs. Unknown words: {unknown}")
        for reason, count in entry["dropped"].items():
            say(
                f"{count:,} dropped: {'a side is blank' if reason == 'empty' else reason}", indent=2
            )


def _side(vocabulary: Path | None) -> dict[str, object]:
    if vocabulary is not None and not vocabulary.is_file():
        raise DataError(f"There is no file {vocabulary}.")
    return {} if vocabulary is None else {"load": str(vocabulary.absolute())}


def _limits(words: int, min_count: int) -> dict[str, object]:
    from corpus_assets.recipe.sections.tokenizer import SYMBOLS

    return {"vocab_size": words + len(SYMBOLS), "min_count": max(min_count, 1)}

"""Prints what datatrove, set as for FineWeb-2, makes of each document of a JSON Lines file.

It runs in datatrove's environment: `python language_decisions.py INPUT.jsonl CONFIG.yml`, where
the second is a file such as `deu_Latn.yml` from the `configs` of huggingface/fineweb-2.
"""

import json
import sys
from pathlib import Path

import yaml
from datatrove.data import Document
from datatrove.pipeline import filters
from datatrove.utils.text import PUNCTUATION_SET, split_into_words


def filters_for(config: Path) -> list:
    figures, language = yaml.safe_load(config.read_bytes()), config.stem

    def same(*names: str) -> dict:
        return {"language": language} | {name: figures[name] for name in names}

    off = dict.fromkeys(("dup_para_frac", "dup_para_char_frac", "dup_line_char_frac"), 0)
    lines = same("line_punct_thr", "new_line_ratio")
    words = same("min_avg_word_length", "max_avg_word_length", "max_non_alpha_words_ratio")
    return [
        filters.GopherRepetitionFilter(
            **same("dup_line_frac", "top_n_grams", "dup_n_grams"), **off
        ),
        filters.FineWebQualityFilter(**lines, short_line_thr=999, char_duplicates_ratio=0.1),
        filters.GopherQualityFilter(**words, stop_words=figures["stopwords"]),
    ]


def main() -> None:
    source, config = map(Path, sys.argv[1:])
    steps, report = filters_for(config), []
    for line in source.read_bytes().splitlines():
        text = json.loads(line)["text"]
        verdicts = (step.filter(Document(text, "")) for step in steps)
        reason = next((verdict[1] for verdict in verdicts if verdict is not True), None)
        words = sum(
            not set(word) <= PUNCTUATION_SET for word in split_into_words(text, config.stem)
        )
        report.append({"reason": reason, "words": words})
    json.dump(report, sys.stdout)


if __name__ == "__main__":
    main()

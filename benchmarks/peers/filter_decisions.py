"""Prints what datatrove's four FineWeb filters make of each document of a JSON Lines file.

It runs in datatrove's environment: `python filter_decisions.py INPUT.jsonl`.
"""

import json
import sys
import time
from pathlib import Path

from datatrove.data import Document
from datatrove.pipeline import filters
from datatrove.utils.text import split_into_words


def main() -> None:
    texts = [json.loads(line)["text"] for line in Path(sys.argv[1]).read_bytes().splitlines()]
    steps = {
        "gopher_repetition": filters.GopherRepetitionFilter(),
        "gopher_quality": filters.GopherQualityFilter(),
        "c4_quality": filters.C4QualityFilter(filter_no_terminal_punct=False),
        "fineweb_quality": filters.FineWebQualityFilter(),
    }
    split_into_words("spaCy loads before the clock starts.")
    report = {}
    for name, step in steps.items():
        documents = [Document(text, "") for text in texts]
        started = time.process_time()
        verdicts = [step.filter(document) for document in documents]
        report[name] = {
            "seconds": time.process_time() - started,
            "reasons": [None if verdict is True else verdict[1] for verdict in verdicts],
            "edited": {i: d.text for i, d in enumerate(documents) if d.text != texts[i]},
        }
    json.dump(report, sys.stdout)


if __name__ == "__main__":
    main()

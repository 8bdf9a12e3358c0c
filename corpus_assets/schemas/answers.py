"""What a model is asked about a part of a pool, and what it answers.

Questions have a row for each document that was considered. Answers are the same rows, filled in.
"""

import pyarrow as pa

from corpus_assets.schemas.documents import TEXT

QUESTIONS_FILE = "questions.parquet"
ANSWERS_FILE = "answers.parquet"

CUT_OFF, TOO_LONG = "model.cut_off", "model.too_long"
REFUSED, EMPTY = "model.refused", "model.empty"

_OF_BOTH = [
    ("row", pa.int64()),  # in the pool's part
    ("reason", TEXT),  # as in the ledger, where there is no question or no usable answer
    ("detail", TEXT),
    ("key", TEXT),  # the hash of the prompt
]
QUESTIONS = pa.schema(
    [
        *_OF_BOTH,
        ("doc_id", TEXT),
        ("parent", pa.uint64()),  # the hash of the document as it was read
        ("prompt", pa.large_binary()),  # its turns, as JSON
        ("size", pa.int64()),  # of the prompt, in bytes
    ]
)
ANSWERS = pa.schema([*_OF_BOTH, ("answer", TEXT)])

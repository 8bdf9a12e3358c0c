"""The prompts that are wanted of one model, each once, with their answers as far as they are known.

It is a scratch database, so that memory does not grow with the number of prompts.
"""

import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from corpus_assets.asking.answers import Answer, judge, lacked_room
from corpus_assets.asking.cache import Journal, Record, folder_of, read_answers
from corpus_assets.recipe.sections.models import ModelOptions
from corpus_assets.schemas.answers import ANSWERS, ANSWERS_FILE, QUESTIONS_FILE
from corpus_assets.schemas.tables import read_table, write_table
from corpus_assets.store.data_folder import DataFolder
from corpus_assets.store.results import Stats

BYTES_A_TOKEN = 4


class Question(NamedTuple):
    key: str
    prompt: bytes
    parent: int
    doc_id: str


class Sheet:
    def __init__(
        self, data: DataFolder, model: ModelOptions, questions: list[Path], file: Path
    ) -> None:
        """`questions` are the folders that hold them. The database is made as `file`."""
        self.model, self._questions = model, questions
        self.journal = Journal(data, folder_of(model))
        self._db = db = sqlite3.connect(file, check_same_thread=False)
        db.executescript(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
            "CREATE TABLE wanted (key TEXT PRIMARY KEY, size INTEGER, line BLOB);"
            "CREATE TABLE about (key TEXT, parent TEXT, PRIMARY KEY (key, parent)) WITHOUT ROWID"
        )
        for folder in questions:
            table = read_table(folder / QUESTIONS_FILE, ["key", "size"]).drop_null()
            rows = zip(*table.to_pydict().values(), strict=True)
            db.executemany("INSERT OR IGNORE INTO wanted VALUES (?, ?, NULL)", rows)
        take = "UPDATE wanted SET line = coalesce(line, ?) WHERE key = ?"
        for record, line in read_answers(data, folder_of(model)):
            holds = "text" in record and (
                record["context"] == model.context or not lacked_room(record)
            )
            if db.execute(take, (line if holds else None, record["key"])).rowcount:
                self._note(record["key"], record["parent"])
        counts = "SELECT count(line), count(*) - count(line), total(size * (line IS NULL))"
        self.cached, self.lacking, size = db.execute(f"{counts} FROM wanted").fetchone()
        self.lacking_tokens = round(size / BYTES_A_TOKEN)
        self.answered = self.tokens_in = self.tokens_out = 0

    def _note(self, key: str, parent: str) -> bool:
        """Note that a prompt is about a document, and say whether that is news."""
        insert = "INSERT OR IGNORE INTO about VALUES (?, ?)"
        return bool(self._db.execute(insert, (key, parent)).rowcount)

    def unanswered(self) -> Iterator[Question]:
        claim = "UPDATE wanted SET line = x'' WHERE key = ? AND line IS NULL"
        for folder in self._questions:
            with pq.ParquetFile(folder / QUESTIONS_FILE) as file:
                for batch in file.iter_batches(256, columns=Question._fields, use_threads=False):
                    for question in map(Question, *batch.to_pydict().values()):
                        if self._db.execute(claim, (question.key,)).rowcount:
                            yield question

    def keep(self, question: Question, record: Record) -> None:
        about = {"key": question.key, "parent": f"{question.parent:016x}"}
        line = self.journal.add({**about, **record, "context": self.model.context})
        self._db.execute("UPDATE wanted SET line = ? WHERE key = ?", (line, question.key))
        self._note(**about)
        self.answered += 1
        self.tokens_in += record["in"]
        self.tokens_out += record["out"]

    def write_answers(self, questions: Path, out: Path) -> Stats:
        table = read_table(questions / QUESTIONS_FILE, ["row", "key", "parent", "reason", "detail"])
        rows = []
        for row, key, parent, reason, detail in zip(*table.to_pydict().values(), strict=True):
            if key and self._note(key, f"{parent:016x}"):
                self.journal.add({"key": key, "parent": f"{parent:016x}"})
            found = self._db.execute("SELECT line FROM wanted WHERE key = ?", (key,)).fetchone()
            text, *fate = judge(orjson.loads(found[0])) if key else Answer(None, reason, detail)
            rows.append(dict(zip(ANSWERS.names, (row, *fate, key, text), strict=True)))
        write_table(pa.Table.from_pylist(rows, ANSWERS), out / ANSWERS_FILE)
        return {"cache": folder_of(self.model)}

    def close(self) -> None:
        self._db.close()
        self.journal.save(last=True)

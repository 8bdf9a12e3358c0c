"""The two tasks that ask a model about a part of a pool: its prompts, and their answers."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from corpus_assets.asking import answers
from corpus_assets.asking.rounds import Questions
from corpus_assets.pipeline.partitions import Plan, Task, result_each
from corpus_assets.pipeline.project import Project
from corpus_assets.recipe.sections.models import AskOptions, ModelOptions
from corpus_assets.schemas.documents import DOCUMENTS_FILE
from corpus_assets.schemas.hashes import AS_READ_FILE
from corpus_assets.schemas.scores import SCORES_FILE
from corpus_assets.store.fingerprint import fingerprint
from corpus_assets.store.results import Part


@dataclass(frozen=True)
class Subject:
    """A part of a pool to ask about, with those of its scores that are used."""

    pool: Part
    scores: Mapping[str, Part] = field(default_factory=dict)
    rows: list[int] | None = None  # by default all

    @property
    def held(self) -> object:
        scores = {name: part.hash_of(SCORES_FILE) for name, part in self.scores.items()}
        return [*map(self.pool.hash_of, (DOCUMENTS_FILE, AS_READ_FILE)), scores, self.rows]

    @property
    def folders(self) -> tuple[Any, dict[str, Any]]:
        return self.pool.folder, {name: part.folder for name, part in self.scores.items()}


@dataclass(frozen=True)
class Asking:
    project: Project
    options: AskOptions
    where: str | None = None
    later: Mapping[str, str] = field(default_factory=dict)  # columns to check for, by option

    @property
    def model(self) -> ModelOptions:
        return self.project.recipe.models[self.options.ask]

    def settings(self) -> dict[str, Any]:
        return {"model": self.model.settings(), "prompt": self.options.settings()["prompt"]}

    def questions(self, subjects: Iterable[Subject]) -> Plan:
        from corpus_assets.sources.generated import questions  # polars

        asked = [questions.VERSION, self.settings()["prompt"], self.where, self.later]
        write = partial(questions.write_questions, self.options, self.where, self.later)
        return result_each(
            [
                Task(
                    f"questions/{fingerprint(asked, each.held)}",
                    partial(write, *each.folders, each.rows),
                    each.pool.name,
                )
                for each in subjects
            ]
        )

    def answers(self, subjects: Iterable[Subject]) -> Plan:
        """Give a part of answers for each subject, under its name."""
        model = partial(Questions, self.project.data, self.options.ask, self.model)
        tasks = []
        for part in (yield from self.questions(subjects)):
            key = fingerprint(answers.VERSION, self.model.settings(), part.digest)
            tasks.append(Task(f"answers/{key}", model(part.folder), part.name))
        return (yield from result_each(tasks))

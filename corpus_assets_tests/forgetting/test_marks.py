"""The list of what is forgotten, and what counts as a copy."""

import random

import numpy as np
import pyarrow as pa
import pytest

from corpus_assets.errors import RecipeError
from corpus_assets.forgetting.likeness import sketches_of
from corpus_assets.forgetting.marks import Mark, Marks, Request, record
from corpus_assets.schemas.documents import DOCUMENTS
from corpus_assets.schemas.hashes import hash_documents
from corpus_assets.schemas.tables import fill_table
from corpus_assets_tests.workshop import prose

LETTER = "Dear Ann, the results of your test came on 3 May, and all of them are as we hoped."
# As this release wrote it. Lists outlive releases, so this line is never adapted.
LINE = (
    '{"format_version": 1, "date": "2026-12-30", "request": "5c01de", "similarity": 0.8, "documen'
    'ts": [{"hash": "4d790164baf334d0", "as_read": "4d790164baf334d0", "bytes": 82, "sketch": "wi'
    "dxYigLJ2hMyyQ176UedPswgdC+3aW+arkkRf8fA3HFUu53cyP/FsqR1y9gZVV6DW/U2In1zKSZWdRdyzVjFY4QJ8qP7s"
    'B5OhmA9qif+/9qj8agHKPdR78tocNWy6z+AzqXivdZsnGqgd89bmsVQX7lcods4LgJ67OA0V7HRbc="}]}'
)


def table(texts):
    return fill_table(DOCUMENTS, {"text": pa.array(texts, pa.large_string())})


def marks_of(texts, similarity=0.8):
    sketches = sketches_of(table(texts))
    marks = tuple(Mark(n, n, 0, each.tobytes()) for n, each in enumerate(sketches))
    return Marks((Request("", "", similarity, marks),))


def jaccard(*texts):
    a, b = (set(zip(*(t.split()[n:] for n in range(5)), strict=False)) for t in texts)
    return len(a & b) / len(a | b)


@pytest.mark.parametrize("similarity", [0.8, 0.5])
def test_what_is_as_similar_as_the_list_says_is_a_copy_and_what_is_far_less_is_not(similarity):
    rng, texts, copies = random.Random(0), [text[:-1] for text in prose(400, words=200)], []
    for text in texts:
        words = text.split()
        for at in rng.sample(range(200), rng.randrange(45)):
            words[at] = f"new{at}"
        copies.append(" ".join(words))
    true = np.array(list(map(jaccard, texts, copies)))
    found = marks_of(texts, similarity).resembles(sketches_of(table(copies)))
    near, far = true >= similarity, true < similarity - 0.27
    assert min(near.sum(), far.sum()) > 20 and found[near].all() and not found[far].any()


def test_a_short_text_has_copies_only_in_another_case_or_punctuation():
    texts = ["ann lee, OSLO!", "Ann Lee Bergen", "Ann Lee", ":)", ":("]
    found = marks_of(["Ann Lee Oslo", ":)"]).resembles(sketches_of(table(texts)))
    assert found.tolist() == [True, False, False, True, False]


def test_a_list_is_read_however_it_was_saved_and_knows_what_it_did_when_it_was_written(tmp_path):
    documents, file = table([LETTER, LETTER.lower(), "Dear Ann."]), tmp_path / "a.forget"
    for saved in (LINE, f"\ufeff{LINE}\r\n\r\n{LINE}\r\n"):
        file.write_text(saved, "utf-8")
        marks = Marks.read([file, tmp_path / "b.forget"])
        assert marks.knows(hash_documents(documents)[:, 0]).tolist() == [True, False, False]
        assert marks.resembles(sketches_of(documents)).tolist() == [True, True, False]
    record(file, more := marks_of(["Dear Ann."]).requests[0])
    assert Marks.read([file]).requests == (*marks.requests, more)
    assert Marks.read([file]).digests[1:] == [marks.digest, ""]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"}]}', ""),
        ('"sketch": "', '"sketch": "AAAA'),
        ('"hash": "', '"hash": "f'),
        (": 1,", ": 2,"),
    ],
)
def test_a_damaged_list_stops_the_build(shop, old, new):
    shop.recipe({"a": "a.jsonl"})
    shop.write("recipe.forget", f"{LINE}\n{LINE.replace(old, new, 1)}\n")
    with pytest.raises(RecipeError, match=r"recipe\.forget, line 2 is (not as|from a newer)"):
        shop.build()

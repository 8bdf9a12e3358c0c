"""Columns beside a chat's turns are read, or stop the build, though no option names them."""

import json

import pytest

from corpus_assets import DataError
from corpus_assets_tests.sources.reading import reasons
from corpus_assets_tests.sources.rows.test_chats import chats, sharegpt, turns

ROW = sharegpt("human", "gpt")
EVERY_KIND = pytest.mark.parametrize("kind", ["jsonl", "json", "parquet", "arrow", "csv"])


@EVERY_KIND
@pytest.mark.parametrize("column", ["tools", "functions"])
def test_tools_are_read_unless_they_are_only_kept(shop, kind, column):
    rows = [ROW | {column: [{"name": "add"}]}, ROW | {column: None}]
    first, second = chats(shop, rows, kind)[0]
    assert json.loads(first["tools"]) == [{"name": "add"}] and second["tools"] is None
    assert chats(shop, rows, kind, keep=[column])[0][0]["tools"] is None


@EVERY_KIND
def test_media_in_a_column_set_a_chat_aside(shop, kind):
    rows = [ROW | {"images": []}, ROW | {"images": ["boat.png"]}]
    assert reasons(chats(shop, rows, kind, keep=["images"])[1]) == [
        (2 + (kind == "csv"), "chat.media")
    ]
    assert chats(shop, rows, kind, media="strip")[1] == []


@EVERY_KIND
def test_a_system_column_is_never_left_out_unasked(shop, kind):
    rows = [ROW | {"system": ""}, ROW | {"system": "Rhyme."}]
    with pytest.raises(DataError, match=r'column "system".*role: system.*keep: \[system\]'):
        chats(shop, rows, kind)
    first = [{"role": "system", "content": "{system}"}, "turns"]
    assert turns(chats(shop, rows, kind, messages=first)[0][1])[0][:3] == ("system", None, "Rhyme.")
    assert len(turns(chats(shop, rows, kind, keep=["system"])[0][1])) == 2
    assert chats(shop, [sharegpt("system", "human") | {"system": "From system."}], kind)[1] == []


@EVERY_KIND
def test_an_answer_that_is_labelled_bad_is_never_taken_unasked(shop, kind):
    rows = [ROW | {"label": True, "n": "good"}, ROW | {"label": False, "n": "bad"}]
    with pytest.raises(DataError, match=r'"label: false".*"where: label = true"'):
        chats(shop, rows, kind)
    (document,), _ = chats(shop, rows, kind, where="label = true", id="n")
    assert document["doc_id"] == "good"
    assert len(chats(shop, rows, kind, keep=["label"])[0]) == 2
    answered = [{"role": "user", "content": "{n}"}, {"role": "assistant", "content": "{label}"}]
    assert len(chats(shop, rows, kind, messages=answered)[0]) == 2


def test_a_column_that_the_recipe_names_must_still_be_there(shop):
    with pytest.raises(DataError, match='no column "tools"'):
        chats(shop, [ROW], tools="tools")


@pytest.mark.parametrize("given", ["low", {"chat_template": "x"}, {"add_generation_prompt": True}])
def test_what_is_no_set_of_variables_is_a_bad_row(shop, given):
    _, dropped = chats(shop, [ROW | {"chat_template_kwargs": given}])
    assert reasons(dropped) == [(1, "bad_row.messages")]


def test_other_ways_to_mark_a_picture_or_a_bad_answer(shop):
    asked, answer = {"role": "user", "content": "Q"}, {"role": "assistant", "content": "A"}
    partly = [
        answer | {"content": [{"type": "text", "text": "A", "train": False}]},
        answer | {"train_detail": [{"begin_offset": 0, "end_offset": 1, "train": False}]},
    ]
    rows = [{"turns": [asked, each]} for each in (answer, *partly)]
    rows += [{"turns": [asked | {"attachments": ["a.png"]}, answer]}, rows[0] | {"image_path": "a"}]
    expected = [
        (2, "bad_row.messages"),
        (3, "bad_row.messages"),
        (4, "chat.media"),
        (5, "chat.media"),
    ]
    assert reasons(chats(shop, rows)[1]) == expected
    with pytest.raises(DataError, match=r'"label: 0".*"where: label = 1"'):
        chats(shop, [rows[0] | {"label": 0}])

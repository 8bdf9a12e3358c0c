import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from corpus_assets import DataError
from corpus_assets_tests.sources.reading import WRITERS, build_source, reasons
from corpus_assets_tests.workshop import prose

CALL = {"name": "add", "arguments": {"a": 1}}
TURNS = [
    ("system", None, "Be brief.", None),
    ("user", None, "Add.", None),
    ("assistant", None, "", {"tool_calls": [{"type": "function", "function": CALL}]}),
    ("tool", None, "2", None),
    ("assistant", None, "Two.", None),
]
WRITTEN_CALL = {"type": "function", "function": {"name": "add", "arguments": '{"a": 1}'}}
LAYOUTS = {
    "openai": [
        {"role": "system", "content": "Be brief.", "tool_calls": None},
        {"role": "user", "content": "Add."},
        {"role": "assistant", "content": None, "tool_calls": [WRITTEN_CALL]},
        {"role": "tool", "content": "2"},
        {"role": "assistant", "content": "Two."},
    ],
    "sharegpt": [
        {"from": "system", "value": "Be brief."},
        {"from": "Human", "value": "Add."},
        {"from": "function_call", "value": json.dumps(CALL)},
        {"from": "observation", "value": "2"},
        {"from": "gpt", "value": "Two."},
    ],
    "anthropic": [
        {"role": "system", "content": [{"type": "text", "text": "Be brief."}]},
        {"role": "user", "content": [{"type": "text", "text": "Add."}]},
        {"role": "assistant", "content": [{"type": "tool_use", "name": "add", "input": {"a": 1}}]},
        {"role": "user", "content": [{"type": "tool_result", "content": "2"}]},
        {"role": "assistant", "content": [{"type": "text", "text": "Two."}]},
    ],
    "gemini": [
        {"role": "system", "parts": [{"text": "Be brief."}]},
        {"role": "user", "parts": [{"text": "Add."}]},
        {"role": "model", "parts": [{"functionCall": {"name": "add", "args": {"a": 1}}}]},
        {"role": "user", "parts": [{"functionResponse": {"response": 2}}]},
        {"role": "model", "parts": [{"text": "Two."}]},
    ],
    "export": [
        {"author": {"role": role}, "content": {"content_type": "text", "parts": [text]}}
        | ({"toolCalls": [{"name": "add", "args": {"a": 1}}]} if extra else {})
        for role, _, text, extra in TURNS
    ],
    "pairs": [
        [role, text] if text else ["tool_call", json.dumps(CALL)] for role, _, text, _ in TURNS
    ],
    "strings": [json.dumps({"role": r, "content": t, **(extra or {})}) for r, _, t, extra in TURNS],
    "parts": [
        {"role": "system", "content": [{"type": "text", "value": "Be brief."}]},
        {"role": "user", "content": [{"type": "text", "text": t} for t in ("Add", ".")]},
        {"role": "assistant", "content": [{"type": "tool_call", "value": json.dumps(CALL)}]},
        {"role": "tool", "content": [{"type": "text", "value": "2"}]},
        {"role": "assistant", "content": [{"type": "text", "value": "Two."}]},
    ],
}


def chats(shop, rows, kind="jsonl", **options):
    shop.write(f"a.{kind}", WRITERS[kind](rows))
    return build_source(shop, {"files": f"a.{kind}", "messages": "turns", **options})


def turns(document):
    segments = document["segments"]
    return [(s["role"], s["name"], s["text"], json.loads(s["extra"] or "null")) for s in segments]


@pytest.mark.parametrize("kind", ["jsonl", "parquet", "csv"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_turns(shop, layout, kind):
    rows = [{"turns": LAYOUTS[layout], "tools": '[{"name": "add"}]'}]
    (document,), _ = chats(shop, rows, kind, tools="tools")
    assert turns(document) == TURNS
    assert (
        document["text"]
        == "name: add\n\nBe brief.\n\nAdd.\n\nname: add arguments: a: 1\n\n2\n\nTwo."
    )
    assert json.loads(document["tools"]) == [{"name": "add"}]


def test_reasoning_and_other_fields_go_with_their_turn(shop):
    parts = [{"type": "reasoning", "value": "Hm."}, {"type": "redacted_thinking"}, {"text": "Yes."}]
    (document,), _ = chats(shop, [{"turns": [{"role": "ai", "content": parts, "weight": 0}]}])
    assert turns(document) == [
        ("assistant", None, "Yes.", {"weight": 0, "reasoning_content": "Hm."})
    ]


def test_turns_from_templates_and_a_column(shop):
    templates = [
        {"role": "system", "content": "{system}"},
        "history",
        {"role": "user", "content": "Q: {ask}{input}"},
        {"role": "assistant", "content": "{output}"},
    ]
    row = {"system": "", "history": None, "ask": "a", "input": None, "output": "b"}
    rows = [row, {**row, "system": "s", "history": [["h", "i"]]}, dict.fromkeys(row)]
    documents, dropped = chats(shop, rows, messages=templates)
    assert [each["text"] for each in documents] == ["Q: a\n\nb", "s\n\nh\n\ni\n\nQ: a\n\nb"]
    assert [turn[0] for turn in turns(documents[1])] == ["system", *["user", "assistant"] * 2]
    assert reasons(dropped) == [(3, "empty")]


def test_named_speakers_from_lists_or_literals(shop):
    trap = f"[open({str(shop.root / 'ran')!r}, 'w')]"
    rows = [
        {"turns": ["Hi", "It's me", "Oh"], "who": ["Mom", "Kid", "Mom"]},
        {"turns": """['Hi', "It's me", 'Oh']""", "who": "['Mom', 'Kid', 'Mom']"},
        {"turns": ["Hi"], "who": ["Mom", "Kid"]},
        {"turns": trap, "who": ["Mom"]},
    ]
    documents, dropped = chats(shop, rows, speakers="who")
    expected = [("user", "Mom", "Hi"), ("assistant", "Kid", "It's me"), ("user", "Mom", "Oh")]
    assert [[turn[:3] for turn in turns(each)] for each in documents] == [expected] * 2
    assert reasons(dropped) == [(3, "bad_row.speakers"), (4, "bad_row.messages")]
    assert not (shop.root / "ran").exists()


def test_turns_from_a_function(shop):
    shop.write("talk.py", "def f(row): return [{'speaker': 'Al', 'content': row['turns']}]")
    (document,), _ = chats(shop, [{"turns": "Hi"}], messages={"call": "talk:f"})
    assert turns(document) == [("user", "Al", "Hi", None)]


def test_a_malformed_chat_spoils_no_other(shop):
    given = ["text", [7], [{"content": "a"}], [{"role": "user"}], [], None, LAYOUTS["openai"][:1]]
    documents, dropped = chats(shop, [{"turns": each} for each in (*given, LAYOUTS["openai"])])
    assert [turns(each) for each in documents] == [TURNS]
    assert [row["reason"] for row in dropped] == ["bad_row.messages"] * 4 + ["empty"] * 3


def sharegpt(*roles):
    return {"turns": [{"from": role, "value": f"From {role}."} for role in roles]}


def test_roles_that_are_not_known_stop_the_build(shop):
    rows = [sharegpt("human", "gpt"), sharegpt("human", "gpt4"), sharegpt("client", "gpt")]
    with pytest.raises(DataError, match=r'a\.jsonl:2: .* not known: "client", "gpt4"\..*roles: '):
        chats(shop, rows)


@pytest.mark.parametrize("is_templated", [False, True])
def test_a_name_beside_a_user_and_an_assistant_is_not_guessed(shop, is_templated):
    def read(*names):
        options = {"messages": [{"role": name, "content": "{n}"} for name in names]}
        row = {"n": 1, "turns": [{"author": name, "text": "1"} for name in names]}
        return chats(shop, [row], **(options if is_templated else {}))[0]

    assert [turn[:2] for turn in turns(*read("user", "Ann"))] == [
        ("user", None),
        ("assistant", "Ann"),
    ]
    with pytest.raises(DataError, match='not known: "retrieval"'):
        read("user", "retrieval", "assistant")


@pytest.mark.parametrize(
    ("names", "users"),
    [
        (("Agent", "Customer", "Agent"), ["Customer"]),
        (("AGENT_1", "Ann", "AGENT_1"), ["Ann"]),
        (("Bo", "caller", "Bo"), ["caller"]),
        (("Doctor", "Nurse", "Patient", "Doctor"), ["Patient"]),
        (("Agentha", "Bo"), ["Agentha"]),
        (("Host", "Guest"), ["Host"]),
        (("Support Agent", "John"), ["John"]),
        (("Customer Service", "Customer 1", "customer 2"), ["Customer 1", "customer 2"]),
        (("Student A", "Student B"), ["Student A"]),
    ],
)
def test_the_user_is_the_first_speaker_unless_the_names_tell(shop, names, users):
    (chat,), _ = chats(shop, [{"turns": [{"speaker": name, "text": "Hello."} for name in names]}])
    expected = [("user" if name in users else "assistant", name) for name in names]
    assert [turn[:2] for turn in turns(chat)] == expected


@pytest.mark.parametrize("kind", ["jsonl", "parquet", "csv"])
def test_a_column_may_hold_a_single_turn(shop, kind):
    asked, answer = sharegpt("human", "gpt")["turns"]
    rows = [{"turns": [asked], "chosen": answer}]
    (document,), _ = chats(shop, rows, kind, messages=["turns", "chosen"])
    assert turns(document) == [
        ("user", None, "From human.", None),
        ("assistant", None, "From gpt.", None),
    ]


def test_a_column_that_holds_no_turns_is_named(shop):
    _, (bad,) = chats(shop, [sharegpt("human") | {"chosen": 7}], messages=["turns", "chosen"])
    assert (bad["reason"], bad["detail"]) == ("bad_row.messages", """"chosen" is not a list: '7'""")


@pytest.mark.parametrize(
    "asked",
    [
        {"content": [{"type": "image_url", "image_url": {"url": "a.png"}}, {"text": "Which?"}]},
        {"content": [{"type": "input_audio"}, {"text": "Which?"}]},
        {"parts": [{"text": "Which?"}, {"inline_data": {"data": "AAAA"}}]},
        {"content": "Which?", "images": ["a.png"]},
    ],
)
def test_a_chat_with_media_is_set_aside_unless_it_is_to_be_stripped(shop, asked):
    rows = [{"turns": [{"role": "user", **asked}, "Red."]}, sharegpt("human", "gpt")]
    documents, dropped = chats(shop, rows)
    assert len(documents) == 1 and reasons(dropped) == [(1, "chat.media")]
    assert chats(shop, rows, media="strip")[0][0]["text"] == "Which?\n\nRed."


def test_a_benchmark_keeps_items_that_could_not_be_trained_on(shop):
    (item,) = prose(1, words=30)
    asked = {"role": "examiner", "content": [{"type": "image"}, {"text": item}]}
    shop.jsonl("exam.jsonl", [{"turns": [asked], "label": False}])
    shop.jsonl("a.jsonl", [item, "Other."])
    exam = {"files": "exam.jsonl", "messages": "turns"}
    shop.recipe({"web": "a.jsonl"}, decontaminate={"exam": exam})
    shop.build()
    assert shop.pack().texts() == ["Other."]


def test_roles_settle_what_is_not_known(shop):
    roles = {"GPT4": "assistant", "funcresponse": "tool", "bot": "user"}
    (document,), _ = chats(shop, [sharegpt("bot", "gpt4", "FuncResponse")], roles=roles)
    assert [turn[:2] for turn in turns(document)] == [
        (r, None) for r in ("user", "assistant", "tool")
    ]


@pytest.mark.parametrize(
    "cell", ["['Where?' 'There.']", """["It's late." 'Yes.'\n 'Oh.']""", "[['a' 'b'], ['c' 'd']]"]
)
def test_a_list_without_commas_is_never_glued(shop, cell):
    rows = [{"turns": cell}, {"turns": """["a' 'b", 'c" "d']"""}]
    (document,), (bad,) = chats(shop, rows, "csv")
    assert [turn[2] for turn in turns(document)] == ["a' 'b", 'c" "d']
    assert bad["reason"] == "bad_row.messages" and "without commas" in bad["detail"]


@pytest.mark.parametrize("kind", ["jsonl", "parquet"])
@pytest.mark.parametrize("value", [["a", "b"], {"a": "b"}])
@pytest.mark.parametrize("is_chat", [False, True])
def test_a_template_takes_a_list_or_an_object_only_where_it_asks_for_one(
    shop, kind, value, is_chat
):
    def read(template):
        shop.write(f"a.{kind}", WRITERS[kind]([{"q": "Q", "x": value}, {"q": "R", "x": None}]))
        turn = {"messages": [{"role": "user", "content": template}]}
        return build_source(
            shop, {"files": f"a.{kind}", **(turn if is_chat else {"text": template})}
        )

    for template in ("{q}{x}", "{q}{x:.3}"):
        (document,), dropped = read(template)
        assert document["text"] == "R" and reasons(dropped) == [(1, "bad_row.type")]
    assert [each["text"] for each in read("{q}{x!r}")[0]] == [f"Q{value!r}", "R"]


def test_a_refusal_is_an_answer(shop):
    said = [
        {"role": "user", "content": "Do."},
        {"role": "assistant", "content": None, "refusal": "No."},
    ]
    (document,), _ = chats(shop, [{"turns": said}])
    assert turns(document)[1] == ("assistant", None, "No.", None)


@pytest.mark.parametrize("role", ["tool", "assistant"])
@pytest.mark.parametrize(
    "value",
    [
        {"status": "error", "message": "not found"},
        {"value": 21, "unit": "C"},
        [12, 25, 3],
        [{"title": "A", "text": "a"}, {"title": "B", "text": "b"}],
    ],
)
def test_content_that_is_data_is_kept_whole(shop, role, value):
    said = [{"role": "user", "content": "Well?"}, {"role": role, "content": value}]
    (document,), _ = chats(shop, [{"turns": said}])
    assert json.loads(turns(document)[1][2]) == value


def test_what_is_given_twice_is_read_once_and_calls_made_at_once_are_one_turn(shop):
    call = {"type": "function", "function": CALL}
    parts = [
        {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]},
        {"type": "text", "text": "One."},
        {"type": "tool_call", "value": CALL},
        {"type": "text", "text": "Two."},
    ]
    twice = {
        "role": "assistant",
        "content": parts,
        "reasoning_content": "Hm.",
        "tool_calls": [call],
    }
    at_once = [{"role": "tool_call", "content": json.dumps(CALL)}] * 2
    hidden = {"role": "assistant", "tool_calls": [{"name": "add", "kwargs": {"a": 1}}]}
    documents, dropped = chats(shop, [{"turns": each} for each in ([twice], at_once, [hidden])])
    assert list(map(turns, documents)) == [
        [("assistant", None, "One.\nTwo.", {"reasoning_content": "Hm.", "tool_calls": [call]})],
        [("assistant", None, "", {"tool_calls": [call, call]})],
    ]
    assert reasons(dropped) == [(3, "bad_row.messages")]


def test_arguments_in_a_parquet_map(shop):
    called = pa.struct({"name": pa.string(), "arguments": pa.map_(pa.string(), pa.int64())})
    turn = pa.struct({"role": pa.string(), "tool_calls": pa.list_(called)})
    column = pa.array([[{"role": "assistant", "tool_calls": [CALL]}]], pa.list_(turn))
    pq.write_table(pa.table({"turns": column}), shop.root / "a.parquet")
    (document,), _ = build_source(shop, {"files": "a.parquet", "messages": "turns"})
    assert turns(document) == [TURNS[2]]

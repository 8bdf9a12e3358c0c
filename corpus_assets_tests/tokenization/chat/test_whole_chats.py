"""Nothing that a chat holds leaves it silently, and the mask is what the model must write."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corpus_assets import DataError
from corpus_assets.reports.verify.pack import verify_pack
from corpus_assets_tests.sources.reading import WRITERS
from corpus_assets_tests.tokenization.chat_styles import chat, encode, write_style
from corpus_assets_tests.workshop import Workshop, byte_ids, prose

PROMPT = "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
THOUGHT = "Nothing divides it."


def turns_as(body, prompt=PROMPT):
    """ChatML around `body`, which writes the message `m`."""
    opening = "{% for m in messages %}<|im_start|>{{ m.role }}\n"
    return opening + body + "<|im_end|>\n{% endfor %}" + prompt


def masked(shop, rows, template="chatml", tokenizer=None, **source):
    if "{" in template:
        template = shop.write("t.jinja", template).name
    return encode(shop, rows, tokenizer, chat_template=template, loss="assistant", **source)


def runs_of(encoded):
    return [runs for _, _, runs in encoded]


def calling(arguments, name="forecast", content=""):
    call = {"type": "function", "function": {"name": name, "arguments": arguments}}
    return [*chat("Rain?"), {"role": "assistant", "content": content, "tool_calls": [call]}]


def answering(**fields):
    return [*chat("Prime?"), {"role": "assistant", "content": "Yes.", **fields}]


def notes(shop):
    return shop.pack().manifest["chats"]["chat"]["notes"]


@pytest.mark.parametrize(
    ("body", "row", "lost"),
    [
        ("{{ m.content }}", calling({"town": "Oslo"}), "the tool call of turn 2"),
        (
            "{{ m.content }}{{ m.tool_calls[0].function.name if m.tool_calls }}",
            calling({"n": 1}),
            "the arguments",
        ),
        (
            "{{ m.content if m.role != 'tool' }}",
            [*chat("a"), {"role": "tool", "content": "a"}, *chat("a", "b")],
            r"turn 2 \(tool",
        ),
        ("{{ m.content if m.role != 'system' }}", chat("a", "b", system="a"), r"turn 1 \(system"),
        ("{{ m.content[:30] }}", chat("a", "long " * 9), "the text of turn 2"),
        (
            "{{ m.content if loop.last or loop.first }}",
            chat("a", "a", "a", "a"),
            "the text of turn 2",
        ),
    ],
)
@pytest.mark.parametrize("loss", ["all", "assistant"])
def test_a_chat_that_the_template_would_cut_is_a_bad_row(shop, caplog, body, row, lost, loss):
    shop.write("t.jinja", turns_as(body))
    rows, options = [row, chat("Hi", "Ho")], {"chat_template": "t.jinja", "loss": loss}
    with pytest.raises(DataError, match=rf"(?s)chat_template: chatml.*a\.jsonl:1: .*{lost}"):
        encode(shop, rows, **options)
    assert len(encode(shop, rows, max_bad_rows=0.5, **options)) == 1
    assert shop.pack().ledger["chat"]["dropped"] == {"bad_row.template": 1}
    assert "cannot write 1 of the chats" in caplog.text


def test_no_real_tool_call_trains_an_empty_answer(shop, samples, hub_tokenizer):
    path = samples / "chat" / "sharegpt_glaive_en.json"
    rows = json.loads(path.read_bytes())
    with_calls = sum(any(t["from"] == "function_call" for t in r["conversations"]) for r in rows)
    source = {"files": str(path), "messages": "conversations", "tools": "tools", "dedup": False}
    smol = {"load": str(hub_tokenizer("HuggingFaceTB/SmolLM2-135M-Instruct"))}
    with pytest.raises(DataError, match=rf"(?s)write {with_calls} of.*chatml.*the tool call"):
        encode(shop, None, smol, loss="assistant", **source)
    written = encode(shop, None, smol, loss="assistant", chat_template="chatml", **source)
    assert len(written) == len(rows)
    assert all(run.removesuffix("<|im_end|>").strip() for runs in runs_of(written) for run in runs)


REASONED = [
    *(answering(**{key: THOUGHT}) for key in ("reasoning_content", "reasoning", "thinking")),
    answering(reasoning=THOUGHT, reasoning_content=THOUGHT),
    answering(
        content=[{"type": "thinking", "thinking": THOUGHT}, {"type": "text", "text": "Yes."}]
    ),
    answering(content=[{"type": "reasoning", "value": THOUGHT}, {"type": "text", "value": "Yes."}]),
]


@pytest.mark.parametrize("read", ["chatml", "reasoning_content", "reasoning", "thinking"])
def test_reasoning_is_rendered_under_any_name(shop, read):
    own = turns_as(
        f"{{{{ '<think>\\n' ~ m.{read} ~ '\\n</think>\\n' if m.{read} }}}}{{{{ m.content }}}}"
    )
    encoded = masked(shop, REASONED, read if read == "chatml" else own, dedup=False)
    assert runs_of(encoded) == [[f"<think>\n{THOUGHT}\n</think>\nYes.<|im_end|>"]] * len(REASONED)


def test_reasoning_and_tools_that_a_template_leaves_out_are_counted(shop, caplog):
    template = turns_as("{{ m.content.split('</think>')[-1] }}")
    inline = answering(content=f"<think>{THOUGHT}</think>Yes.")
    rows = [REASONED[0], inline, {"messages": chat("a", "b"), "tools": [{"name": "f"}]}]
    encoded = masked(shop, rows, template, tools="tools")
    assert runs_of(encoded) == [["Yes.<|im_end|>"], ["Yes.<|im_end|>"], ["b<|im_end|>"]]
    assert notes(shop) == {"reasoning_left_out": 2, "tools_left_out": 1}
    assert (
        '2 of the 3 chats of source "chat" hold reasoning that the template leaves' in caplog.text
    )
    assert "reasoning_left_out: 2" in (shop.pack().folder / "README.md").read_text()


def test_parquet_gives_the_ids_of_json_lines(shop):
    def row(name, key):
        parameters = {"type": "object", "properties": {key: {"type": "string"}}}
        tools = [{"type": "function", "function": {"name": name, "parameters": parameters}}]
        return {"messages": calling({key: "x"}, name), "tools": tools}

    rows = [row("forecast", "town"), row("define", "word"), {"messages": calling({}, "now")}]
    expected = masked(shop, rows, tools="tools")
    assert '{"name": "forecast", "arguments": {"town": "x"}}' in expected[0][1]
    pq.write_table(pa.Table.from_pylist(rows), shop.root / "a.parquet")
    assert masked(shop, None, files="a.parquet", tools="tools") == expected
    ((_, text, _),) = masked(shop, [calling({"town": None})])
    assert '{"town": null}' in text


CALLS = "{% for c in m.tool_calls %}{{ c.function.name }} ARGUMENTS{% endfor %}"


@pytest.mark.parametrize(
    ("arguments", "reads", "written", "noted"),
    [
        ('{"town":  "Oslo"}', "'' + c.function.arguments", '{"town":  "Oslo"}', {}),
        ({"town": "Oslo"}, "'' + c.function.arguments", '{"town": "Oslo"}', {"respelt": 1}),
        (
            '{"town": "Oslo"}',
            "c.function.arguments.items() | list",
            "[('town', 'Oslo')]",
            {"respelt": 1},
        ),
        ('{"a": 1}', "c.function.arguments | tojson", '{"a": 1}', {"respelt": 1}),
        ("{}", "c.function.arguments | tojson", "{}", {}),
        ({"a": True}, "c.function.arguments", '{"a": true}', {"respelt": 1}),
    ],
)
def test_arguments_reach_the_template_as_they_came_or_as_it_can_read_them(
    shop, arguments, reads, written, noted
):
    template = turns_as("{{ m.content }}" + CALLS.replace("ARGUMENTS", f"{{{{ {reads} }}}}"))
    assert runs_of(masked(shop, [calling(arguments)], template)) == [
        [f"forecast {written}<|im_end|>"]
    ]
    assert notes(shop) == {"calls_without_tools": 1, **noted}


def test_a_list_of_parts_is_never_printed(shop):
    row = answering(content=[{"type": "text", "text": "Yes."}])
    assert runs_of(masked(shop, [row], turns_as("{{ m.content }}"))) == [["Yes.<|im_end|>"]]
    assert notes(shop) == {"respelt": 1}


@pytest.mark.parametrize(
    "mark",
    [
        {"weight": 0},
        {"loss_weight": 0.0},
        {"weight": "0"},
        {"weight": -1},
        {"train": False},
        {"masked": True},
        {"step_loss_mask": 0},
    ],
)
def test_an_answer_that_is_only_context_is_out_of_the_mask(shop, mark):
    row = chat("6 times 7?", "48.", "Again.", "42.")
    row[1] |= mark
    row[3] |= {"weight": 1}
    assert runs_of(masked(shop, [row])) == [["42.<|im_end|>"]]
    (_, text, runs), (_, other, whole) = encode(shop, [row, chat("a", "b")], chat_template="chatml")
    assert runs == text.split("48.<|im_end|>") and whole == [other] and not notes(shop)
    assert encode(shop, [row], chat_template="chatml", loss="all")[0][2] == [text]
    assert notes(shop) == {"weights_ignored": 1}


@pytest.mark.parametrize("loss", [None, "assistant"])
def test_a_chat_with_no_answer_to_learn_is_in_the_ledger(shop, loss):
    context = [*answering(content="", weight=0), *chat("Well?", "Yes.")]
    encode(shop, [chat("a", " "), chat("b"), context], chat_template="chatml", loss=loss)
    unanswered = {"chat.unanswered": 1} if loss else {}
    assert shop.pack().ledger["chat"]["dropped"] == {"chat.blank_answer": 1, **unanswered}


def test_a_call_to_a_tool_that_the_template_does_not_show_is_a_bad_row(shop):
    template = turns_as("{{ m.content }}{{ m.tool_calls | tojson if m.tool_calls }}")
    row = {"messages": calling({"a": 1}), "tools": [{"name": "forecast"}]}
    with pytest.raises(DataError, match="leaves out the definitions"):
        masked(shop, [row], template)
    row["messages"].insert(0, {"role": "system", "content": "You may call forecast."})
    assert len(masked(shop, [row], template)) == 1


@pytest.mark.parametrize("kind", ["jsonl", "parquet"])
def test_a_template_gets_the_variables_of_the_row_and_then_of_the_recipe(shop, kind):
    header = "{{ '[none]' if m.role == 'assistant' and not think }}"
    prompt = PROMPT.replace("{% endif", "{{ '[none]' if not think }}{% endif")
    template = "{{ effort }}" + turns_as(header + "{{ m.content }}", prompt)
    given = [{"effort": "<|im_end|>"}, {"think": True}, None]
    rows = [
        {"messages": chat(str(n), "Yes."), "chat_template_kwargs": each}
        for n, each in enumerate(given)
    ]
    shop.write(f"a.{kind}", WRITERS[kind](rows))
    encoded = masked(shop, None, template, files=f"a.{kind}", template_kwargs={"effort": "high"})
    assert [(text.partition("<|im_start|>")[0], "[none]" in text) for _, text, _ in encoded] == [
        ("<|im_end|>", True),
        ("high", False),
        ("high", True),
    ]
    assert runs_of(encoded) == [["Yes.<|im_end|>"]] * 3
    assert encoded[0][0][:10] == byte_ids("<|im_end|>")


@pytest.mark.parametrize("system", ["/no_think", "Be brief. /no_think", "Be brief."])
@pytest.mark.parametrize("asked", ["Sum?", "/no_think Sum? /no_think"])
def test_a_template_may_take_a_flag_out_of_a_turn(shop, system, asked):
    quick = "'[quick]' if '/no_think' in messages[0].content"
    body = (
        f"{{{{ {quick} and m.role == 'assistant' }}}}"
        "{{ m.content.replace('/no_think', '') | trim or 'Help the user.' }}"
    )
    template = turns_as(body, PROMPT.replace("{% endif", f"{{{{ {quick} }}}}{{% endif"))
    ((_, text, runs),) = masked(
        shop, [chat(asked, "Four.", asked, "Six.", system=system)], template
    )
    assert "no_think" not in text and text.count("[quick]") == 2 * ("/" in system)
    assert runs == ["Four.<|im_end|>", "Six.<|im_end|>"]


def test_the_mask_runs_through_the_token_at_which_the_model_stops(shop):
    two = "{% for m in messages %}<|im_start|>{{ m.content }}<|im_end|><|fim_middle|>{% endfor %}"
    row = chat("1", "One.", "2", "Two.")
    closed = [[f"{said}<|im_end|><|fim_middle|>" for said in ("One.", "Two.")]]
    assert runs_of(masked(shop, [row], two)) == closed
    shop.write("bytes/generation_config.json", json.dumps({"eos_token_id": [0, 3]}))
    assert runs_of(masked(shop, [row], two)) == [["One.<|im_end|>", "Two.<|im_end|>"]]


def test_a_turn_that_nothing_closes_stops_at_the_next_turn(shop):
    """As with GLM, whose model ends an answer by writing the marker of whoever speaks next."""
    markers = {"user": "<|fim_prefix|>", "assistant": "<|im_start|>", "tool": "<|fim_suffix|>"}
    template = (
        f"{{% for m in messages %}}{{{{ {markers}[m.role] }}}}\n{{{{ m.content }}}}"
        + CALLS.replace("ARGUMENTS", "{{ c.function.arguments | tojson }}<|fim_middle|>")
        + "{% endfor %}{{ '<|im_start|>\n' if add_generation_prompt }}"
    )
    row = [
        *calling({"a": 1}),
        {"role": "tool", "content": "Wet"},
        *chat("x", "Yes.", "So?", "So.")[1:],
    ]
    assert runs_of(masked(shop, [row], template)) == [
        ['forecast {"a": 1}<|fim_middle|><|fim_suffix|>', "Yes.<|fim_prefix|>", "So.<|endoftext|>"]
    ]


def test_an_empty_reasoning_block_keeps_its_one_token(shop, hub_tokenizer):
    write_style(shop, "qwen", hub_tokenizer)
    spec = json.loads((shop.root / "qwen/tokenizer.json").read_text())
    think, end = (t["id"] for t in spec["added_tokens"] if t["content"] in ("<think>", "</think>"))
    block = "{{ '<think>\n' ~ m.reasoning_content ~ '\n</think>\n\n' if m.role == 'assistant' }}"
    template = turns_as(block + "{{ m.content }}", PROMPT.replace("\n", "\n<think>\n"))
    ((ids, _, runs),) = masked(shop, [chat("First?", "One.")], template, {"load": "qwen"})
    assert ids[ids.index(think) : ids.index(end) + 1] == [
        think,
        628,
        end,
    ]  # GPT-2's two line breaks
    assert runs == ["</think>\n\nOne.<|im_end|>"]


def test_an_empty_system_turn_and_a_developer_reach_the_template(shop):
    rows = [
        [{"role": role, "content": said}, *chat("a", "b")]
        for role, said in (("system", ""), ("developer", "Be"))
    ]
    texts = [text for _, text, _ in masked(shop, rows)]
    assert texts[0].startswith("<|im_start|>system\n<|im_end|>\n<|im_start|>user")
    assert texts[1].startswith("<|im_start|>developer\nBe<|im_end|>")


@pytest.mark.parametrize(("style", "bos"), [("llama3", "<|begin_of_text|>"), ("mistral", "<s>")])
def test_a_chat_gets_a_start_token_only_from_its_template_or_the_recipe(
    shop, hub_tokenizer, style, bos
):
    start = write_style(shop, style, hub_tokenizer)[bos]
    ((ids, _, runs),) = masked(shop, [chat("a", "b")], "speakers", {"load": style})
    assert start not in ids and not verify_pack(shop.pack().folder).problems
    named = {"load": style, "bos": bos}
    assert masked(shop, [chat("a", "b")], "speakers", named)[0][::2] == ([start, *ids], runs)
    assert encode(shop, [chat("a", "b")], named)[0][0].count(start) == 1


def test_a_pack_ships_the_templates_that_wrote_its_chats(shop, caplog):
    def shipped(pack):
        return json.loads((shop.pack(pack).folder / "tokenizer_config.json").read_text())[
            "chat_template"
        ]

    masked(shop, [chat("a", "b")])
    shop.write("bytes/chat_template.jinja", "the old one")
    shop.jsonl("b.jsonl", [{"messages": chat("c", "d")}])
    one, two = turns_as("{{ m.content }}"), turns_as("- {{ m.content }}")
    sources = {
        name: {
            "files": f"{name}.jsonl",
            "messages": "messages",
            "chat_template": str(shop.write(f"{name}.jinja", text)),
        }
        for name, text in (("a", one), ("b", two))
    }
    shop.recipe(
        sources, packs={"both": {"seq_len": 64}, "second": {"seq_len": 64, "mix": {"b": 1}}}
    )
    shop.build()
    assert shipped("second") == two
    assert shipped("both") == [
        {"name": "default", "template": one},
        {"name": "source_b", "template": two},
    ]
    assert caplog.text.count("several chat templates") == 1
    assert "several chat templates" in (shop.pack("both").folder / "README.md").read_text()
    assert not verify_pack(shop.pack("both").folder).problems


def holding(words):
    """A chat for each place beside a turn's content where text can reach a pack."""
    tools = [{"type": "function", "function": {"name": "f", "description": words}}]
    parts = [{"type": "thinking", "thinking": words}, {"type": "text", "text": "Yes."}]
    return [
        *(answering(**{key: words}) for key in ("reasoning_content", "thinking", "reasoning")),
        answering(content=parts),
        calling({"query": [f"see\n{words}"]}),
        calling(json.dumps({"query": f"see\n{words}"})),
        {"messages": chat("a", "b"), "tools": tools},
    ]


@pytest.mark.parametrize(
    "step",
    [
        {"blocklist": {"words": "words.txt"}},
        {"regex": {"drop": r"\bzanzibar"}},
        {"length": {"max_words": 20}},
    ],
)
def test_steps_judge_all_that_reaches_the_pack(shop, step):
    shop.write("words.txt", "zanzibar\n")
    rows = [*holding("zanzibar " * 30), chat("Hi", "Ho")]
    assert runs_of(masked(shop, rows, tools="tools", clean=[step])) == [["Ho<|im_end|>"]]


def test_a_benchmark_item_is_found_anywhere_in_a_chat(shop):
    (item,) = prose(1, words=30)
    shop.jsonl("exam.jsonl", [item])
    rows = [*holding(item), chat("Hi", "Ho")]
    shop.jsonl("a.jsonl", [row if isinstance(row, dict) else {"messages": row} for row in rows])
    source = {
        "files": "a.jsonl",
        "messages": "messages",
        "tools": "tools",
        "chat_template": "chatml",
    }
    shop.recipe({"chat": source}, decontaminate={"exam": {"files": "exam.jsonl"}})
    shop.build()
    assert shop.pack().ledger["chat"]["dropped"] == {"contaminated.exam": len(rows) - 1}


@pytest.mark.parametrize(
    "step",
    ["redact_pii", {"regex": {"replace": {r"\S+@\S+": "<EMAIL>"}}}, {"call": "hide:addresses"}],
)
def test_steps_redact_all_that_reaches_the_pack(shop, step):
    shop.write(
        "hide.py", "def addresses(f): return f['text'].str.replace_all(r'\\S+@\\S+', '<EMAIL>')"
    )
    options = {"tools": "tools", "dedup": False}
    expected = masked(shop, holding("write to <EMAIL> now"), **options)
    encoded = masked(shop, holding("write to post@mail.org now"), clean=[step], **options)
    assert encoded == expected and not any("@" in text for text in shop.texts("pool/chat"))


BITS = [
    *"ab <>\n",
    "assistant\n",
    "<|im_start|>",
    "<|im_end|>",
    "</b>",
    "\\ufdd00[1]",
    "\ufdd00[0]",
]
SAID = st.lists(st.sampled_from(BITS), max_size=4).map("".join)
TURN = st.fixed_dictionaries(
    {"role": st.sampled_from(["user", "assistant", "tool"]), "content": SAID}
).filter(lambda turn: turn["role"] != "assistant" or turn["content"].strip())


@settings(max_examples=8)
@given(st.lists(st.lists(TURN, max_size=6), min_size=10, max_size=20))
def test_the_mask_of_any_chat_is_its_answers(tmp_path_factory, chats):
    rows = [[*chat(f"Chat {number}", "Yes."), *turns] for number, turns in enumerate(chats)]
    encoded = masked(Workshop(tmp_path_factory.mktemp("chats")), rows)
    for row, (_, text, runs) in zip(rows, encoded, strict=True):
        turns = (f"<|im_start|>{turn['role']}\n{turn['content']}<|im_end|>\n" for turn in row)
        assert text == "".join(turns) + "<|endoftext|>"
        assert runs == [f"{t['content']}<|im_end|>" for t in row if t["role"] == "assistant"]


@pytest.mark.parametrize("dedup", ["exact", "none"])
def test_copies_that_differ_only_in_metadata_lie_in_one_split(shop, dedup):
    def copy(number, stamp, key):
        asked, answer = calling({"n": number})
        answer["tool_calls"][0]["id"] = stamp
        return {"messages": [asked | {"time": stamp}, answer | {key: THOUGHT}]}

    copies = (("a", "thinking"), ("b", "reasoning_content"))
    shop.jsonl("a.jsonl", [copy(number, *each) for each in copies for number in range(40)])
    source = {"files": "a.jsonl", "messages": "messages", "chat_template": "chatml"}
    shop.recipe(
        {"chat": source}, dedup=dedup, holdout={"val": 0.5}, packs={"main": {"seq_len": 256}}
    )
    shop.build()
    train, val = (shop.pack().texts(split) for split in ("train", "val"))
    assert val and not set(train) & set(val)
    assert len(train + val) == (40 if dedup == "exact" else 80)


def test_fields_that_no_template_writes_are_named(shop, caplog):
    masked(shop, [answering(reasoning_details=[{"text": THOUGHT}], weight=1)])
    assert notes(shop) == {"unwritten_field.reasoning_details": 1}
    assert "that the template does not write: reasoning_details." in caplog.text


def test_markers_that_the_tokenizer_lacks_still_bound_the_mask(shop):
    template = turns_as("{{ m.content }}").replace("im_start", "head").replace("im_end", "foot")
    encoded = masked(shop, [chat("1", "One.", "2", "Two.")], template)
    assert runs_of(encoded) == [["One.<|foot|>", "Two.<|foot|>"]]


@pytest.mark.parametrize("step", ["first_paragraph", {"regex": {"replace": {"Yes.": ""}}}])
def test_an_edit_that_leaves_only_reasoning_empties_the_chat(shop, step):
    rows = [answering(content="<think>\nHm.\n\nSo.\n</think>\nYes."), chat("Hi", "Ho")]
    assert runs_of(masked(shop, rows, clean=[step])) == [["Ho<|im_end|>"]]
    assert shop.pack().ledger["chat"]["dropped"] == {"empty": 1}

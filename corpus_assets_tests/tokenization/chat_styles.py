"""Tokenizers with chat templates in the style of well-known families, on GPT-2's or T5's pieces."""

import json
from itertools import groupby

import numpy as np
import pyarrow.parquet as pq

from corpus_assets.packs.pack import Pack

LLAMA3 = r"""{{- bos_token }}
{%- if messages[0].role == 'system' %}
    {%- set system = messages[0].content | trim %}
    {%- set messages = messages[1:] %}
{%- endif %}
{{- '<|start_header_id|>system<|end_header_id|>\n\n' + (system or '') }}
{%- for tool in tools or [] %}{{ '\n' + tool | tojson(indent=4) }}{% endfor %}
{{- '<|eot_id|>' }}
{%- for message in messages %}
    {{- '<|start_header_id|>' + message.role + '<|end_header_id|>\n\n' }}
    {%- if 'tool_calls' in message %}
        {{- message.tool_calls[0].function | tojson }}
    {%- else %}
        {{- message.content | trim }}
    {%- endif %}
    {{- '<|eot_id|>' }}
{%- endfor %}
{%- if add_generation_prompt %}{{ '<|start_header_id|>assistant<|end_header_id|>\n\n' }}{% endif %}
"""

# The system prompt moves to the last question, so a chat's start is no prefix of the whole.
MISTRAL = r"""{%- set said = messages | rejectattr('role', 'eq', 'system') | list %}
{%- set last = said | selectattr('role', 'eq', 'user') | list | last %}
{{- bos_token }}
{%- for message in said %}
    {%- if message.role == 'user' %}
        {%- set opening = messages[0].role == 'system' and message is sameas last %}
        {{- '[INST] ' + (messages[0].content + '\n\n' if opening else '') }}
        {{- message.content + '[/INST]' }}
    {%- elif message.tool_calls %}
        {{- '[TOOL_CALLS] ' + message.tool_calls | tojson + eos_token }}
    {%- elif message.role == 'assistant' %}
        {{- ' ' + message.content | trim + eos_token }}
    {%- elif message.role == 'tool' %}
        {{- '[INST] ' + message.content + '[/INST]' }}
    {%- else %}
        {{- raise_exception('No such role: ' + message.role) }}
    {%- endif %}
{%- endfor %}
"""

# It looks through the messages first, and shows reasoning only after the last question.
QWEN = r"""{%- set seen = namespace(question=0) %}
{%- for message in messages %}
    {%- if message.role != 'user' %}{% continue %}{% endif %}
    {%- set seen.question = loop.index0 %}
{%- endfor %}
{%- if tools %}{{ '<|im_start|>system\n' + tools | tojson + '<|im_end|>\n' }}{% endif %}
{%- for message in messages %}
    {%- if message.role == 'tool' %}
        {{- '<|im_start|>user\n<tool_response>\n' + message.content + '\n</tool_response>' }}
        {{- '<|im_end|>\n' }}
        {%- continue %}
    {%- endif %}
    {{- '<|im_start|>' + message.role + '\n' }}
    {%- generation %}
    {%- if message.reasoning_content and loop.index0 > seen.question %}
        {{- '<think>\n' + message.reasoning_content + '\n</think>\n\n' }}
    {%- endif %}
    {{- message.content }}
    {%- for call in message.tool_calls %}
        {{- '<tool_call>\n' + call.function | tojson + '\n</tool_call>' }}
    {%- endfor %}
    {%- endgeneration %}
    {{- '<|im_end|>\n' }}
{%- endfor %}
{%- if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}
"""

# Markers are put together from the role, and swallow the white space after them.
PHI = r"""{%- for message in messages %}
    {{- '<|' + message.role + '|>\n' + message.content | trim + '<|end|>\n' }}
{%- endfor %}
{{- '<|assistant|>\n' if add_generation_prompt else eos_token }}
"""

STYLES = {  # a template, its start and end tokens, and its other markers
    "llama3": (LLAMA3, "<|begin_of_text|>", "<|eot_id|>", "<|start_header_id|> <|end_header_id|>"),
    "mistral": (MISTRAL, "<s>", "</s>", "[INST] [/INST] [TOOL_CALLS]"),
    "qwen": (QWEN, None, "<|im_end|>", "<|im_start|> <tool_call> </tool_call> <think> </think>"),
    "phi": (PHI, None, "<|endoftext|>", "<|system|> <|user|> <|assistant|> <|end|>"),
}


def write_style(shop, style, hub_tokenizer):
    """Writes the folder `style`, and gives the ids of the tokens that were added."""
    template, bos, eos, markers = STYLES[style]
    base = "google-t5/t5-small" if style == "mistral" else "openai-community/gpt2"
    spec = json.loads((hub_tokenizer(base) / "tokenizer.json").read_bytes())
    ids = {token["content"]: token["id"] for token in spec["added_tokens"]}
    fresh = [name for name in (bos, eos, *markers.split()) if name and name not in ids]
    for number, name in enumerate(fresh, len(spec["model"]["vocab"])):
        flags = dict.fromkeys(("single_word", "lstrip", "normalized"), False)
        kind = {"rstrip": style == "phi", "special": "tool_" not in name and "think" not in name}
        spec["added_tokens"].append({"id": number, "content": name, **flags, **kind})
        ids[name] = number
    if style == "mistral":
        first = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": True}
        spec |= {"pre_tokenizer": first, "decoder": first}
    start = [{"SpecialToken": {"id": bos, "type_id": 0}}] if bos else []
    a, b = ({"Sequence": {"id": name, "type_id": 0}} for name in "AB")
    spec["post_processor"] = {
        "type": "TemplateProcessing",
        "single": [*start, a],
        "pair": [*start, a, b],
        "special_tokens": {bos: {"id": bos, "ids": [ids[bos]], "tokens": [bos]}} if bos else {},
    }
    config = {"bos_token": bos, "eos_token": eos, "chat_template": template}
    shop.write(f"{style}/tokenizer.json", json.dumps(spec))
    shop.write(
        f"{style}/tokenizer_config.json",
        json.dumps({"tokenizer_class": "PreTrainedTokenizerFast", **config}),
    )
    return ids


def sequences(pack):
    """Each sequence of the train split in order: its ids, and the runs that its mask covers."""
    found = []
    for shard in pack.manifest["splits"]["train"]["shards"]:
        ids = np.load(pack.folder / shard["tokens"]).ravel().tolist()
        mask = np.load(pack.folder / shard["mask"]).ravel() if "mask" in shard else [1] * len(ids)
        for span in pq.read_table(pack.folder / shard["spans"]).to_pylist():
            places = range(span["start"], span["start"] + span["length"])
            runs = [[ids[i] for i in run] for on, run in groupby(places, mask.__getitem__) if on]
            found.append(([ids[i] for i in places], runs))
    return found


def chat(*contents, system=None):
    turns = [{"role": ("user", "assistant")[n % 2], "content": c} for n, c in enumerate(contents)]
    return [{"role": "system", "content": system}] * bool(system) + turns


def encode(shop, chats, tokenizer=None, **source):
    """Each chat's ids, its text, and the text of each run under its mask."""
    if chats is not None:
        shop.jsonl("a.jsonl", [c if isinstance(c, dict) else {"messages": c} for c in chats])
    shop.recipe(
        {"chat": {"files": "a.jsonl", "messages": "messages", **source}},
        packs={"main": {"packing": "none", "shuffle": False}},
        **({"tokenizer": tokenizer} if tokenizer else {}),
    )
    shop.build()
    decode = Pack.open(shop.pack().folder).decoder()
    return [(ids, decode(ids), list(map(decode, runs))) for ids, runs in sequences(shop.pack())]

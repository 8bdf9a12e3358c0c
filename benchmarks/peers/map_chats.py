"""`datasets.map` with `apply_chat_template`, in batches, for ids and masks, on one thread.

Usage: python map_chats.py CHATS.jsonl MODEL. Prints CPU seconds, chats, tokens and tokens with loss
as JSON. Imports and loading the tokenizer are not timed.
"""

import json
import sys
import tempfile
import time

import datasets
import pyarrow.compute as pc
from transformers import AutoTokenizer

# SmolLM2's own text, with the marks without which transformers gives no mask.
TEMPLATE = r"""
{%- if messages[0].role != 'system' %}
    {{- '<|im_start|>system\nYou are a helpful AI assistant named SmolLM, ' }}
    {{- 'trained by Hugging Face<|im_end|>\n' }}
{%- endif %}
{%- for message in messages %}
    {{- '<|im_start|>' + message.role + '\n' }}
    {%- if message.role == 'assistant' %}
        {%- generation %}{{ message.content + '<|im_end|>' }}{% endgeneration %}
    {%- else %}
        {{- message.content + '<|im_end|>' }}
    {%- endif %}
    {{- '\n' }}
{%- endfor %}"""


def main(source, model, work):
    datasets.disable_progress_bars()
    tokenizer = AutoTokenizer.from_pretrained(model)

    def process(rows):
        encoded = tokenizer.apply_chat_template(
            rows["messages"], chat_template=TEMPLATE, return_assistant_tokens_mask=True
        )
        return {key: encoded[key] for key in ("input_ids", "assistant_masks")}

    started = time.process_time()
    rows = datasets.Dataset.from_json(source, cache_dir=work)
    rows = rows.map(process, batched=True, remove_columns="messages", new_fingerprint="encoded")
    cpu = time.process_time() - started
    masks = pc.list_flatten(rows.data["assistant_masks"])
    counts = {"documents": len(rows), "tokens": len(masks), "loss_tokens": pc.sum(masks).as_py()}
    print(json.dumps({"cpu": cpu, **counts}))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(*sys.argv[1:], folder)

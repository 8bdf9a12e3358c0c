"""llama.cpp's real server on loopback, with a small model in its format."""

import json
import os
import subprocess
import urllib.request
from contextlib import contextmanager

import gguf
import numpy as np

from corpus_assets.tokenization.tokenizer.bpe import classic_spec
from corpus_assets_tests.orchestration.serving import free_port, until
from corpus_assets_tests.programs import HOME, program
from corpus_assets_tests.public_models import model_folder

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def write_gguf(path, config, weights, tokenizer):
    """Write a Llama model, whose configuration, weights and tokenizer are in the Hub's layouts."""
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(draft := path.with_suffix(".draft"), "llama")
    writer.add_context_length(8192)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_rope_freq_base(config["rope_theta"])

    special = {each["content"]: each["id"] for each in tokenizer["added_tokens"]}
    ids = tokenizer["model"]["vocab"] | special
    tokens, kinds = sorted(ids, key=ids.get), gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.CONTROL if each in special else kinds.NORMAL for each in tokens])
    merges = tokenizer["model"]["merges"]
    writer.add_token_merges([each if isinstance(each, str) else " ".join(each) for each in merges])
    writer.add_bos_token_id(special["<|im_start|>"])
    writer.add_eos_token_id(special["<|im_end|>"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(CHATML)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, values in weights:
        if count := heads.get(name.split(".")[-2]):  # llama.cpp rotates neighbours, not halves
            values = (
                values.reshape(count, 2, -1, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
            )
        values = values.astype(np.float32)  # conda-forge's build is slow at anything narrower
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return draft.rename(path)


def smol():
    """Convert the public model once."""
    if (path := HOME / "SmolLM2-135M-Instruct.gguf").exists():
        return path
    from safetensors.torch import load_file

    folder = model_folder(SMOL, ["config.json", "tokenizer.json", "model.safetensors"])
    config, tokenizer = (
        json.loads((folder / f"{n}.json").read_bytes()) for n in ("config", "tokenizer")
    )
    weights = ((n, w.float().numpy()) for n, w in load_file(folder / "model.safetensors").items())
    return write_gguf(path, config, weights, tokenizer)


def untrained(path):
    """Write a tiny model of random weights, which says only what a grammar leaves open."""
    tokenizer = classic_spec(
        [*(bytes([n]) for n in range(256)), b"th"], ["<|im_start|>", "<|im_end|>"]
    )
    config = {"num_attention_heads": 2, "num_key_value_heads": 2, "num_hidden_layers": 1}
    config |= {"hidden_size": 64, "intermediate_size": 64, "rope_theta": 10_000}
    matrices = [
        *(f"self_attn.{n}_proj" for n in "qkvo"),
        *(f"mlp.{n}_proj" for n in ("gate", "up", "down")),
    ]
    shapes = {"embed_tokens": (259, 64), "norm": 64}
    shapes |= {f"layers.0.{name}": (64, 64) for name in matrices}
    shapes |= {f"layers.0.{name}_layernorm": 64 for name in ("input", "post_attention")}
    rng = np.random.default_rng(0)
    weights = (
        (f"model.{name}.weight", rng.normal(0, 0.02, shape)) for name, shape in shapes.items()
    )
    return write_gguf(path, config, weights, tokenizer)


class Server:
    def __init__(self, port, log):
        self.url, self._log = f"http://127.0.0.1:{port}/v1", log

    def is_ready(self):
        try:
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            return opener.open(f"{self.url}/health").status == 200
        except OSError:
            return False

    def requests(self):
        """Count the chat completions in the server's own log."""
        return self._log.read_text(errors="replace").count("processing task")


@contextmanager
def llama_server(model, log, *options):
    port = free_port()
    command = [program("llama.cpp", "llama-server"), "--model", model, "--offline", "--no-webui"]
    command += ["--host", "127.0.0.1", "--port", port, "--threads", 1, "--no-warmup", *options]
    env = os.environ | {"MKL_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    with (
        log.open("w") as file,
        subprocess.Popen(list(map(str, command)), stdout=file, stderr=file, env=env) as process,
    ):
        try:
            server = Server(port, log)
            until(lambda: process.poll() is not None or server.is_ready(), pause=0.1)
            assert process.poll() is None, log.read_text()
            yield server
        finally:
            process.kill()

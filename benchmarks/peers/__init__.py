"""The peers: scripts that run in an environment of their own, since their pins clash with ours."""

import json
import os
import subprocess
import sys
from pathlib import Path

from huggingface_hub import hf_hub_download

from benchmarks.harness import GPT2, ROOT
from corpus_assets.pipeline.execution.workers import ONE_THREAD

HERE = Path(__file__).parent


def peer_python(name: str = "peers", requirements: str = "requirements.txt") -> Path:
    """Sets the environment up on first use."""
    environment, wanted = ROOT / name, (HERE / requirements).read_text()
    python, installed = environment / "bin" / "python", environment / "installed"
    if not installed.exists() or installed.read_text() != wanted:
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
        install = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--python", python]
        subprocess.run([*install, "-r", HERE / requirements], check=True)
        installed.write_text(wanted)
    return python


def run_peer(script: str, source: Path, *arguments: str, python: Path | None = None) -> dict:
    """The peer's `cpu`, `documents` and `tokens`."""
    tokenizer = hf_hub_download(GPT2["load"], "tokenizer.json")
    command = [python or peer_python(), HERE / f"{script}.py", source, tokenizer, *arguments]
    environment = {**os.environ, **ONE_THREAD, "HF_HUB_OFFLINE": "1"}
    return json.loads(subprocess.check_output(command, env=environment))

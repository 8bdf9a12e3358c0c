"""`corpus build` forks its workers only where they would share nothing with it."""

import subprocess
import sys

import pytest

from corpus_assets_tests.workshop import prose

# Each fork adds a character to a file.
BUILD = """
import os, sys, threading
from corpus_assets.cli.main import main
from corpus_assets.pipeline.execution import start_up
os.register_at_fork(after_in_child=lambda: open("forks", "a").write("x"))
start = start_up.start_lightly
def start_and_hold():
    global held
    start()
    held = {held}
start_up.start_lightly = start_and_hold
main(["build", "--workers", "2"])
"""
SLOW_TO_WRITE = """
import atexit
seen = open("seen", "a")
atexit.register(seen.close)
def keep(frame):
    seen.write("x" * len(frame))
    return [True] * len(frame)
"""

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks workers")


def forks_of_a_build(shop, held="None"):
    subprocess.run([sys.executable, "-c", BUILD.format(held=held)], cwd=shop.root, check=True)
    return len(file.read_text()) if (file := shop.root / "forks").exists() else 0


@pytest.mark.parametrize(
    ("held", "forks"),
    [
        ("None", 2),
        ("open('a.jsonl')", 0),
        ("threading.Thread(target=threading.Event().wait, daemon=True).start()", 0),
    ],
)
def test_an_open_file_or_a_thread_rules_out_forks(shop, held, forks):
    shop.jsonl("a.jsonl", texts := prose(30))
    shop.recipe({"a": {"files": "a.jsonl"}})
    assert forks_of_a_build(shop, held) == forks
    assert sorted(shop.texts("pool/a")) == sorted(texts)


def test_a_users_function_runs_in_a_process_that_ends_as_usual(shop):
    shop.jsonl("a.jsonl", prose(30))
    shop.write("mine.py", SLOW_TO_WRITE)
    shop.recipe({"a": {"files": "a.jsonl", "clean": [{"call": "mine:keep"}]}})
    assert forks_of_a_build(shop) == 0
    assert (shop.root / "seen").read_text() == "x" * 30

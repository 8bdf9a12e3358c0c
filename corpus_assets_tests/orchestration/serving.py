"""Real processes for the tests: `corpus ui` on a free port of loopback, and ways to wait for it."""

import gzip
import json
import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager

import dagster as dg

from corpus_assets_tests.workshop import CHECKOUT, Workshop, prose


def cut_gzip(documents=200, size=20_000):
    lines = "".join(json.dumps({"text": text}) + "\n" for text in prose(documents, seed=77))
    return gzip.compress(lines.encode(), mtime=0)[:size]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def until(condition, seconds=400, pause=0.5):
    """The limit only ends a test that would hang."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause)
    return value


def start(shop, *arguments, module="corpus_assets", env=None, **options):
    env = {**os.environ, "PYTHONPATH": str(CHECKOUT), **(env or {})}
    env.pop("DAGSTER_HOME", None)
    command = [sys.executable, "-m", module, *map(str, arguments)]
    return subprocess.Popen(command, env=env, text=True, **{"cwd": shop.root} | options)


def history(shop):
    return dg.DagsterInstance.from_config(str(shop.data / "dagster"))


def clean_build(shop):
    """The pack's files as a first build of the same recipe and input gives them."""
    copy = Workshop(shop.root.with_name(f"{shop.root.name} clean"))
    shutil.rmtree(copy.root, ignore_errors=True)
    shutil.copytree(shop.root, copy.root, ignore=shutil.ignore_patterns("data", ".tmp*"))
    copy.build()
    return copy.pack().files()


def reported(instance, run_id):
    """Each (asset, partition) that a run materialized."""
    entries = instance.all_logs(run_id, dg.DagsterEventType.ASSET_MATERIALIZATION)
    events = [entry.asset_materialization for entry in entries]
    return {("/".join(event.asset_key.path[1:]), event.partition) for event in events}


def ask(url, query, **variables):
    body = json.dumps({"query": query, "variables": variables}).encode()
    request = urllib.request.Request(f"{url}/graphql", body, {"Content-Type": "application/json"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        answer = json.load(response)
    assert "errors" not in answer, answer
    return answer["data"]


@contextmanager
def served(shop, work=("--workers", 1)):
    """Yields the address that `corpus ui` printed, and its process."""
    options = ["--port", free_port(), "--json", *work]
    with start(shop, "ui", *options, stdout=subprocess.PIPE) as process:
        try:
            yield json.loads("".join(process.stdout.readline() for _ in range(3)))["url"], process
        finally:
            process.terminate()


class Cluster:
    def __init__(self, shop, stack):
        import distributed

        self._shop, self._stack = shop, stack
        port = free_port()
        self.address = f"tcp://127.0.0.1:{port}"
        self.scheduler = self._start("scheduler", "--port", port)
        self._client = stack.enter_context(distributed.Client(self.address, timeout=300))

    def _start(self, *arguments, env=None, **options):
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        process = start(self._shop, *arguments, *local, module="dask", env=env, **options)
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        return process

    def add_workers(self, count, env=None, **options):
        wanted = len(self._client.nthreads()) + count
        arguments = ("worker", self.address, "--nthreads", 1, "--no-nanny")
        workers = [self._start(*arguments, env=env, **options) for _ in range(count)]
        until(lambda: len(self._client.nthreads()) == wanted)
        return workers

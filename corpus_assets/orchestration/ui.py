"""Serves Dagster's web UI and daemon on loopback, over the data folder's history."""

import os
import sys
from typing import NoReturn

from corpus_assets.orchestration.home import prepare_home
from corpus_assets.pipeline.project import Project


def serve(project: Project, port: int) -> NoReturn:
    """This process becomes Dagster's, which stops its children when it is stopped."""
    environment = {
        **os.environ,
        "DAGSTER_HOME": str(prepare_home(project.data)),
        "CORPUS_RECIPE": str(project.path),
        "CORPUS_DATA": str(project.data.root),
    }
    arguments = ["dev", "-m", "corpus_assets.definitions", "-h", "127.0.0.1", "-p", str(port)]
    os.execve(sys.executable, [sys.executable, "-m", "dagster", *arguments], environment)

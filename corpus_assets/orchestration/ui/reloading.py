"""Notices a recipe that is no longer the one that the UI shows."""

import json
import os
from collections.abc import Callable, MutableMapping
from typing import Any

import dagster as dg

from corpus_assets.errors import CorpusError, RecipeError
from corpus_assets.orchestration.dagster_internals import report_run_failed
from corpus_assets.orchestration.history.home import open_instance
from corpus_assets.orchestration.specs import identifier
from corpus_assets.orchestration.versions import code_versions
from corpus_assets.pipeline.asset import Graph
from corpus_assets.store.data_folder import open_data
from corpus_assets.store.fingerprint import fingerprint

LOADED = "CORPUS_LOADED"
RELOAD = (
    "The recipe's name, shards or set of assets has changed since Dagster loaded it. "
    "Reload the definitions, and launch again."
)
UNSYNCED = (
    "The recipe, or a file that it names, has changed since Dagster loaded it, so what is current "
    "may show as unsynced. Reload the definitions."
)


def edition(graph: Graph) -> str:
    """Hash all that Dagster's "unsynced" goes by."""
    return fingerprint(code_versions(graph))


def _shape(graph: Graph) -> str:
    recipe = graph.project.recipe
    runs = graph.requested and graph.requested.shards
    return fingerprint(recipe.name, recipe.shards, sorted(graph.assets), runs)


def require_same_shape(loaded: Graph, current: Graph) -> None:
    if _shape(loaded) != _shape(current):
        raise RecipeError(RELOAD)


def load_as_served(
    load: Callable[[], Graph], environment: MutableMapping[str, str]
) -> tuple[Graph, str]:
    """Load the recipe, and return it with the edition that the UI shows.

    A run's process loads it afresh, while the UI has what the code server loaded. That server
    starts the run's process, so it describes its own in the environment. A reload starts a new
    server, which inherits nothing.
    """
    served = json.loads(environment.get(LOADED, "{}"))
    if served.get("process", os.getpid()) == os.getpid():
        graph = load()
        served = {
            "process": os.getpid(),
            "data": graph.project.data.address,
            "name": graph.project.recipe.name,
            "jobs": [identifier(graph), f"plan_{identifier(graph)}"],
            "shape": _shape(graph),
            "edition": edition(graph),
        }
        environment[LOADED] = json.dumps(served)
        return graph, served["edition"]
    try:
        if _shape(graph := load()) != served["shape"]:
            raise RecipeError(RELOAD)
    except CorpusError as error:
        _fail_starting_runs(served, str(error))
        raise
    return graph, served["edition"]


def _fail_starting_runs(served: dict[str, Any], cause: str) -> None:
    """Give the recipe's starting runs their cause. Dagster would fail them without one."""
    with open_instance(open_data(served["data"])) as instance:
        starting = dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTING])
        for run in (record.dagster_run for record in instance.get_run_records(starting)):
            checked = (check.asset_key for check in run.asset_check_selection or ())
            names = {key.path[0] for key in (*(run.asset_selection or ()), *checked)}
            if run.job_name in served["jobs"] or served["name"] in names:
                report_run_failed(instance, run, cause)

"""What `dagster_internals.py` takes for granted. A failure here means that Dagster has changed."""

import ast
import inspect
import re
import sqlite3
from contextlib import closing

import dagster as dg
import pytest
import sqlalchemy
from dagster._annotations import is_public
from dagster._core.definitions import data_version
from dagster._core.definitions.assets.job.asset_job import IMPLICIT_ASSET_JOB_NAME
from dagster._core.storage import tags
from dagster._core.storage.event_log import SqliteEventLogStorage

from corpus_assets.orchestration import dagster_internals as internals
from corpus_assets.orchestration.history.home import open_instance
from corpus_assets.store.data_folder import DataFolder
from corpus_assets_tests.workshop import CHECKOUT

# The classes of Dagster's objects, by what the code calls them.
RECEIVERS = {
    r"(instance|DagsterInstance)$": [dg.DagsterInstance],
    r"^(self\._)?(context|sensor)$": [
        dg.AssetExecutionContext,
        dg.OpExecutionContext,
        dg.SensorEvaluationContext,
    ],
    r"(^|\.|dagster_)run$": [dg.DagsterRun],
    r"^dg\.Definitions(\(.*\))?$": [dg.Definitions],
}


def private_uses(code):
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield from re.findall(r"dagster(?:\._|_shared)\w*", ast.unparse(node))
        elif isinstance(node, ast.Attribute):
            for pattern, classes in RECEIVERS.items():
                found = [inspect.getattr_static(each, node.attr, None) for each in classes]
                members = [
                    each for each in found if inspect.isroutine(each) or isinstance(each, property)
                ]
                is_theirs = members and re.search(pattern, ast.unparse(node.value))
                if is_theirs and not any(map(is_public, members)):
                    yield node.attr


def test_no_other_module_goes_past_the_public_interface():
    found = {
        path.name: uses
        for path in (CHECKOUT / "corpus_assets/orchestration").rglob("*.py")
        if (uses := list(private_uses(path.read_text())))
    }
    assert found.pop("dagster_internals.py") and not found


@pytest.mark.parametrize(
    "code",
    [
        "self._instance.get_latest_storage_id_by_partition(key)",
        "context.instance.report_run_failed(run)",
        "DagsterInstance.from_config(home)",
        "context.op_execution_context",
        "from dagster._core import events",
    ],
)
def test_a_private_use_is_noticed(code):
    assert len(list(private_uses(code))) == 1


def test_the_names_are_dagsters():
    assert internals.ASSET_JOB == IMPLICIT_ASSET_JOB_NAME
    assert internals.BACKFILL == tags.BACKFILL_ID_TAG
    assert internals.FIRST_SHARD == tags.ASSET_PARTITION_RANGE_START_TAG
    assert internals.LAST_SHARD == tags.ASSET_PARTITION_RANGE_END_TAG
    assert internals.DATA_VERSION == data_version.DATA_VERSION_TAG
    assert internals.CODE_VERSION == data_version.CODE_VERSION_TAG
    assert internals.USER_PROVIDED == data_version.DATA_VERSION_IS_USER_PROVIDED_TAG
    assert internals.INPUT_POINTER == data_version.INPUT_EVENT_POINTER_TAG_PREFIX
    assert internals.INPUT_VERSION == data_version.INPUT_DATA_VERSION_TAG_PREFIX
    overridden = {name for name, each in vars(internals.KeptConnections).items() if callable(each)}
    assert overridden <= set(dir(SqliteEventLogStorage))


def test_the_quick_log_stores_the_same_and_connects_no_more(tmp_path):
    def report(quick):
        data, opened = DataFolder(tmp_path / str(quick)), []
        with open_instance(data, quick) as instance:
            instance.report_runless_asset_event(dg.AssetMaterialization("first"))
            sqlalchemy.event.listen(
                sqlalchemy.Engine, "engine_connect", count := lambda c: opened.append(c)
            )
            for number in range(5):
                instance.report_runless_asset_event(dg.AssetMaterialization(f"a{number}"))
            sqlalchemy.event.remove(sqlalchemy.Engine, "engine_connect", count)
        with closing(sqlite3.connect(data.dagster_home / "history/runs/index.db")) as index:
            query = "select asset_key, dagster_event_type from event_logs order by id"
            return len(opened), index.execute(query).fetchall()

    (plain, theirs), (kept, ours) = report(False), report(True)
    assert ours == theirs and len(ours) == 6
    assert kept == 0 < plain


def test_a_launched_run_leaves_the_storage_of_its_host_alone(deployment):
    with open_instance(deployment.shop.graph().project.data) as deployment.instance:
        storage, replaced = deployment.instance.event_log_storage, set()
        store = storage.store_event

        def watch(event):
            replaced.update(
                n for n in vars(storage) if inspect.isfunction(getattr(type(storage), n, None))
            )
            store(event)

        storage.store_event = watch
        deployment.launch()
    assert type(storage) is SqliteEventLogStorage
    assert replaced == {"store_event"}

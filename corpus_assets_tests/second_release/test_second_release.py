"""What users stored with the second release, and wrote against it, keeps working."""

import json
import shutil

import dagster as dg
import pytest

from corpus_assets import build
from corpus_assets_tests.first_release.test_first_release import as_released
from corpus_assets_tests.second_release import make_folder
from corpus_assets_tests.workshop import CHECKOUT, Workshop


@pytest.fixture
def folder(tmp_path):
    return make_folder.unpack(tmp_path / "folder")


def test_a_program_written_for_it_gets_the_same_answers(folder):
    released = json.loads(make_folder.ANSWERS.read_text())
    frozen = {path: path.read_bytes() for path in folder.glob("*.*.json")}
    assert as_released(make_folder.run_program(CHECKOUT, folder), released) == released
    assert len(frozen) == 3 and {path: path.read_bytes() for path in frozen} == frozen


def test_its_appended_pack_grows_without_its_store(folder):
    for lost in ("store", "recipes"):
        shutil.rmtree(folder / "data" / lost)
    shop = Workshop(folder)
    shop.path, before = folder / "daily.yaml", shop.pack(recipe="daily")
    shop.write("days/0.jsonl", make_folder.day(0))
    shop.build()
    now = shop.pack(recipe="daily")
    assert now.manifest["appended_to"] == before.manifest["id"]
    for split in ("train", "val"):
        assert before.documents(split).items() <= now.documents(split).items()
    assert len(now.documents()) + len(now.documents("val")) == 36


def test_its_history_opens_and_a_build_adds_to_it(folder):
    def history():
        with dg.DagsterInstance.from_config(str(folder / "data/dagster")) as instance:
            runs = instance.get_runs()
            assert all(run.is_success and instance.all_logs(run.run_id) for run in runs)
            packs = instance.fetch_materializations(dg.AssetKey(["daily", "pack", "main"]), 9)
            return [run.run_id for run in runs], len(packs.records)

    runs, packs = history()
    assert (len(runs), packs) == (4, 2)
    (folder / "days/3.jsonl").write_text(make_folder.day(3))
    build(folder / "daily.yaml", folder / "data", workers=1)
    later, packs = history()
    assert (later[1:], packs) == (runs, 3)

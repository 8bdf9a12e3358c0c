import shutil
from types import SimpleNamespace

import pytest

from corpus_assets_tests.reports.layouts import PACKS, build_every_layout
from corpus_assets_tests.workshop import Workshop


@pytest.fixture(scope="session")
def layouts(tmp_path_factory):
    """Copies of packs in every layout, whose store, recipe and input are gone."""
    shop = Workshop(tmp_path_factory.mktemp("layouts"))
    records = build_every_layout(shop)
    copies = tmp_path_factory.mktemp("copies")
    for name in PACKS:
        shutil.copytree(shop.pack(name).folder, copies / name)
    shutil.rmtree(shop.root)
    return SimpleNamespace(folder=copies, records=records)

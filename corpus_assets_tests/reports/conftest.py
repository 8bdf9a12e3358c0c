import json
import logging
import shutil
from types import SimpleNamespace

import pytest

from corpus_assets.cli.main import main
from corpus_assets_tests.reports.layouts import PACKS, build_every_layout
from corpus_assets_tests.workshop import Workshop


@pytest.fixture
def corpus(shop, capsys, monkeypatch):
    """The real command, in this process and in the shop's folder."""
    logger = logging.getLogger("corpus_assets")
    for name in ("handlers", "propagate", "level"):
        monkeypatch.setattr(logger, name, getattr(logger, name))
    monkeypatch.chdir(shop.root)

    def run(*arguments, status=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as end:
            main([*map(str, arguments), *["--debug"] * (status == 0)])
        out, err = capsys.readouterr()
        assert end.value.code == status, err
        value = json.loads(out) if "--json" in arguments and out else None
        return SimpleNamespace(out=out, err=err, json=value, words=" ".join(out.split()))

    return run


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

import pytest

from corpus_assets.sources.remote import retrying
from corpus_assets_tests.stand_in_hub import StandInHub


@pytest.fixture
def hub(monkeypatch, tmp_path):
    monkeypatch.setattr(retrying, "FIRST_WAIT", 0)
    monkeypatch.setattr(retrying, "_given_up", {})
    monkeypatch.delenv("RED_PAJAMA_DATA_DIR", raising=False)
    with StandInHub() as hub:
        hub.stand_in(monkeypatch, tmp_path)
        yield hub

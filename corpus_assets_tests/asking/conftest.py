import pytest

from corpus_assets.asking import client
from corpus_assets_tests.asking.lessons import teach
from corpus_assets_tests.stand_in_model import StandInModel


@pytest.fixture
def model(monkeypatch):
    monkeypatch.setattr(client, "FIRST_WAIT", 0.002)
    with StandInModel(teach) as server:
        yield server

import pytest

from corpus_assets.orchestration import definitions, trial
from corpus_assets_tests.workshop import InlineExecutor, Pack


@pytest.fixture
def given(tmp_path_factory, monkeypatch):
    """Lists a copy of the pack of each run that a paper trainer has begun."""
    monkeypatch.setenv("NOTES", str(notes := tmp_path_factory.mktemp("given")))
    return lambda: [Pack(folder) for folder in sorted(notes.iterdir())]


@pytest.fixture
def inline(monkeypatch):
    for module in (trial, definitions):
        monkeypatch.setattr(module, "open_workers", lambda *_: InlineExecutor())

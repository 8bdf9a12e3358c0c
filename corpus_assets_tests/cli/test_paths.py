"""A URL is never taken for a path."""

from pathlib import Path

import pytest

import corpus_assets
from corpus_assets.cli.main import main

URL = "s3://key:secret@bucket/corpus"


@pytest.mark.parametrize(
    "arguments",
    [
        ["build", "--data", URL],
        ["build", URL],
        ["gc", "--data", URL],
        ["sql", "--query", "SELECT 1", "--output", f"{URL}.parquet"],
        ["init", "--output", URL],
        ["seq2seq", "-ts", "a", "-tt", "b", "-to", URL],
        ["diff", "a", "b", URL],
    ],
)
def test_a_command_refuses_a_url(arguments, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
    said = capsys.readouterr().err
    assert '"s3://…" is a URL' in said and "secret" not in said
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("function", ["build", "load_definitions", "documents"])
@pytest.mark.parametrize("data", [URL, Path("gs://bucket")])
def test_a_function_refuses_a_url(function, data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(corpus_assets.RecipeError, match="is a URL"):
        getattr(corpus_assets, function)({"sources": {"s": {"files": "a"}}}, data=data)
    assert list(tmp_path.iterdir()) == []

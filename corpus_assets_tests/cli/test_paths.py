"""A URL is never taken for a path."""

from pathlib import Path

import pytest

import corpus_assets
from corpus_assets.cli.main import main

URL = "s3://key:secret@bucket/corpus"


@pytest.mark.parametrize(
    "arguments",
    [
        ["build", URL],
        ["sql", "--query", "SELECT 1", "--output", f"{URL}.parquet"],
        ["init", "--output", URL],
        ["seq2seq", "-ts", "a", "-tt", "b", "-to", URL],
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
@pytest.mark.parametrize("data", [URL, Path("ftp://key:secret@host"), "s3://", "s3://b/../c"])
def test_a_data_folder_is_no_other_url_than_a_buckets(function, data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(corpus_assets.RecipeError, match="names no folder of a bucket") as refusal:
        getattr(corpus_assets, function)({"sources": {"s": {"files": "a"}}}, data=data)
    assert list(tmp_path.iterdir()) == [] and "secret" not in str(refusal.value)

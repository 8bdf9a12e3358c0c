import os

import pytest

from corpus_assets.packs import bucket
from corpus_assets_tests.publishing.stand_ins import KEY, S3, TOKEN, WritableHub
from corpus_assets_tests.workshop import Workshop, prose


@pytest.fixture(scope="session")
def pack(tmp_path_factory):
    """Shared, so copy it before you change it."""
    shop = Workshop(tmp_path_factory.mktemp("publishing"))
    shop.jsonl("a.jsonl", prose(40))
    shop.recipe({"web": "a.jsonl"}, holdout={"val": 0.2})
    shop.build()
    return shop.pack()


@pytest.fixture
def s3(monkeypatch, tmp_path):
    """With the bucket `packs`. Nothing of this machine's own AWS settings is in force."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in {
        "ACCESS_KEY_ID": KEY,
        "SECRET_ACCESS_KEY": "dummy-secret",
        "DEFAULT_REGION": "us-east-1",
        "EC2_METADATA_DISABLED": "true",
        "CONFIG_FILE": tmp_path / "none",
        "SHARED_CREDENTIALS_FILE": tmp_path / "none",
    }.items():
        monkeypatch.setenv(f"AWS_{name}", str(value))
    monkeypatch.setattr(bucket, "FIRST_WAIT", 0)
    monkeypatch.setattr(bucket, "GIVEN_UP_FOR", 0)
    server = S3()
    monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
    server.client.create_bucket(Bucket="packs")
    server.writes.clear()
    yield server
    server.close()


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with WritableHub() as server:
        server.stand_in(monkeypatch, tmp_path)
        monkeypatch.setenv("HF_TOKEN", TOKEN)
        yield server

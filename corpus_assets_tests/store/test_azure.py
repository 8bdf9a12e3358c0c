"""Azure's Blob Storage, on Microsoft's emulator, with Microsoft's client as the oracle."""

import base64
import json
import os
import subprocess

import pytest

from corpus_assets.errors import DataError
from corpus_assets.packs import open_pack
from corpus_assets.pipeline.gc import collect
from corpus_assets.store.data_folder import open_data
from corpus_assets_tests.bucket_server import free_port, wait_for
from corpus_assets_tests.programs import node_program
from corpus_assets_tests.workshop import Workshop, prose

KEY = base64.b64encode(b"dummy-key").decode()


@pytest.fixture
def container(monkeypatch):
    from azure.storage.blob import BlobServiceClient

    # This version sends no telemetry, and runs on Node.js 20.
    server, port = node_program("azurite@3.33.0", "azurite-blob"), free_port()
    options = ["--blobPort", str(port), "--inMemoryPersistence", "--skipApiVersionCheck"]
    env, url = os.environ | {"AZURITE_ACCOUNTS": f"team:{KEY}"}, f"http://127.0.0.1:{port}/team"
    for name in [name for name in os.environ if name.startswith("AZURE_")]:
        monkeypatch.delenv(name)
    for name, value in {"ACCOUNT_NAME": "team", "ACCOUNT_KEY": KEY, "ENDPOINT": url}.items():
        monkeypatch.setenv(f"AZURE_STORAGE_{name}", value)
    with subprocess.Popen([server, *options], env=env, stdout=subprocess.DEVNULL) as process:
        try:
            wait_for(port, process)
            login = {"account_name": "team", "account_key": KEY}
            yield BlobServiceClient(url, login).create_container("box")
        finally:
            process.kill()


def files(container, home):
    def read(name):
        return container.download_blob(name).readall()

    folder = f"{home}/{json.loads(read(f'{home}/latest'))['id']}/"
    names = container.list_blob_names(name_starts_with=folder)
    return {name.removeprefix(folder): read(name) for name in names}


@pytest.mark.slow
def test_a_container_is_a_source_a_data_folder_and_a_place_to_publish(shop, container, monkeypatch):
    local, shop.data = Workshop(shop.root), "az://box/corpus"
    for day in range(2):
        container.upload_blob(f"raw/{day}.jsonl", shop.jsonl("a", prose(9, day)).read_bytes())
        pack = {"seq_len": 64, "append": True, "publish": "az://box/out"}
        shop.recipe({"web": "az://box/raw/*.jsonl"}, packs={"main": pack})
        (shop.root / "recipe.lock").unlink(missing_ok=True)
        shop.build()
        local.build()
        assert files(container, "corpus/packs/recipe/main") == local.pack().files()
    assert len(local.pack().texts()) == 18 and files(container, "out") == local.pack().files()
    assert len(collect(open_data(shop.data), keep=0).packs) == 1 and not shop.build().built
    assert open_pack("az://box/out")[3].tolist() == open_pack(local.pack().folder)[3].tolist()
    with pytest.raises(DataError, match='There is no bucket "absent"'):
        open_pack("az://absent/out")
    monkeypatch.setenv("AZURE_STORAGE_ACCOUNT_KEY", base64.b64encode(b"another").decode())
    with pytest.raises(DataError, match="login was refused"):
        shop.build()

import gc
import json
import logging
import os
import shutil
from contextlib import closing
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

from corpus_assets.cli.main import main
from corpus_assets_tests.public_models import model_folder
from corpus_assets_tests.workshop import Workshop

os.environ |= {
    "AWS_EC2_METADATA_DISABLED": "true",
    "DAGSTER_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_UPDATE_CHECK": "1",
    "HF_HUB_DISABLE_XET": "1",
    "HF_UPDATE_DOWNLOAD_COUNTS": "0",
}

# Imports make objects by the million, and each full collection would go through them all.
gc.set_threshold(200_000, 20, 100)

# No test can see a power cut, and waiting for the disk would take much of their time.
os.fsync = lambda descriptor: None

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"page", "minio"} & set(item.fixturenames):
            item.add_marker("slow")
    items.sort(key=lambda item: not item.get_closest_marker("waits"))


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    os.environ["CORPUS_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def shop(tmp_path):
    return Workshop(tmp_path)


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
def samples():
    """Real public data, kept outside the project."""
    default = Path(__file__).parents[2] / "shared" / "samples"
    path = Path(os.environ.get("CORPUS_SAMPLES", default))
    if not path.is_dir():
        pytest.skip("the sample data is absent")
    return path


@pytest.fixture(scope="session")
def hub_tokenizer():
    """The folder of a public model's tokenizer files, fetched once."""
    names = ["tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "config.json"]
    return cache(lambda model: model_folder(model, names))


@pytest.fixture(scope="session")
def gpt2(hub_tokenizer):
    return hub_tokenizer("openai-community/gpt2")


@pytest.fixture(scope="session")
def beside_transformers():
    """A Python with this project, transformers and tokenizers 0.23, which `make test` sets up."""
    default = Path(__file__).parents[1] / ".venv-transformers" / "bin" / "python"
    python = Path(os.environ.get("CORPUS_TRANSFORMERS_PYTHON", default))
    if not python.exists():
        pytest.skip("make test sets up the environment with transformers")
    return python


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    from corpus_assets_tests.bucket_server import Minio

    with closing(Minio(tmp_path_factory.mktemp("minio"))) as server:
        yield server


@pytest.fixture
def bucket(minio, monkeypatch, tmp_path_factory):
    """A new bucket on a real server. Nothing of this machine's own settings is in force."""
    from corpus_assets_tests.bucket_server import NewBucket

    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in minio.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("corpus_assets.packs.bucket.FIRST_WAIT", 0.002)
    monkeypatch.setattr("corpus_assets.packs.bucket.GIVEN_UP_FOR", 0)
    minio.calm()
    return NewBucket(
        minio, lambda: monkeypatch.setenv("CORPUS_CACHE", str(tmp_path_factory.mktemp("machine")))
    )


@pytest.fixture
def page():
    """A page in real Chromium, which makes no request of its own."""
    from playwright.sync_api import sync_playwright

    names = ("chromium", "chromium-browser", "google-chrome")
    if not (chromium := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("Chromium is not on the PATH")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=[*quiet, loopback, "--disable-quic", "--disable-gpu"]
        )
        yield browser.new_page(viewport={"width": 1500, "height": 900})
        browser.close()

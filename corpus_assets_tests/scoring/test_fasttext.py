import json
import os
import random
import struct
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

from corpus_assets.errors import CorpusError, DataError, RecipeError
from corpus_assets.scoring.fasttext import locate
from corpus_assets.text.fasttext.model_file import read_model
from corpus_assets_tests.scoring.scored import score, scores_of
from corpus_assets_tests.stand_in_hub import REPO, StandInHub
from corpus_assets_tests.workshop import CHECKOUT

SENTENCES = [
    "The river rose in the night, and by morning the lower fields were under water.",
    "La rivière a monté pendant la nuit, et les prés étaient inondés dès l'aube.",
    "Ночью река поднялась, и к утру нижние поля оказались под водой.",
    "ارتفع النهر في الليل وغمرت المياه الحقول في الصباح",
    "रात में नदी चढ़ गई और सुबह तक खेत पानी में डूब गए।",
    "夜のうちに 川が 増水し、 朝には 畑が 水に 浸かっていた。 🌊",
    "Τη νύχτα το ποτάμι φούσκωσε και το πρωί τα χωράφια είχαν πλημμυρίσει.",
]
ODD = [
    "The\nriver\r\nrose\tin\vthe\fnight\0and  by\u00a0morning\u2028the\x1ffields\n",
    "The river </s> Ночью река поднялась",
    "</s>",
    "river</s> </s>x __label__0 rose __label__none in __label_ the",
    "x",
    "поднялась однялась xподнялась étaient xétaient taient morning xmorning",
    "é",
    "unheard-of " + "ы" * 3000,
    " ".join(SENTENCES * 60),
]
PAIRS = {"wordNgrams": 2}
SUBWORDS = {"wordNgrams": 3, "minn": 1, "maxn": 4}
MODELS = {  # the number of labels, and options to train and to quantize with
    "words": (2, {}, None),
    "pairs": (2, PAIRS, None),
    "subwords": (2, SUBWORDS, None),
    "hs": (2, {"loss": "hs", "minn": 3, "maxn": 5}, None),
    "ova": (2, {"loss": "ova", **PAIRS}, None),
    "one": (1, {}, None),
    "many": (7, PAIRS, None),
    "narrow": (7, {"dim": 4, **SUBWORDS}, None),
    "many-hs": (7, {"loss": "hs", **PAIRS}, None),
    "narrow-hs": (7, {"loss": "hs", "dim": 2}, None),
    "many-ova": (7, {"loss": "ova", **SUBWORDS}, None),
    "quantized": (2, {"bucket": 300, "dim": 4, **PAIRS}, {}),
    "pruned": (7, {"loss": "hs", "dim": 3, **SUBWORDS}, {"cutoff": 300, "qnorm": True}),
}
VECTORS = (1, {"model": "cbow", "epoch": 1, "loss": "hs"}, None)
QUICK = ("pairs", "quantized")


def trained(folder, texts, examples, models):
    """What fastText predicts with each model. `examples` has a list of texts for each label."""
    default = CHECKOUT / ".venv-fasttext" / "bin" / "python"
    if not (python := Path(os.environ.get("CORPUS_FASTTEXT_PYTHON", default))).exists():
        pytest.skip("make test sets up the environment with fastText")
    job = {"folder": str(folder), "texts": texts, "models": {}}
    for name, (labels, train, quantize) in models.items():
        lines = [f"__label__{n % labels} {text}" for n, own in enumerate(examples) for text in own]
        random.Random(0).shuffle(lines)
        train = {"dim": 10, "bucket": 5003, "lr": 0.5, "epoch": 5, **train}
        job["models"][name] = {"lines": lines, "train": train, "quantize": quantize}
    command = [python, Path(__file__).with_name("fasttext_oracle.py")]
    done = subprocess.run(command, input=json.dumps(job), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


class Models:
    """Each is trained when it is first asked for, which takes most of a second."""

    def __init__(self, folder):
        rng, words = random.Random(0), [sentence.split() for sentence in SENTENCES]
        counts = (80, 40, 40, 20, 20, 20, 20)  # with ties, which shape the tree of `hs`
        self._examples = [
            [" ".join(rng.choices(own, k=8)) for _ in range(count)]
            for own, count in zip(words, counts, strict=True)
        ]
        mixed = (rng.choices(rng.choice(words) + rng.choice(words), k=9) for _ in range(300))
        self.texts = SENTENCES + ODD + list(map(" ".join, mixed))
        self._folder, self._predicted = folder, {}

    def path(self, name):
        if name not in self._predicted:
            kind = VECTORS if name == "vectors" else MODELS[name]
            self._predicted |= trained(self._folder, self.texts, self._examples, {name: kind})
        return self._folder / f"{name}.bin"

    def predicted(self, name):
        self.path(name)
        return self._predicted[name]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return Models(tmp_path_factory.mktemp("models"))


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def scorer(path, label=0):
    return {"fasttext": str(path), "label": f"__label__{label}"}


def check_against_library(shop, path, texts, expected, labels):
    shop.jsonl("web/a.jsonl", texts)
    score(shop, {f"s{n}": scorer(path, n) for n in labels}, shards=1)
    for n in labels:
        wanted = [each.get(f"__label__{n}", 0) if each else np.nan for each in expected]
        np.testing.assert_allclose(scores_of(shop, f"s{n}"), wanted, rtol=0, atol=1e-4)


@pytest.mark.parametrize("name", [name if name in QUICK else slow(name) for name in MODELS])
def test_scores_equal_those_of_fasttext(shop, models, name):
    texts = models.texts
    labels = range(MODELS[name][0])
    if name != "one":
        assert np.ptp([each.get("__label__0", 0) for each in models.predicted(name) if each]) > 0.1
    tried = labels if name == "many-hs" else {labels[0], labels[-1]}
    check_against_library(shop, models.path(name), texts, models.predicted(name), tried)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["pairs", "subwords", "hs", "ova", "many", "many-hs", "many-ova"])
def test_scores_equal_those_of_fasttext_on_news_in_seven_languages(shop, samples, name):
    files = sorted(samples.glob("languages/newstest*"))
    news = [[line for line in f.read_text("utf-8").splitlines() if line.strip()] for f in files]
    texts = ["\n".join(lines[n : n + 1 + n % 9]) for lines in news for n in range(len(lines) // 2)]
    examples = [lines[len(lines) // 2 :] for lines in news]
    expected = trained(shop.root, texts, examples, {name: MODELS[name]})[name]
    check_against_library(shop, shop.root / f"{name}.bin", texts, expected, [1])


def test_two_labels_leave_one_number_a_row(shop, models):
    shop.jsonl("web/a.jsonl", SENTENCES)
    score(shop, {"q": scorer(models.path("pairs"))})
    part = shop.outputs().one("scorer/q")
    assert np.load(part.folder / "folded.npy").shape == (part.stats["words"] + 5003, 1)
    assert not part.hash_of("rows.npy")


@pytest.mark.parametrize("name", ["quantized", slow("words"), slow("pruned")])
def test_a_model_that_is_cut_anywhere_is_refused(tmp_path, models, name):
    whole, path = models.path(name).read_bytes(), tmp_path / "cut.bin"
    for size in [*range(4, 120, 3), *range(120, len(whole), 97), len(whole) - 1]:
        path.write_bytes(whole[:size])
        with pytest.raises(DataError, match=r"cut\.bin is damaged: it is cut short"):
            read_model(path, "cut.bin")


def with_number(at, value):
    return lambda whole: whole[:at] + struct.pack("<i", value) + whole[at + 4 :]


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("pairs", lambda whole: b"", "is not a fastText model"),
        ("pairs", lambda whole: b"version https://git-lfs.example/spec/v1", "git lfs pull"),
        ("pairs", lambda whole: whole + b"xx", "2 bytes follow its end"),
        ("pairs", lambda whole: whole[:9000] + b"\xff" * 8 + whole[9008:], "are not numbers"),
        ("quantized", lambda whole: whole[:-4] + b"\xff" * 4, "are not numbers"),
        ("pairs", with_number(4, 13), "version 13"),
        ("pairs", with_number(8, 11), "sizes in its weights"),
        ("pairs", with_number(40, 0), "sizes in its header"),
        ("quantized", with_number(40, 10**6), "sizes in its weights"),
        ("pairs", with_number(64, 2**31 - 1), "sizes in its header"),
        slow("vectors", lambda whole: whole, "holds word vectors"),
    ],
)
def test_a_file_that_is_no_sound_classifier_is_refused(shop, models, name, spoil, message):
    shop.jsonl("web/a.jsonl", SENTENCES)
    shop.write("m.bin", spoil(models.path(name).read_bytes()))
    with pytest.raises(DataError, match=rf"m\.bin.*{message}"):
        score(shop, {"q": scorer("m.bin")})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": None}, 'Add "label".* __label__0, __label__1'),
        ({"label": "hq"}, 'no label "hq". Its labels are __label__0, __label__1'),
        ({"label": "1"}, 'Did you mean "__label__1"'),
        ({"fasttext": "none.bin"}, "none.bin cannot be read: No such file"),
        ({"fasttext": "web"}, "web cannot be read: Is a directory"),
        ({"fasttext": "hf://owner/name"}, "neither a local file nor hf://owner/name/file"),
    ],
)
def test_mistakes_in_the_recipe_name_their_line(shop, models, options, message):
    shop.jsonl("web/a.jsonl", SENTENCES)
    with pytest.raises(RecipeError, match=message) as raised:
        score(shop, {"q": scorer(models.path("pairs")) | options})
    assert "recipe.yaml" in str(raised.value)


def test_a_local_model_is_known_by_content_and_hashed_once(shop, models, monkeypatch):
    texts = models.texts
    shop.jsonl("web/a.jsonl", texts[:7])
    path = shop.write("m.bin", models.path("pairs").read_bytes())
    time.sleep(0.03)  # a file that was written just now is not remembered
    score(shop, {"q": scorer("m.bin")})
    before = shop.outputs().all("scores/web/q")
    with monkeypatch.context() as patch:
        patch.setattr(locate, "hash_file", None)
        score(shop, {"q": scorer("m.bin")})
    path = path.rename(shop.root / "moved.bin")
    score(shop, {"q": scorer("moved.bin")})
    assert shop.outputs().all("scores/web/q") == before
    path.write_bytes(models.path("quantized").read_bytes())
    score(shop, {"q": scorer("moved.bin")})
    wanted = [each["__label__0"] for each in models.predicted("quantized")[:7]]
    assert scores_of(shop, "q") == pytest.approx(wanted, abs=1e-4)


def test_a_pack_names_no_folder_of_the_machine(shop, models):
    shop.jsonl("web/a.jsonl", SENTENCES)
    shop.write("judge.py", "def size(frame):\n    return frame['text'].str.len_chars()\n")
    path = models.path("pairs")
    scorers = {"q": scorer(path), "size": {"call": "judge:size", "depends": [str(path)]}}
    shop.recipe({"web": {"files": "web/*", "scores": list(scorers)}}, scorers=scorers)
    shop.build()
    content = b"".join(shop.pack().files().values())
    assert b"pairs.bin" in content and str(path.parent).encode() not in content


class ModelHub(StandInHub):
    ROUTES = (
        ("GET", rf"/api/models/{REPO}(?:/revision/([^/]+))?", "info"),
        ("GET", rf"/{REPO}/resolve/([^/]+)/(.+)", "resolve"),
        *StandInHub.ROUTES,
    )


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with ModelHub() as server:
        server.stand_in(monkeypatch, tmp_path)
        yield server


def test_a_model_from_the_hub_is_pinned(shop, models, hub):
    texts = models.texts
    address = "hf://org/judge/v1/model.bin"
    shop.jsonl("web/a.jsonl", texts[:7])
    commit = hub.add("org/judge", {"v1/model.bin": models.path("pairs").read_bytes()})
    score(shop, {"q": scorer(address)})
    lock = shop.root / "recipe.lock"
    assert json.loads(lock.read_text())["scorers"] == {address: {"commit": commit}}

    hub.add("org/judge", {"v1/model.bin": models.path("quantized").read_bytes()})
    hub.calls.clear()
    for name in ("pairs", "quantized"):
        score(shop, {"q": scorer(address, 1)})
        wanted = [each["__label__1"] for each in models.predicted(name)[:7]]
        assert scores_of(shop, "q") == pytest.approx(wanted, abs=1e-4)
        assert bool(hub.calls) == (name == "quantized")
        lock.unlink()


@pytest.mark.parametrize("address", ["org/judge/other.bin", "org/none/m.bin", "org/gated/m.bin"])
def test_a_model_that_the_hub_does_not_give_out_is_not_pinned(shop, hub, address):
    shop.jsonl("web/a.jsonl", SENTENCES)
    hub.add("org/judge", {"m.bin": b"x"})
    hub.add("org/gated", {"m.bin": b"x"}, token="secret")
    with pytest.raises(CorpusError, match=r"does not give it out|has no file other\.bin"):
        score(shop, {"q": scorer(f"hf://{address}")})
    assert not (shop.root / "recipe.lock").exists()
    assert shop.graph().assets["scorer/q"].uses_network  # so a schedule tries again


@pytest.mark.slow
def test_the_command_scores_in_worker_processes(shop, models):
    texts = models.texts
    shop.jsonl("web/a.jsonl", texts)
    scorers = {name: scorer(models.path(name)) for name in ("pairs", "quantized")}
    shop.recipe({"web": {"files": "web/*", "scores": list(scorers)}}, scorers=scorers)
    shop.run("build", "--workers", 2)
    for name in scorers:
        wanted = [each["__label__0"] for each in models.predicted(name)]
        assert scores_of(shop, name) == pytest.approx(wanted, abs=1e-4)

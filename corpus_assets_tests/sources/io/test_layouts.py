"""A dataset's held-out splits and its descriptions are not trained on, wherever they lie."""

import pytest
import yaml
from datasets.data_files import DataFilesDict, get_data_patterns

from corpus_assets import stream
from corpus_assets.errors import DataError, RecipeError
from corpus_assets_tests.sources.io.test_containers import tar, zipped
from corpus_assets_tests.sources.reading import build_source, jsonl, texts_of
from corpus_assets_tests.sources.remote.conftest import hub  # noqa: F401


def rows(*names):
    return {name: jsonl([{"text": name}]) for name in names}


def packed(shop, source):
    shop.recipe({"s": source})
    shop.build()
    return sorted(shop.pack().texts())


@pytest.fixture(params=["folder", "glob", "hub", "mirror", "tar", "zip"])
def place(request, shop):
    """Puts files in `d`, and also in some other place, and gives the source that reads that."""

    def put(files):
        for name, content in files.items():
            shop.write(f"d/{name}", content)
        if request.param in ("tar", "zip"):
            shop.write("a.x", (tar if request.param == "tar" else zipped)(files.items()))
        if request.param == "hub":
            request.getfixturevalue("hub").add("o/d", files)
        return {
            "folder": {"files": "d"},
            "glob": {"files": str(shop.root / "d/**")},
            "hub": {"files": "hf://datasets/o/d"},
            "mirror": {"files": "s3://bucket/d", "mirror": "."},
        }.get(request.param, {"files": "a.x"})

    return put


@pytest.mark.parametrize(
    "names",
    [
        ("train.jsonl", "test.jsonl", "dev.jsonl", "latest.jsonl"),
        ("c4-train.00001.jsonl", "c4-train.00002.jsonl", "en/c4-validation.0.jsonl"),
        ("training/test_cases.jsonl", "en/eval/a.jsonl", "my_val_2/a.jsonl"),
        tuple(f"data/{name}-00000-of-00001.jsonl" for name in ("train", "test_gen", "extra")),
    ],
)
def test_splits_are_those_that_datasets_finds(shop, place, names):
    source, root = place(rows(*names)), str(shop.root / "d")
    with pytest.raises(DataError, match=r'holds the splits .*"split: train"'):
        texts_of(shop, source)
    theirs = DataFilesDict.from_patterns(get_data_patterns(root), root)
    assert len(theirs) > 1
    for split, files in theirs.items():
        expected = sorted(file.removeprefix(f"{root}/") for file in files)
        documents, dropped = build_source(shop, source | {"split": str(split)}, 20)
        assert [row["text"] for row in documents] == expected
        assert [row["reason"] for row in dropped] == ["file.no_split"] * ("latest.jsonl" in names)
    assert texts_of(shop, source | {"split": "all"}) == sorted(names)
    with pytest.raises(DataError, match=r'has no split "trian". It has: .*train'):
        packed(shop, source | {"split": "trian+train"})


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("Train.jsonl", "Test.jsonl"),
        ("train/a.jsonl", "test.jsonl"),
        ("Corona_NLP_Train.jsonl", "Corona_NLP_TEST.jsonl"),
        ("drugsComTrain_raw.jsonl", "drugsComTest_raw.jsonl"),
        ("train (1).jsonl", "test(1).jsonl"),
        ("train/train.jsonl", "train/test.jsonl"),
        ("training-data/train.jsonl", "training-data/test.jsonl"),
    ],
)
def test_splits_that_datasets_would_miss(shop, place, train, test):
    source = place(rows(train, test))
    with pytest.raises(DataError, match="holds the splits test, train"):
        texts_of(shop, source)
    assert texts_of(shop, source | {"split": "train"}) == [train]


def test_files_that_are_chosen_are_taken_as_meant(shop):
    for name, content in rows("test/train.jsonl", "test/test.jsonl").items():
        shop.write(name, content)
    assert len(texts_of(shop, {"files": ["test/train.jsonl", "test/test.jsonl"]})) == 2
    assert len(texts_of(shop, {"files": ["test/train*", "test/test*"]})) == 2
    assert texts_of(shop, {"files": "test", "exclude": "test.jsonl"}) == ["test/train.jsonl"]
    with pytest.raises(RecipeError, match='set "limit"'):
        texts_of(shop, {"files": "test", "split": "train[:1]"})
    shop.recipe({"s": "test/train.jsonl"}, decontaminate={"b": {"files": "test"}})
    (key,) = shop.graph().project.recipe.benchmark_keys.values()
    assert sum(len(piece.file_names) for piece in shop.graph().assets[key].pieces()) == 2


def test_splits_of_archives_and_within_them(shop):
    both = rows("train.jsonl", "test.jsonl").items()
    shop.write("one/all.tar", tar([("inner.zip", zipped(both))]))
    with pytest.raises(DataError, match=r"inner\.zip holds the splits"):
        texts_of(shop, "one")
    assert texts_of(shop, {"files": "one", "split": "test"}) == ["test.jsonl"]
    shop.write("two/train.tar", tar(rows("a.jsonl", "a test.jsonl").items()))
    shop.write("two/test/0.tar", tar(rows("b.jsonl").items()))
    assert texts_of(shop, {"files": "two", "split": "train"}) == ["a test.jsonl", "a.jsonl"]
    assert texts_of(shop, {"files": "two", "split": "test"}) == ["b.jsonl"]


@pytest.mark.parametrize("pack", [tar, zipped])
@pytest.mark.parametrize("is_loose", [False, True])
def test_splits_in_separate_archives(shop, place, monkeypatch, pack, is_loose):
    train, test = rows("train.jsonl"), rows("x/test.jsonl")
    kind = "tar" if pack is tar else "zip"
    first = train if is_loose else {f"a.{kind}": pack(train.items())}
    source = place(first | {f"b.{kind}": pack(test.items())})
    refusal = rf'b\.{kind}/x/test\.jsonl.* Set "split'
    with pytest.raises(DataError, match=f"holds the splits test, train.*{refusal}"):
        packed(shop, source)
    monkeypatch.chdir(shop.root)
    with pytest.raises(DataError, match=refusal):
        list(stream(source))
    assert packed(shop, source | {"split": "train"}) == [*train]
    assert packed(shop, source | {"split": "test"}) == [*test]
    for split in ("all", "train+test"):
        assert packed(shop, source | {"split": split}) == [*train, *test]
    with pytest.raises(DataError, match=r'has no split "validation"\. It has: test, train'):
        packed(shop, source | {"split": "train+validation"})


@pytest.mark.parametrize("names", [["a.tar"], ["a.tar", "b.tar"]])
def test_a_limit_does_not_end_in_a_test_split_unnoticed(shop, monkeypatch, names):
    for name in names:
        shop.write(f"d/{name}", tar(rows(*(f"test/{n}.jsonl" for n in range(9))).items()))
    with pytest.raises(DataError, match=r'is of the split test.*Set "split"'):
        packed(shop, {"files": "d", "limit": "2 docs"})
    monkeypatch.chdir(shop.root)
    with pytest.raises(DataError, match="is of the split test"):
        next(stream({"files": "d"}))
    assert packed(shop, {"files": "d", "limit": "2 docs", "split": "test"})


def test_a_split_is_gathered_from_files_and_archives(shop):
    shop.write("d/train.jsonl", rows("loose")["loose"])
    shop.write("d/a.zip", zipped(rows("train.jsonl").items()))
    shop.write("d/b.zip", zipped(rows("test.jsonl").items()))
    assert packed(shop, {"files": "d", "split": "train"}) == ["loose", "train.jsonl"]
    assert packed(shop, {"files": ["d/a.zip", "d/b.zip"], "split": "train"}) == ["train.jsonl"]


def test_a_card_below_the_search_may_name_archives(shop, hub):  # noqa: F811
    named = "[{split: train, path: [a.zip, c.jsonl]}, {split: test, path: b.zip}]"
    files = {f"x/{name}.zip": zipped([("x.jsonl", rows(name)[name])]) for name in "ab"}
    files["x/README.md"] = f"---\nconfigs:\n- data_files: {named}\n---\n".encode()
    files |= rows("x/c.jsonl", "y/train.jsonl")
    hub.add("o/d", files)
    for name, content in files.items():
        shop.write(f"d/{name}", content)
    for entry in ("d", "hf://datasets/o/d"):
        with pytest.raises(DataError, match="holds the splits test, train"):
            packed(shop, entry)
        assert packed(shop, {"files": entry, "split": "test"}) == ["b"]
        train = packed(shop, {"files": entry, "split": "train"})
        assert train == ["a", "x/c.jsonl", "y/train.jsonl"]


def test_archives_that_are_chosen_or_that_hold_titles_are_read(shop):
    for split in ("train", "test"):
        shop.write(f"{split}s/d/a.zip", zipped(rows(f"{split}.jsonl").items()))
        shop.write(f"books/{len(split)}.zip", zipped([(f"the-{split}.txt", split.encode())]))
    both = ["test.jsonl", "train.jsonl"]
    assert packed(shop, {"files": ["trains/d/a.zip", "tests/d/a.zip"]}) == both
    assert packed(shop, {"files": [str(shop.root / d / "d") for d in ("trains", "tests")]}) == both
    assert packed(shop, "books") == ["test", "train"]


def test_a_remote_archive_of_any_name_is_read_again_for_another_split(shop, hub):  # noqa: F811
    hub.web["download"] = zipped(rows("train.jsonl", "test.jsonl").items())
    for split in ("train", "test"):
        source = {"files": f"{hub.url}/web/download", "split": split}
        assert texts_of(shop, source) == [f"{split}.jsonl"]


def test_splits_that_only_the_card_names(shop, hub):  # noqa: F811
    named = [{"split": "train", "path": ["a*"]}, {"split": "test", "path": "b.jsonl"}]
    card = yaml.safe_dump({"configs": [{"config_name": "x", "data_dir": "x", "data_files": named}]})
    files = rows("x/a.jsonl", "x/b.jsonl") | {"README.md": f"---\n{card}---\nAbout.".encode()}
    hub.add("o/d", files)
    for name, content in files.items():
        shop.write(f"d/{name}", content)
    entries = [root + way for root in ("d", "hf://datasets/o/d") for way in ("", "/x", "/**/*l")]
    for source in (*({"files": e} for e in entries), {"files": "s3://b/d/x/*", "mirror": "."}):
        with pytest.raises(DataError, match="holds the splits test, train"):
            texts_of(shop, source)
        documents, _ = build_source(shop, source | {"split": "train"})
        assert [row["text"] for row in documents] == ["x/a.jsonl"]
    with pytest.raises(DataError, match="holds the splits test, train"):
        texts_of(shop, {"hub": "o/d", "data_files": "x/*"})


def test_data_files_may_not_mix_splits(shop, hub):  # noqa: F811
    hub.add("o/d", rows("train.jsonl", "test.jsonl") | {"train.md5": b"0 train.jsonl"})
    with pytest.raises(DataError, match="a pattern of its own"):
        texts_of(shop, {"hub": "o/d", "data_files": "*"})
    assert texts_of(shop, {"hub": "o/d", "data_files": "train*"}) == ["train.jsonl"]


def test_what_describes_a_dataset_is_counted_and_is_no_row(shop, place):
    about = dict.fromkeys(("LICENSE", "README.md", "SHA256SUMS", "dataset-metadata.json"), b"{}")
    source = place(about | rows("license.jsonl", "part-0.jsonl") | {"notes.txt": b"notes"})
    documents, dropped = build_source(shop, source, 20)
    assert [row["text"] for row in documents] == ["license.jsonl", "notes", "part-0.jsonl"]
    assert [(row["file"].rpartition("/")[2], row["reason"]) for row in dropped] == [
        (name, "description") for name in about
    ]


def test_a_readme_is_a_document_among_texts_or_when_it_is_named(shop):
    texts = {"README.md": b"About.", "a.txt": b"One."}
    for name, content in texts.items():
        shop.write(f"d/{name}", content)
    shop.write("a.tar", tar(texts.items()))
    assert texts_of(shop, "d") == texts_of(shop, "a.tar") == ["About.", "One."]
    assert len(build_source(shop, {"files": "d", "separator": "\n"})[0]) == 1
    shop.jsonl("d/b.jsonl", ["Two."])
    assert texts_of(shop, {"files": ["d", "d/README.md"]}) == ["About.", "One.", "Two."]


def test_a_card_is_no_document_among_texts(shop):
    shop.write("d/a.py", "One.")
    shop.write("d/README.md", "---\nlicense: mit\n---\nAbout.")
    documents, dropped = build_source(shop, "d")
    assert [row["text"] for row in documents] == ["One."]
    assert [row["reason"] for row in dropped] == ["description"]
    shop.write("d/README.md", "---\ntitle: My notes\n---\nAbout.")
    assert len(texts_of(shop, "d")) == 2


def test_a_table_that_is_partitioned_by_split_is_divided_too(shop, place):
    source = place(rows("split=train/0.jsonl", "split=test/0.jsonl"))
    with pytest.raises(DataError, match="holds the splits test, train"):
        texts_of(shop, source)
    assert texts_of(shop, source | {"split": "train"}) == ["split=train/0.jsonl"]


@pytest.mark.parametrize("is_nested", [False, True])
def test_an_archive_that_is_named_for_training_may_still_hold_a_test_split(shop, is_nested):
    archive = zipped(rows("train.jsonl", "test.jsonl", "test_cases.jsonl").items())
    name, content = ("a.tar", tar([("training-data.zip", archive)]))
    shop.write(*((name, content) if is_nested else (name := "training-data.zip", archive)))
    with pytest.raises(DataError, match="holds the splits test, train"):
        texts_of(shop, {"files": name})
    assert texts_of(shop, {"files": name, "split": "train"}) == ["test_cases.jsonl", "train.jsonl"]


def test_splits_that_a_card_leaves_out_or_that_end_in_set_are_seen(shop):
    card = "---\nconfigs:\n- data_files:\n  - {split: train, path: a.jsonl}\n---\n"
    for name, content in {**rows("c/a.jsonl", "c/test.jsonl"), "c/README.md": card}.items():
        shop.write(name, content)
    for name, content in rows("s/trainset.jsonl", "s/testData.jsonl").items():
        shop.write(name, content)
    for folder, wanted in (("c", "c/a.jsonl"), ("s", "s/trainset.jsonl")):
        with pytest.raises(DataError, match="holds the splits test, train"):
            texts_of(shop, {"files": folder})
        documents, _ = build_source(shop, {"files": folder, "split": "train"})
        assert [each["text"] for each in documents] == [wanted]


def test_titles_in_a_folder_of_books_are_no_splits(shop):
    titles = ["a", "b", "c", "the-acid-test", "the-night-train"]
    for title in titles:
        shop.write(f"books/{title}.txt", title)
    assert texts_of(shop, {"files": "books"}) == titles

"""What a dataset's card, or the lack of one, says of its files."""

import datasets
import pytest
import yaml

from corpus_assets.errors import DataError, RecipeError
from corpus_assets_tests.sources.remote.contents import jsonl, parquet, read

COPY = {"hub": "o/d", "revision": "refs/convert/parquet"}


def with_options(hub, name, content, **options):
    config = {"config_name": "default", "data_files": name, **options}
    hub.add(
        "o/d", {"README.md": f"---\n{yaml.safe_dump({'configs': [config]})}---\n", name: content}
    )


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.csv", b"a, b;1\nc, d;2\n", {"sep": ";", "names": ["text", "n"]}),
        ("a.csv", b"x,y\na,1\nb,2\n", {"column_names": ["text", "n"], "header": 0}),
        ("a.csv", b"n#text\n1#a,b\n2#c,d\n", {"delimiter": "#"}),
        ("a.csv", b'text,n\n"a,1\nb",2\n', {"quoting": 3}),
        ("a.tsv", b'1\t"a\nb"\n2\tc\n', {"names": ["n", "text"]}),
        ("a.csv", "text,n\ncafé,1\n".encode("latin-1"), {"encoding": "latin-1"}),
        ("a.csv", b"text,n\na,1\n", {"skipfooter": 0, "chunksize": 5, "unheard_of": 1}),
        ("a.json", b'{"v": 1, "data": [{"text": "a"}]}', {"field": "data"}),
        ("a.txt", b"a\nb\n\nc", {"sample_by": "paragraph"}),
        ("a.txt", b"a\nb\nc", {"sample_by": "line"}),
        ("a.txt", b"a\nb\nc", {"sample_by": "document"}),
    ],
)
def test_a_cards_reader_options_give_the_rows_of_datasets(shop, hub, name, content, options):
    with_options(hub, name, content, **options)
    expected = list(datasets.load_dataset("o/d", split="train")["text"])
    assert read(shop, {"hub": "o/d"}) == expected
    for path, stored in hub.repositories["o/d"].files.items():
        shop.write(f"copy/{path}", stored)
    assert read(shop, {"hub": "o/d", "mirror": "copy"}) == expected


def test_an_edit_of_the_card_alone_reads_the_files_again(shop, hub):
    for names in (["text", "n"], ["n", "text"]):
        with_options(hub, "a.csv", "a,b\n", names=names)
        (shop.root / "recipe.lock").unlink(missing_ok=True)
        assert read(shop, {"hub": "o/d"}) == ["ab"[names.index("text")]]
    assert read(shop, {"hub": "o/d", "text": "1"}) == ["a"]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.csv", {"skiprows": 2}),
        ("a.csv", {"sep": "::"}),
        ("a.csv", {"header": 3}),
        ("a.csv", {"encoding": "none such"}),
        ("a.parquet", {"filters": [["n", ">", 1]]}),
    ],
)
def test_an_option_that_cannot_be_obeyed_is_refused(shop, hub, name, options):
    with_options(hub, name, jsonl(["a"]), **options)
    with pytest.raises(DataError, match=rf'card of o/d .* "{next(iter(options))}: .*data_files'):
        read(shop, {"hub": "o/d"})
    assert read(shop, {"hub": "o/d", "data_files": name}) == ["a"]


def test_text_files_are_refused_until_the_recipe_says_how_to_read_them(shop, hub):
    hub.add("o/d", {"train.txt": "a\nb"})
    with pytest.raises(RecipeError, match="a row a line"):
        read(shop, {"hub": "o/d"})
    assert read(shop, {"hub": "o/d", "format": "text"}) == ["a\nb"]
    assert read(shop, {"hub": "o/d", "separator": "\n"}) == ["a", "b"]


@pytest.fixture
def commit(hub):
    folders = {
        "en": ("train", "train_gen", "test"),
        "de": ("partial-train", "dev"),
        "fr": ("train-part0", "train-part1"),
    }
    return hub.add_converted(
        "o/d",
        {
            config: {each: [parquet([f"{config} {each} {n}"]) for n in (0, 1)] for each in splits}
            for config, splits in folders.items()
        },
    )


@pytest.mark.parametrize(
    ("options", "folders"),
    [
        ({"config": "en"}, ["en train"]),
        ({"config": "en", "split": "train_gen"}, ["en train_gen"]),
        ({"config": "de", "split": "dev"}, ["de dev"]),
        ({"config": "fr"}, ["fr train-part0", "fr train-part1"]),
        ({"config": "de", "split": "partial-train"}, ["de partial-train"]),
        ({"data_files": "de/partial-train/*"}, ["de partial-train"]),
    ],
)
def test_the_hubs_parquet_copy_has_the_configs_and_splits_of_its_folders(
    shop, commit, options, folders
):
    assert read(shop, COPY | options) == [f"{folder} {n}" for folder in folders for n in (0, 1)]


def test_a_partial_copy_does_not_pass_for_the_whole_split(shop, commit):
    with pytest.raises(RecipeError, match=r'only the first 5 GB.*"split: partial-train"'):
        read(shop, COPY | {"config": "de"})


def test_the_configs_of_a_copy_are_never_mixed_unasked(shop, commit):
    with pytest.raises(RecipeError, match='Set "config" to one of: de, en, fr'):
        read(shop, COPY)
    with pytest.raises(RecipeError, match='no config "eng"'):
        read(shop, COPY | {"config": "eng"})
    by_commit = {"hub": "o/d", "revision": commit}
    assert read(shop, by_commit | {"config": "en"}) == ["en train 0", "en train 1"]
    with pytest.raises(RecipeError, match='Set "config" to one of: de, en, fr'):
        read(shop, by_commit)


def test_a_copy_of_one_config_needs_no_name_in_either_layout(shop, hub):
    hub.add_converted("o/d", {"plain_text": {"train": [parquet(["new"])]}})
    assert read(shop, COPY) == ["new"]
    names = ("my-set-train-00000-of-00001", "my-set-test")
    hub.add("o/e", {f"en/{name}.parquet": parquet([name]) for name in names}, ref=COPY["revision"])
    assert read(shop, COPY | {"hub": "o/e"}) == [names[0]]

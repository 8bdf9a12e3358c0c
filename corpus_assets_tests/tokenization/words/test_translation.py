import gzip
import json
import pickle
import random
import sys
from collections import OrderedDict

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpus_assets import DataError, RecipeError
from corpus_assets.cli.main import application
from corpus_assets.formats.records import encode_records
from corpus_assets.packs.pack import Pack
from corpus_assets.packs.records import decode_records
from corpus_assets.text.characters import character_classes
from corpus_assets.tokenization.words.table import ABSENT, WordTable, _split
from corpus_assets.tokenization.words.vocabularies import parse_vocabulary
from corpus_assets_tests.tokenization import translation as plain
from corpus_assets_tests.workshop import EOS, byte_ids, prose

WORDS = {"<pad>": 0, "<unk>": 1, "<s>": 2, "</s>": 3, "a": 4, "é": 300_000}
SPACES = [chr(point) for point in range(sys.maxunicode + 1) if chr(point).isspace()]


@pytest.fixture
def seq2seq(shop, monkeypatch, capsys):
    monkeypatch.chdir(shop.root)

    def run(*flags):
        application()(["seq2seq", "--json", *map(str, flags)], standalone_mode=False)
        return json.loads(capsys.readouterr().out)

    return run


@pytest.fixture(params=["streamed", "built"])
def route(request, tmp_path_factory):
    return ["--data", tmp_path_factory.mktemp("kept")] * (request.param == "built")


def vocabularies(folder):
    return [json.loads((folder / f"vocab.{side}.json").read_bytes()) for side in ("src", "trg")]


def listing(shop):
    return {path.name for path in shop.root.iterdir()}


@given(
    st.lists(st.text([*SPACES, *"ab\0\x08\x1b\x7f\x84¡\u1681\u200b\u2030\u3001😀"], max_size=60))
)
def test_words_are_what_split_gives(texts):
    table = WordTable()
    numbers, lengths = table.number(pa.array(texts, pa.large_string()), learn=True)
    words = [word for text in texts for word in text.split()]
    assert table.words().to_pylist() == list(dict.fromkeys(words))
    assert table.words().take(numbers).to_pylist() == words
    assert lengths.tolist() == [len(text.split()) for text in texts]


def test_the_table_grows_and_tells_words_with_one_key_apart():
    rng = random.Random(0)
    alike = [rng.randbytes(10).hex() for _ in range(300_000)]  # too many for 32 bits of hash
    data = np.frombuffer(" ".join(alike).encode(), np.uint8)
    *_, keys = _split(data, np.array([0]), np.array([len(data)]), character_classes())
    assert len(set(keys.tolist())) < len(alike)
    words = [*alike, *(f"{n:0{n % 40}}" for n in range(30_000))]
    table = WordTable()
    numbers, _ = table.number(pa.array([" ".join(words), " ".join(words)]), learn=True)
    assert numbers.tolist() == 2 * list(range(len(words)))
    numbers, _ = table.number(pa.array(["c" * 16, alike[1], "new"]), learn=False)
    assert numbers.tolist() == [ABSENT, 1, ABSENT]


edge_ids = st.sampled_from([0, 127, 128, 16383, 16384, 1 << 21, (1 << 28) - 1, (1 << 31) - 1])
sides = st.builds(lambda ids, times: ids * times, st.lists(edge_ids), st.sampled_from([1, 1, 900]))


@given(st.lists(st.tuples(sides, sides), max_size=4))
def test_records_equal_the_plain_ones_and_read_back(pairs):
    each = [side for pair in pairs for side in pair]
    ids = np.array([number for side in each for number in side], np.uint32)
    edges = np.cumsum([0, *map(len, each)])
    written = encode_records(ids, edges[:-1].copy(), edges[1:].copy())
    assert written.tobytes() == plain.records(pairs)
    assert [a.tolist() for a in decode_records(written)] == [ids.tolist(), list(map(len, each))]
    if pairs:
        with pytest.raises(ValueError, match="damaged"):
            decode_records(written[:-1])


@pytest.mark.parametrize("shared", [False, True])
def test_the_command_equals_the_reference_on_real_text(shop, seq2seq, samples, shared, route):
    en, de, zh = (
        plain.lines((samples / f"parallel/newstest2019-{name}.txt").read_bytes())
        for name in ("src.eng", "ref.deu", "ref.zho-CN")
    )
    shop.write("t.en.gz", gzip.compress("\n".join(en).encode()))
    for name, lines in (("t.de", de), ("v.en", en[:90]), ("v.de", de[:40] + zh[:50])):
        shop.write(name, "\n".join(lines) + "\n")
    result = seq2seq(
        *("-ts", "t.en.gz", "-tt", "t.de", "-vs", "v.en", "-vt", "v.de", "-vo", "dev.rec", *route),
        *("--num-words-source", 3000, "--word-min-count-target", 2, *["-single-vocab"] * shared),
    )
    words = [plain.vocabulary(en, 3000), plain.vocabulary(de, min_count=2)]
    words = [plain.vocabulary(en + de, 3000)] * 2 if shared else words
    assert [list(v.items()) for v in vocabularies(shop.root)] == [list(v.items()) for v in words]
    train = plain.numbered(en, de, *words)
    assert (shop.root / "train.rec").read_bytes() == plain.records(train)
    val = plain.numbered(en[:90], de[:40] + zh[:50], *words)
    assert (shop.root / "dev.rec").read_bytes() == plain.records(val)
    targets = [number for _, target in train for number in target]
    assert result["splits"]["train"]["unknown"]["target"] == targets.count(1) / len(targets)
    assert len(listing(shop)) == 8


def test_awkward_lines_keep_their_alignment(shop, seq2seq, route):
    source = "\ufeffa b\r\nc\rd\n\n \nlone lone\ne\u2028f <pad> </s>\na b\na b\ng".encode()
    target = b"A B\r\nC D\nonly only\n\n\t\n<s> E <unk> F\nA B\nA B\nG\n"
    shop.write("s", source), shop.write("t", target)
    result = seq2seq("-ts", "s", "-tt", "t", *route)
    sources, targets = plain.lines(source), plain.lines(target)
    words = [plain.vocabulary(sources), plain.vocabulary(targets)]
    assert vocabularies(shop.root) == words and {"lone", "g"} < words[0].keys()
    pairs = plain.numbered(sources, targets, *words)
    assert (shop.root / "train.rec").read_bytes() == plain.records(pairs)
    assert result["splits"]["train"]["dropped"] == {"empty": 3} and len(pairs) == 6


@pytest.mark.parametrize("protocol", [None, 0, 2, 5])
def test_a_vocabulary_for_one_side_is_used(shop, seq2seq, protocol):
    shop.write("s", "a é z\n"), shop.write("t", "x y y\n")
    shop.write("old", json.dumps(WORDS) if protocol is None else pickle.dumps(WORDS, protocol))
    seq2seq("-ts", "s", "-tt", "t", "--vocab-source-json", "old")
    assert vocabularies(shop.root) == [WORDS, plain.vocabulary(["x y y"])]
    assert (shop.root / "train.rec").read_bytes() == plain.records([([4, 300_000, 1], [5, 4, 4])])


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b'{"code": 404}',
        b"[1]",
        b"(not a pickle)",
        json.dumps(WORDS | {"b": 4}).encode(),
        json.dumps(WORDS | {"b": -1}).encode(),
        json.dumps(WORDS | {"\ud83d": 9}).encode(),
        pickle.dumps(WORDS)[:-9],
        pickle.dumps(OrderedDict(WORDS)),
        pickle.dumps(WORDS | {"b": [5]}),
        pickle.dumps(WORDS | {"b": True}, 0),
        pickle.dumps(WORDS | {"b": print}),
        b"}r\xff\xff\xff\x7f.",
    ],
)
def test_what_is_not_a_vocabulary_is_refused(content):
    with pytest.raises(DataError, match="old is not a vocabulary"):
        parse_vocabulary(content, "old")


@pytest.mark.parametrize(
    ("flags", "error", "message"),
    [
        (["-vs", "s", "-vt", "long"], DataError, "has 1 lines and .*long has 3"),
        (["-vs", "s", "-vt", "blank"], DataError, "blank|empty"),
        (["-vs", "s"], RecipeError, "both sides"),
        (["--vocab-target-json", "page"], DataError, "page is not a vocabulary: it is HTML"),
        (["-to", "s"], RecipeError, "overwritten"),
        (["-to", "nowhere/train.rec"], DataError, "cannot be written"),
    ],
)
def test_a_failure_leaves_no_output(shop, seq2seq, route, flags, error, message):
    files = {"s": "a\n", "t": "b\n", "long": "a\nb\nc\n", "blank": "\n", "page": "<html>404</html>"}
    for name, content in files.items():
        shop.write(name, content)
    with pytest.raises(error, match=message) as raised:
        seq2seq("-ts", "s", "-tt", "t", *flags, *route)
    assert listing(shop) == files.keys() and ".yaml" not in str(raised.value)


def test_a_failed_write_fails_the_command_and_keeps_the_old_outputs(shop, seq2seq, monkeypatch):
    def sync(path):
        if "vocab.trg" in path.name:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr("corpus_assets.streaming.seq2seq.sync", sync)
    shop.write("s", "a\n"), shop.write("t", "b\n"), shop.write("train.rec", "old")
    with pytest.raises(DataError, match=r"vocab\.trg\.json cannot be written: No space"):
        seq2seq("-ts", "s", "-tt", "t")
    assert listing(shop) == {"s", "t", "train.rec"}
    assert (shop.root / "train.rec").read_text() == "old"


def build_pairs(shop, sources, targets, **options):
    shop.write("s", "\n".join(sources)), shop.write("t", "\n".join(targets))
    packs = {name: {"format": name, "shuffle": False} for name in ("recordio", "parquet")}
    shop.recipe({"news": {"parallel": {"source": "s", "target": "t"}}}, packs=packs, **options)
    shop.build(piece_bytes=2000)
    pack = shop.pack("parquet")
    shards = pack.manifest["splits"]["train"]["shards"]
    rows = [row for s in shards for row in pq.read_table(pack.folder / s["tokens"]).to_pylist()]
    return [(row["input_ids"], row["labels"]) for row in rows], shop.pack("recordio")


def read_back(pack):
    (shard,) = Pack.open(pack.folder).shards("train")
    ids, middles, spans = shard.ids().tolist(), shard.source_lengths(), shard.spans().to_pydict()
    places = zip(spans["start"], middles, spans["length"], strict=True)
    return [(ids[at : at + middle], ids[at + middle : at + end]) for at, middle, end in places]


def test_words_are_counted_over_shards_from_training_text_alone(shop):
    sources, targets = prose(300, 1, words=9), prose(300, 2, words=7)
    options = {"tokenizer": {"train": "words", "target": {"vocab_size": 50}}, "shards": 3}
    pairs, pack = build_pairs(shop, sources, targets, holdout={"val": 0.2}, **options)
    origins = pq.read_table(pack.folder / "train.spans.parquet")["origin"].to_pylist()
    kept = [[side[int(o.split(":")[1]) - 1] for o in origins] for side in (sources, targets)]
    words = [plain.vocabulary(kept[0]), plain.vocabulary(kept[1], 46)]
    assert vocabularies(pack.folder) == words and 200 < len(origins) < 280
    assert pairs == plain.numbered(*kept, *words)
    assert (pack.folder / "train.rec").read_bytes() == plain.records(pairs)
    assert read_back(pack) == pairs
    assert Pack.open(pack.folder).decoder()(pairs[0][0]) == kept[0][0]


@pytest.mark.parametrize("bos", [[], [2]])
def test_a_bpe_frames_each_side_except_in_records(shop, bos):
    shop.recipe({})
    sources, targets = ["one <|endoftext|>", "two"], ["eins", "zwei é"]
    tokenizer = {"load": "bytes", "bos": "<|im_start|>" if bos else "none"}
    pairs, pack = build_pairs(shop, sources, targets, tokenizer=tokenizer)
    bare = [(byte_ids(s), byte_ids(t)) for s, t in zip(sources, targets, strict=True)]
    assert pairs == [([*bos, *s, EOS], [*bos, *t, EOS]) for s, t in bare]
    assert (pack.folder / "train.rec").read_bytes() == plain.records(bare)
    assert read_back(pack) == pairs


def test_a_trained_bpe_learns_from_both_sides(shop):
    pairs, _ = build_pairs(shop, ["cheese"], ["fromage"], tokenizer={"vocab_size": 300})
    assert [list(map(len, pair)) for pair in pairs] == [[2, 2]]


def test_plain_text_can_be_encoded_by_words(shop):
    shop.jsonl("a.jsonl", ["b a b </s>"])
    shop.recipe({"web": "a.jsonl"}, tokenizer={"train": "words"})
    shop.build()
    assert list(shop.pack().documents().values()) == [[4, 5, 4, 1, 3]]

import shutil

import pytest

from corpus_assets.dedup import corpus, precedence
from corpus_assets.dedup.near import families, links
from corpus_assets.errors import DataError, RecipeError
from corpus_assets.store import spill
from corpus_assets_tests.dedup.plain import dropped, jaccard, shingles_of, writer

UP_TO_DEDUP = ["source/web", "pool/web", "signatures/web", "dedup"]


def judge(shop, texts, dedup="near", **source):
    """The verdicts of the dropped texts, by their index."""
    shop.jsonl("a.jsonl", [" ".join(t) if isinstance(t, list) else t for t in texts])
    packs = {"main": {"format": "parquet", "packing": "none", "seq_len": 64}}
    shop.recipe({"web": {"files": "a.jsonl", **source}}, dedup=dedup, packs=packs)
    shop.build(assets=UP_TO_DEDUP)
    return {
        record - 1: (row["reason"], row["twin"][1] - 1, row["similarity"])
        for (_, record), row in dropped(shop).items()
    }


def tangle(seed, count=400):
    """Texts that are edits of each other, to every degree."""
    words, rng = writer(seed)
    texts = [words(120) for _ in range(10)]
    while len(texts) < count:
        text = list(rng.choice(texts))
        for _ in range(rng.choice([0, 1, 1, 2, 3, 6])):
            text[rng.randrange(120)] = words(1)[0]
        texts.append(text)
    rng.shuffle(texts)
    return [" ".join(text) for text in texts]


def test_planted_pairs_at_nine_tenths_are_found_and_none_below_the_threshold(shop):
    words, _ = writer(0)
    texts = [words(99) for _ in range(1500)]
    texts += [text[:94] + words(5) for text in texts[:1000]]
    texts += [text[:88] + words(11) for text in texts[1000:1500]]
    assert jaccard(" ".join(texts[0]), " ".join(texts[1500])) == 0.9
    assert 0.79 < jaccard(" ".join(texts[1000]), " ".join(texts[2500])) < 0.8
    found = judge(shop, texts)
    assert len(found) >= 990
    assert found.items() <= {1500 + i: ("duplicate.near", i, 0.9) for i in range(1000)}.items()


def test_a_pair_right_at_the_threshold_is_a_duplicate(shop):
    words, _ = writer(1)
    texts = [words(94) for _ in range(300)]
    found = judge(shop, texts + [text[:84] + words(10) for text in texts])
    assert len(found) >= 295 and {similarity for _, _, similarity in found.values()} == {0.8}


def test_pages_of_one_template_survive_and_their_twins_do_not(shop):
    words, _ = writer(2)
    head, foot = words(100), words(50)
    pages = [head + words(50) + foot for _ in range(3000)]
    twins = [page[:120] + words(5) + page[125:] for page in pages[:200]]
    found = judge(shop, pages + twins)
    assert len(found) >= 198 and all(twin == text - 3000 for text, (_, twin, _) in found.items())


def test_a_chain_of_look_alikes_does_not_collapse(shop):
    run = writer(3)[0](500)
    found = judge(shop, [run[start : start + 104] for start in range(360)])
    # Windows that start 11 apart share 89 of 111 shingles, and at 12 apart fall under 0.8.
    assert [text for text in range(360) if text not in found] == list(range(0, 360, 12))


@pytest.mark.parametrize("threshold", [0.5, 0.8, 0.95, 1])
def test_every_verdict_names_a_kept_twin_and_few_twins_are_left(shop, threshold):
    texts = tangle(4)
    sets = [shingles_of(text) for text in texts]
    found = judge(shop, texts, {"near": {"threshold": threshold}})
    for text, (reason, twin, similarity) in found.items():
        assert twin < text and twin not in found
        assert similarity == jaccard(sets[text], sets[twin]) >= threshold
        assert (reason == "duplicate.exact") == (texts[text] == texts[twin])
    kept = [each for text, each in enumerate(sets) if text not in found]
    assert sum(jaccard(a, b) >= threshold for i, a in enumerate(kept) for b in kept[:i]) <= 1


def test_the_verdicts_depend_on_no_shard_piece_hash_range_or_batch(shop, monkeypatch):
    shop.jsonl("a.jsonl", tangle(5))
    found = []
    for shards, piece_bytes in ((1, None), (5, 30_000)):
        shop.recipe({"web": "a.jsonl"}, dedup="near", shards=shards)
        shop.build(piece_bytes)
        found.append((dropped(shop), sorted(shop.pack().texts())))
        shutil.rmtree(shop.data)
        monkeypatch.setattr(spill, "BUCKET_BYTES", 1200)
        monkeypatch.setattr(spill, "BUFFER_BYTES", 3000)
        monkeypatch.setattr(links, "SKETCHED_AT_ONCE", 100)
        for module in (corpus, families, precedence):
            monkeypatch.setattr(module, "BLOCK", 70)
        monkeypatch.setattr(links, "KEYS_OF_A_TASK", 3000)
        monkeypatch.setattr(families, "BATCH_BYTES", 5_000)
        monkeypatch.setattr(families, "PARTS_OF_A_BATCH", 2)
    for verdicts, _ in found:
        for row in verdicts.values():
            del row["document"]
    assert found[0] == found[1] and len(found[0][0]) > 100


def test_thousands_of_variants_of_a_page_all_name_the_first(shop):
    page = writer(6)[0](80)
    found = judge(shop, [[*page, f"n{i}"] for i in range(5000)])
    assert len(found) == 4999 and {twin for _, twin, _ in found.values()} == {0}


def test_distinct_texts_shorter_than_a_shingle_are_no_duplicates(shop):
    texts = ["Yes.", "yes", "No", "one two three four", "One, two, three, four", "!!!", "?", "No"]
    assert judge(shop, texts) == {7: ("duplicate.exact", 2, 1.0)}


@pytest.mark.parametrize(
    "letters", [range(0x4E00, 0x5000), range(0x3041, 0x3094), range(0xE01, 0xE2F)]
)
def test_scripts_without_spaces(shop, letters):
    _, rng = writer(7)
    one, other = ("".join(map(chr, rng.choices(letters, k=200))) for _ in range(2))
    found = judge(shop, [one, other, one[:100] + one[101:]])
    assert list(found) == [2] and found[2][1] == 0


def chat(*turns):
    return {"messages": [{"role": role, "content": " ".join(words)} for role, words in turns]}


def test_chats_are_compared_by_role_and_without_their_system_turns(shop):
    words, _ = writer(8)
    prompt, question, answer = words(500), words(10), words(60)
    chats = [
        chat(("system", prompt), ("user", words(6)), ("assistant", words(6))) for _ in range(20)
    ]
    chats += [
        chat(("system", prompt), ("user", question), ("assistant", answer)),
        chat(("assistant", question), ("user", answer)),
        chat(("user", question), ("assistant", [*answer, "bye"])),
    ]
    assert judge(shop, chats, messages="messages") == {22: ("duplicate.near", 20, 66 / 67)}


@pytest.mark.parametrize("dedup", ["exact", "near"])
def test_the_sides_of_a_pair_count(shop, dedup):
    words, _ = writer(9)
    a, b, c = (" ".join(words(20)) for _ in range(3))
    sides = [(f"{a}\n\n{b}", c), (a, f"{b}\n\n{c}"), (c, f"{a}\n\n{b}"), (f"{a}\n\n{b}", c)]
    rows = [{"en": source, "de": target} for source, target in sides]
    found = judge(shop, rows, dedup, parallel={"source": "en", "target": "de"})
    assert found == {3: ("duplicate.exact", 0, 1.0)}


def test_precedence_and_opting_out_across_sources(shop):
    words, _ = writer(10)
    page, exam = (" ".join(words(60)) for _ in range(2))
    shop.jsonl("first.jsonl", [f"{page} a", f"{exam} a"])
    shop.jsonl("free.jsonl", [f"{page} b", f"{page} b", f"{exam} b"])
    shop.jsonl("last.jsonl", [f"{page} c"])
    shop.jsonl("val.jsonl", [exam])
    sources = {
        "first": "first.jsonl",
        "free": {"files": "free.jsonl", "dedup": False},
        "last": "last.jsonl",
        "val": {"files": "val.jsonl", "into": "val"},
    }
    shop.recipe(sources, dedup="near")
    shop.build()
    assert sorted(shop.pack().texts()) == [f"{page} a", f"{page} b", f"{page} b"]
    assert shop.pack().texts("val") == [exam]
    assert {name: entry["dropped"] for name, entry in shop.pack().ledger.items()} == {
        "first": {"duplicate.near": 1},
        "free": {"leak": 1},
        "last": {"duplicate.near": 1},
        "val": {},
    }


def test_a_change_of_dedup_reads_cleans_and_encodes_nothing(shop):
    shop.jsonl("a.jsonl", tangle(11, 60))
    shop.recipe({"web": "a.jsonl"})
    shop.build()
    shop.recipe({"web": "a.jsonl"}, dedup="near")
    assert {key.split("/")[0] for key in shop.build().built} == {
        *("signatures", "dedup", "mix", "shards", "pack")
    }
    shop.recipe({"web": "a.jsonl"}, dedup={"near": {"threshold": "60%"}})
    assert {key.split("/")[0] for key in shop.build().built} == {"dedup", "mix", "shards", "pack"}
    assert not shop.build().built


def test_new_files_have_the_text_of_only_their_own_twins_read_again(shop):
    words, _ = writer(12)
    shop.jsonl("web/a.jsonl", tangle(12))
    shop.recipe({"web": "web"}, dedup="near")
    shop.build(30_000)
    before = set(shop.data.glob("store/dedup/*/*/shingles.npy"))
    page = " ".join(words(50))
    shop.jsonl("web/0.jsonl", [page, f"{page} more"])
    shop.build(30_000)
    assert len(before) > 10
    assert len(set(shop.data.glob("store/dedup/*/*/shingles.npy")) - before) == 1
    assert page in shop.pack().texts() and f"{page} more" not in shop.pack().texts()


def test_two_editions_of_a_book_are_found_while_still_whole(shop, samples):
    editions = [
        str(samples / "gutenberg" / name) for name in ("11-0.txt", "pg11.txt", "1952-0.txt")
    ]
    shop.recipe({"books": {"files": editions, "chunk": {"words": 300}}}, dedup="near")
    shop.build()
    assert shop.pack().ledger["books"] == {"read": 3, "kept": 2, "dropped": {"duplicate.near": 1}}


@pytest.mark.parametrize(
    ("dedup", "message"),
    [
        ("naer", 'Did you mean "near"'),
        (False, "Choose from: exact, near, none"),
        ({"threshold": 0.9}, "Write this as"),
        ({"near": {"treshold": 0.9}}, 'Did you mean "threshold"'),
        ({"near": {"threshold": 0.2}}, "from 0.5 to 1"),
        ({"near": {"threshold": 80}}, "not a fraction"),
    ],
)
def test_mistakes_are_refused(shop, dedup, message):
    shop.recipe({"web": "a.jsonl"}, dedup=dedup)
    with pytest.raises(RecipeError, match=message):
        shop.graph()


def test_a_pool_with_no_documents(shop):
    shop.jsonl("short.jsonl", ["too short"])
    shop.jsonl("web.jsonl", ["one two three four five six", "One two three four five six"])
    shop.jsonl("exam.jsonl", ["a b c d e f g h"])
    short = {"files": "short.jsonl", "clean": ["gopher_quality"]}
    options = {"dedup": "near", "decontaminate": {"exam": {"files": "exam.jsonl"}}}
    shop.recipe({"short": short, "web": "web.jsonl"}, **options)
    shop.build()
    assert shop.pack().texts() == ["one two three four five six"]
    shop.recipe({"short": short}, **options)
    with pytest.raises(DataError, match=r"is empty.*gopher_quality.min_words"):
        shop.build()
    shop.recipe({"leaked": "exam.jsonl"}, **options)
    with pytest.raises(DataError, match="Every document was dropped"):
        shop.build()


def test_chats_that_differ_in_their_tool_calls_alone_are_distinct(shop):
    words, _ = writer(13)

    def calling(arguments):
        call = {"type": "function", "function": {"name": "find", "arguments": {"q": arguments}}}
        turns = chat(("user", ["look", "this", "up", "for", "me", "please"]))["messages"]
        return {"messages": [*turns, {"role": "assistant", "content": "", "tool_calls": [call]}]}

    one, other = (calling(" ".join(words(20))) for _ in range(2))
    assert judge(shop, [one, other, one], messages="messages") == {2: ("duplicate.exact", 0, 1.0)}

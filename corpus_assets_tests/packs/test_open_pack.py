import json
import pickle
import subprocess
import sys
from itertools import islice

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpus_assets import DataError, open_pack
from corpus_assets.packs.order import Order, shuffled
from corpus_assets_tests.workshop import CHECKOUT, EOS, PAD, byte_ids, byte_text, prose


@pytest.fixture
def home(shop):
    shop.jsonl("a.jsonl", prose(9))
    shop.recipe({"web": "a.jsonl"}, shards=3)
    shop.build()
    return shop.data / "packs/recipe/main"


def test_rows_are_the_shards_rows_even_after_a_rebuild(shop, home):
    expected = np.concatenate([np.load(p) for p in sorted(home.glob("latest/train/*.npy"))])
    rows = open_pack(home)
    shop.jsonl("a.jsonl", prose(2, seed=5))
    shop.build()
    for each in (rows, pickle.loads(pickle.dumps(rows))):
        assert len(each) == len(expected)
        assert np.array_equal(list(each), expected)
        assert np.array_equal(each[-1], expected[-1])
    assert len(open_pack(home)) < len(expected)


def test_a_wrong_folder_or_split_is_explained(shop, home):
    with pytest.raises(DataError, match="not a pack"):
        open_pack(shop.data)
    with pytest.raises(DataError, match='Did you mean "train"'):
        open_pack(home, split="trian")


def test_it_imports_neither_dagster_nor_torch(home):
    script = "import sys, corpus_assets as c; c.open_pack(sys.argv[1])[0]; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script, home], cwd=CHECKOUT, text=True)
    assert not {"dagster", "torch"} & set(modules.split())


def two_sources(shop, **options):
    shop.jsonl("a.jsonl", ["aaaa", "bb", "cccccccccc"])
    shop.jsonl("b.jsonl", ["X", "YYY"])
    pack = {"seq_len": 8, "shuffle": False, **options}
    shop.recipe({"a": "a.jsonl", "b": "b.jsonl"}, shards=1, packs={"main": pack})
    shop.build()
    return shop.pack().folder


def shown(rows):
    return [
        "".join({EOS: "$", PAD: "_"}.get(i) or byte_text([i]) for i in r.tolist()) for r in rows
    ]


@pytest.mark.parametrize("format", ["npy", "parquet", "litdata"])
def test_masks_boundaries_and_positions_worked_out_by_hand(shop, format):
    rows = open_pack(two_sources(shop, format=format, seq_len=7))
    assert shown(rows) == ["aaaa$bb", "$cccccc", "cccc$X$", "YYY$___"]
    assert [rows.boundaries(i).tolist() for i in range(4)] == [
        [0, 5, 7],
        [0, 1, 7],
        [0, 5, 7],
        [0, 4],
    ]
    assert rows.position_ids(1).tolist() == [0, 0, 1, 2, 3, 4, 5]
    assert rows.position_ids(3).tolist() == [0, 1, 2, 3, 0, 1, 2]
    assert rows.mask(3).tolist() == [1, 1, 1, 1, 0, 0, 0]
    example, (y,) = rows.examples()[3], byte_ids("Y")
    assert example["labels"].tolist() == [-100, y, y, EOS, -100, -100, -100]
    assert {values.dtype for values in example.values()} == {np.dtype("int64")}
    with pytest.raises(IndexError):
        rows[4]


@pytest.mark.parametrize(
    ("options", "every", "only_b"),
    [
        ({}, ["aaaa$bb$", "cccccccc", "cc$X$YYY", "$_______"], ["X$YYY$__"]),
        (
            {"packing": "best_fit", "seq_len": 13},
            ["aaaa$bb$YYY$_", "cccccccccc$X$"],
            ["YYY$_________", "X$___________"],
        ),
        ({"packing": "none"}, ["aaaa$", "bb$", "cccccccccc$", "X$", "YYY$"], ["X$", "YYY$"]),
        ({"format": "nanogpt"}, ["aaaa$", "bb$", "cccccccccc$", "X$", "YYY$"], ["X$", "YYY$"]),
    ],
)
def test_a_split_can_be_read_source_by_source(shop, options, every, only_b):
    folder = two_sources(shop, **options)
    assert shown(open_pack(folder)) == every
    rows = pickle.loads(pickle.dumps(open_pack(folder, source="b")))
    assert shown(rows) == only_b
    assert sum(rows.mask(i).sum() for i in range(len(rows))) == 6
    with pytest.raises(DataError, match='no source "c"'):
        open_pack(folder, source="c")


def test_many_shards_do_not_use_up_file_descriptors(home, monkeypatch):
    expected = [row.tolist() for row in open_pack(home)]
    monkeypatch.setattr("corpus_assets.packs.rows.MAX_OPEN_SHARDS", 1)
    before = psutil.Process().num_fds()
    rows = open_pack(home)
    assert [row.tolist() for row in rows] == expected
    assert psutil.Process().num_fds() <= before + 1


@given(st.integers(1, 3000), st.integers(0, 5))
def test_the_shuffle_is_a_permutation(count, seed):
    assert sorted(shuffled(np.arange(count, dtype=np.uint64), count, seed, 0)) == list(range(count))


def test_the_shuffle_leaves_no_order_behind():
    order = shuffled(np.arange(20000, dtype=np.uint64), 20000, 0, 0).astype(float)
    assert abs(np.corrcoef(order, np.arange(20000))[0, 1]) < 0.03
    assert abs(np.corrcoef(order[1:], order[:-1])[0, 1]) < 0.03


def test_ranks_share_one_seeded_order_and_resume_it(home):
    rows = open_pack(home)
    count, whole = len(rows), [row for (row,) in rows.order(seed=3, epochs=2)]
    assert sorted(whole[:count]) == sorted(whole[count:]) == list(range(count))
    assert whole[:count] not in (whole[count:], [row for (row,) in rows.order(seed=4)])

    def read(world_size, **options):
        options |= {"seed": 3, "epochs": 2, "world_size": world_size}
        orders = [rows.order(rank=rank, **options) for rank in range(world_size)]
        length, steps = len(orders[0]), list(zip(*orders, strict=True))
        assert len(steps) == length
        return [row for step in steps for batch in step for row in batch], orders[-1]

    seen, order = read(3, batch_size=4)
    assert seen == whole[: 2 * count // 12 * 12]
    rest, resumed = read(1, resume=json.loads(json.dumps(order.state(5))))
    assert rest == whole[60:] and resumed.first_step == 5
    assert read(1, resume=resumed.state(7))[0] == whole[62:]


def test_resuming_on_another_pack_or_seed_is_refused(shop, home):
    old = open_pack(home)
    state = old.order().state(1)
    with pytest.raises(DataError, match="seed 0, not 1"):
        old.order(seed=1, resume=state)
    shop.jsonl("a.jsonl", prose(9, seed=5))
    shop.build()
    with pytest.raises(DataError, match=f"pack {old.manifest['id']}, not"):
        open_pack(home).order(resume=state)
    assert len(open_pack(home / state["pack"]).order(resume=state)) == len(old) - 1


@given(st.integers(1, 40), st.integers(1, 4), st.integers(1, 3), st.booleans(), st.data())
def test_each_pass_is_a_new_epoch_and_a_resumed_loop_gets_the_rest(count, size, ranks, short, data):
    def loop(resume=None):
        options = {"seed": 1, "batch_size": size, "world_size": ranks, "epochs": 1, "earlier": {}}
        options |= {"resume": resume, "short_steps": short}
        orders = [Order({"pack": "p"}, count, rank=rank, **options) for rank in range(ranks)]
        passes = []
        for _ in range(3):
            length, steps = len(orders[0]), list(zip(*orders, strict=True))
            assert length == len(steps) and all(0 < len(b) <= size for s in steps for b in s)
            passes.append(steps)
        return passes, lambda: Order({"pack": "p"}, count, rank=0, **options)

    passes, order = loop()
    lost = count % (size * ranks)
    if short:
        lost = lost if count < ranks or size == 1 else 0
    for epoch, steps in enumerate(passes):
        whole = shuffled(np.arange(count, dtype=np.uint64), count, 1, epoch).tolist()
        assert [row for step in steps for batch in step for row in batch] == whole[: count - lost]
    done = data.draw(st.integers(0, 3 * len(passes[0])))
    rest, resumed = loop(order().state(done))
    assert rest == [steps[max(done - n * len(steps), 0) :] for n, steps in enumerate(passes)]
    later = data.draw(st.integers(done, 3 * len(passes[0])))
    assert resumed().state(later) == order().state(later)


def test_a_pass_that_is_left_early_is_not_repeated_and_a_wrong_count_is_refused(home):
    order = open_pack(home).order(batch_size=2)
    assert list(islice(order, 3)) != list(islice(order, 3))
    with pytest.raises(ValueError, match="Count the steps through all passes"):
        order.state(3)


def test_set_epoch_chooses_the_pass_and_a_peek_does_not_move_it(home):
    order = open_pack(home).order(batch_size=2)
    next(iter(order))
    first, second = list(order), list(order)
    assert first == list(open_pack(home).order(batch_size=2)) != second
    resumed = open_pack(home).order(batch_size=2, resume=order.state(len(first) + 1))
    resumed.set_epoch(1)
    assert list(resumed) == second[1:]

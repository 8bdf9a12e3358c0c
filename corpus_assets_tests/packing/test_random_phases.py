"""Random lives of a corpus, beside a plain model of what its user has trained on and held out.

Each text has a family, which its near-copies share, and each row has a site, which is its group.
The model reads packs with numpy and the tokenizers library, and knows nothing of the build.
"""

import json
import random
import re
import shutil
from collections import Counter
from dataclasses import replace

import pytest
import yaml

from corpus_assets.assets.graph import recipe_graph
from corpus_assets.errors import DataError
from corpus_assets.packs.pack import Pack
from corpus_assets.pipeline.execution.build import build_partitions
from corpus_assets.pipeline.gc import collect
from corpus_assets.publishing.publish import publish
from corpus_assets.recipe.sections.publish import Target
from corpus_assets.reports.verify.pack import verify_pack
from corpus_assets_tests.workshop import InlineExecutor, Workshop, prose

HOLDOUTS = [{"val": 0.3}, {"val": "4 docs"}, {"test": 0.3}, {}]


class Killed(BaseException):
    pass


class Dying(InlineExecutor):
    def __init__(self, tasks):
        self.left = tasks

    def submit(self, fn, /, *args, **kwargs):
        if not self.left:
            raise Killed
        self.left -= 1
        return super().submit(fn, *args, **kwargs)


class Life:
    def __init__(self, root, seed):
        self.rng, self.shop = random.Random(seed), Workshop(root)
        self.is_near, self.is_grouped = seed % 4 != 3, seed % 2 == 0
        self.families, self.sites = {}, {}  # by text
        self.files, self.names, self.folders = {}, 0, 0  # the rows of each file that is read
        self.finished, self.earlier = (
            [],
            {},
        )  # the packs of past phases, and each text's split there
        self.packed, self.shards, self.ids = {}, {}, None
        self.holdout = HOLDOUTS[seed % 2]
        self.add(20)
        self.write_recipe()

    def write_recipe(self):
        group = {"group": "site"} if self.is_grouped else {}
        sources = {"web": {"files": "web/*", **group}}
        if any(name.startswith("exam") for name in self.files):
            sources["exam"] = {"files": "exam/*", "into": "val", **group}
        recipe = {
            "name": f"phase{len(self.finished)}",
            "shards": 2,
            "seed": len(self.finished),
            "sources": sources,
            "dedup": "near" if self.is_near else "exact",
            "holdout": self.holdout,
            "tokenizer": {} if self.finished else {"vocab_size": 300},
            "packs": {"main": {"seq_len": 64, "append": True, "publish": "published"}},
        }
        recipe["packs"]["main"]["after"] = list(map(str, self.finished))
        self.name, self.shop.path = recipe["name"], self.shop.root / f"{recipe['name']}.yaml"
        self.shop.path.write_text(yaml.safe_dump(recipe, sort_keys=False))

    def new_text(self, like=None):
        """A near-copy has a word more. One text always has one site, as a page has."""
        text = f"{like} {len(self.families)}" if like else prose(1, self.rng.random(), 60)[0]
        self.families[text] = self.families[like] if like and self.is_near else text
        self.sites[text] = self.rng.randrange(40) if self.is_grouped else text
        return text

    def rows(self, count):
        old = [text for text in self.families if text.endswith(".")]
        rows = [self.new_text() for _ in range(count)]
        for like in self.rng.sample(old, min(len(old), 6)):
            rows.append(self.new_text(like) if self.rng.random() < 0.7 else like)
        return self.rng.sample(rows, len(rows))

    def save(self, name):
        rows = [{"text": text, "site": self.sites[text]} for text in self.files[name]]
        lines = "".join(json.dumps(row) + "\n" for row in rows)
        self.shop.write(name, json.dumps(rows) if name.endswith(".json") else lines)

    def fresh_name(self, folder, suffix):
        self.names += 1
        return f"{folder}/{self.rng.randrange(100):02}-{self.names}.{suffix}"

    def add(self, count=4, folder="web"):
        name = self.fresh_name(folder, self.rng.choice(["jsonl", "json"]))
        self.files[name] = self.rows(count)
        self.save(name)

    def add_exam(self):
        self.add(1, "exam")
        self.write_recipe()

    def grow(self):
        name = self.rng.choice(list(self.files))
        self.files[name] += self.rows(2)
        self.save(name)

    def rename(self):
        """Another file may then take the old name."""
        old = self.rng.choice(list(self.files))
        new = self.fresh_name(old.partition("/")[0], old.rpartition(".")[2])
        self.files[new] = self.files.pop(old)
        (self.shop.root / old).rename(self.shop.root / new)
        if self.rng.random() < 0.5:
            self.files[old] = self.rows(3)
            self.save(old)

    def edit(self):
        counts = Counter(text for rows in self.files.values() for text in rows)
        name, text = self.rng.choice(
            [
                (n, t)
                for n, rows in self.files.items()
                for t in rows
                if t in self.packed and counts[t] == 1
            ]
        )
        before = self.files[name]
        self.files[name] = [self.new_text() if each == text else each for each in before]
        self.save(name)
        with pytest.raises(DataError, match=r"since (rewritten|removed).*Undo that, or .*--rebase"):
            self.build()
        if self.rng.random() < 0.7:
            self.files[name] = before
            self.save(name)
        else:
            self.build(rebase=True)
            self.packed, self.shards = {}, {}

    def kill(self):
        self.add()
        try:
            self.build(executor=Dying(self.rng.randrange(14)))
        except Killed:
            self.add(1)

    def gc(self):
        collect(self.shop.graph().project.data, keep=0)

    def move(self):
        """To another machine, which has the recipe and the inputs alone."""
        self.folders, last = self.folders + 1, self.shop.pack(recipe=self.name).manifest["id"]
        self.shop.data = self.shop.root / f"data{self.folders}"
        self.shop.path.with_suffix(".tokenizer.json").unlink()
        self.add()
        with pytest.raises(DataError, match="--rebase") as refusal:
            self.build()
        advice = rf"(\S+/{last})\b.*`corpus publish URL (\S+)`"
        published, home = re.search(advice, str(refusal.value)).groups()
        publish(self.shop.root / published, Target(url=home), self.shop.root)
        try:
            self.build()
        except DataError as error:
            assert "deleting its frozen file" in str(error)
            self.shop.path.with_suffix(".tokenizer.json").unlink()

    def next_phase(self):
        """With some of the old files or none, and whatever `holdout`."""
        copy = self.shop.root / "finished" / self.name
        self.finished.append(shutil.copytree(self.shop.pack(recipe=self.name).folder, copy))
        self.earlier |= self.packed
        self.packed, self.shards, self.holdout = {}, {}, self.rng.choice(HOLDOUTS)
        for name in [name for name in self.files if self.rng.random() < 0.6]:
            del self.files[name]
            (self.shop.root / name).unlink()
        self.add(16)
        self.write_recipe()

    def build(self, rebase=False, executor=None):
        graph = recipe_graph(replace(self.shop.graph().project, rebase=rebase))
        list(build_partitions(graph, set(graph.partitions()), executor or InlineExecutor()))

    def check(self):
        self.build()
        pack = self.shop.pack(recipe=self.name)
        assert not verify_pack(pack.folder).problems
        self.ids = self.ids or pack.files()["tokenizer.json"]
        assert pack.files()["tokenizer.json"] == self.ids
        assert self.shards.items() <= pack.files().items()
        self.shards = {name: content for name, content in pack.files().items() if "/" in name}

        decode, found = Pack.open(pack.folder).decoder(), []
        for split in pack.manifest["splits"]:
            found += [(decode(ids[:-1]), split) for ids in pack.documents(split, "hash").values()]
        now = dict(found)
        assert len(now) == len(found) and self.packed.items() <= now.items()
        self.packed = now

        both = [*self.earlier.items(), *found]
        for kin in (self.families, self.sites):
            trained = {kin[text] for text, split in both if split == "train"}
            assert not trained & {kin[text] for text, split in both if split != "train"}
        trained = Counter(self.families[text] for text, split in both if split == "train")
        assert set(trained.values()) == {1}

        # Only a text whose family or site has met another can be missing.
        given = [text for rows in self.files.values() for text in rows]
        families, sites = Counter(self.families.values()), Counter(self.sites.values())
        for text in set(given) - now.keys() - self.earlier.keys():
            assert families[self.families[text]] > 1 or sites[self.sites[text]] > 1
        ledger = pack.ledger.values()
        assert sum(each["kept"] + sum(each["dropped"].values()) for each in ledger) == len(given)


STEPS = ["add", "add_exam", "grow", "rename", "edit", "kill", "gc", "move", *["next_phase"] * 2]


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(n, marks=pytest.mark.slow) for n in range(4, 12))]
)
def test_trained_and_held_out_text_never_mix_and_the_pack_goes_on(tmp_path, seed):
    life = Life(tmp_path, seed)
    life.check()
    for step in life.rng.sample(STEPS, len(STEPS)):
        print(step)
        getattr(life, step)()
        life.check()

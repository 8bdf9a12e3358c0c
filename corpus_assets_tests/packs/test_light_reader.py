"""`corpus-packs`: the wheel that `reader/` builds, with nothing but its three dependencies."""

import ast
import json
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

from corpus_assets import open_pack
from corpus_assets_tests.workshop import prose

ROOT = Path(__file__).parents[2]
CODE = ROOT / "corpus_assets" / "packs"
NEEDED = {"numpy", "pyarrow", "xxhash"}
TRAINER = """
import json, sys

class Bare:
    def find_spec(self, name, path=None, target=None):
        allowed = {*sys.stdlib_module_names, "numpy", "pyarrow", "xxhash", "corpus_packs"}
        if name.partition(".")[0] not in allowed and not name.startswith("_sysconfig"):
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, Bare())
sys.path.insert(0, sys.argv[1])
import corpus_packs

assert corpus_packs.__file__.startswith(sys.argv[1])
found = []
for pack in sys.argv[2:]:
    rows = corpus_packs.open_pack(pack)
    found.append([rows.examples()[n]["labels"].tolist() for (n,) in rows.order(seed=3)])
try:
    rows.decode(0)
except corpus_packs.DataError as error:
    print(json.dumps([found, str(error)]))
"""


def test_it_declares_three_dependencies_and_imports_its_own_modules_relatively():
    declared = tomllib.loads((ROOT / "reader" / "pyproject.toml").read_text())["project"]
    assert {each.partition(">")[0] for each in declared["dependencies"]} == NEEDED
    for path in CODE.glob("*.py"):
        imports = [n for n in ast.walk(ast.parse(path.read_text())) if type(n) is ast.ImportFrom]
        assert not [n for n in imports if n.level > 1 or "corpus_assets" in (n.module or "")], path


def test_the_wheel_reads_what_a_build_wrote(shop, tmp_path):
    for folder in (ROOT / "reader", CODE):
        shutil.copytree(folder, tmp_path / folder.relative_to(ROOT), symlinks=True)
    building = [sys.executable, "-m", "hatchling", "build", "--target", "wheel"]
    subprocess.run(building, cwd=tmp_path / "reader", check=True, capture_output=True)
    (wheel,) = (tmp_path / "reader" / "dist").glob("*.whl")
    held = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info" not in name}
    assert held == {f"corpus_packs/{path.name}" for path in CODE.glob("*.py")}

    shop.jsonl("a.jsonl", prose(20))
    formats = ("npy", "parquet", "megatron")
    shop.recipe({"web": "a.jsonl"}, packs={n: {"format": n, "seq_len": 64} for n in formats})
    shop.build()
    folders = [shop.pack(name).folder for name in formats]
    ran = subprocess.run([sys.executable, "-c", TRAINER, wheel, *folders], capture_output=True)
    assert ran.returncode == 0, ran.stderr.decode()
    found, refusal = json.loads(ran.stdout)
    for theirs, rows in zip(found, map(open_pack, folders), strict=True):
        assert (
            theirs == [rows.examples()[n]["labels"].tolist() for (n,) in rows.order(seed=3)] != []
        )
    assert "corpus-packs[decode]" in refusal

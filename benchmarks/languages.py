"""Compares `fineweb` with datatrove under FineWeb-2's settings, language by language.

It is given JSON Lines files named for their language, such as `de.jsonl`. To each file's documents
it adds spoiled copies, many of them near a threshold. Neither side identifies languages here.
"""

import argparse
import json
import random
import subprocess
from collections import Counter
from pathlib import Path

import pyarrow as pa
import xxhash

from benchmarks.agreement import read_texts
from benchmarks.cleaning import as_documents, make_step
from benchmarks.harness import ROOT
from benchmarks.peers import HERE, peer_python
from corpus_assets.cleaning.stage import clean
from corpus_assets.text.word_counts import count_words

CONFIGS = dict(
    each.split(":")
    for each in (
        *("ar:arb_Arab", "bg:bul_Cyrl", "bn:ben_Beng", "cs:ces_Latn", "da:dan_Latn"),
        *("de:deu_Latn", "el:ell_Grek", "es:spa_Latn", "fa:fas_Arab", "fi:fin_Latn"),
        *("fr:fra_Latn", "he:heb_Hebr", "hi:hin_Deva", "hu:hun_Latn", "id:ind_Latn"),
        *("it:ita_Latn", "ja:jpn_Jpan", "ko:kor_Hang", "nl:nld_Latn", "pl:pol_Latn"),
        *("pt:por_Latn", "ro:ron_Latn", "ru:rus_Cyrl", "sv:swe_Latn", "th:tha_Thai"),
        *("tr:tur_Latn", "uk:ukr_Cyrl", "vi:vie_Latn", "zh:cmn_Hani"),
    )
)


def spoiled(text: str, way: int, rng: random.Random) -> str:
    lines, words = text.split("\n"), text.split()
    match way % 6:
        case 0:  # cut short
            return "\n".join(lines[: rng.randint(1, 4)])
        case 1:  # with repeated lines
            return "\n".join(lines + rng.choices(lines, k=rng.randint(1, len(lines))))
        case 2:  # under a menu
            return "\n".join(rng.choices(words, k=rng.randint(5, 1 + max(5, len(words)))) + lines)
        case 3:  # over a table
            rows = (
                f"{rng.choice(words)} | {rng.randint(1, 999)}" for _ in range(rng.randint(1, 30))
            )
            return "\n".join([*lines, *rows])
        case 4:  # as teasers
            return "\n".join(line[:-1] + "..." if rng.random() < 0.3 else line for line in lines)
    slogan = lines[0][: rng.randint(10, 80)]
    return "\n".join(f"{slogan} {line}" if rng.random() < 0.5 else line for line in lines)


def peer_decisions(texts: list[str], config: Path, python: Path) -> list[dict]:
    lines = "".join(json.dumps({"text": text}) + "\n" for text in texts).encode()
    kept = ROOT / "agreement" / f"{xxhash.xxh3_64_hexdigest(lines + config.read_bytes())}.json"
    if not kept.exists():
        kept.parent.mkdir(parents=True, exist_ok=True)
        sample = kept.with_suffix(".jsonl")
        sample.write_bytes(lines)
        command = [python, HERE / "language_decisions.py", sample, config]
        kept.write_bytes(subprocess.check_output(command))
        sample.unlink()
    return list(json.loads(kept.read_bytes()))


def compare(language: str, given: list[str], config: Path, python: Path) -> None:
    rng = random.Random(0)
    texts = given + [spoiled(text, way, rng) for way, text in enumerate(given)]
    peer = peer_decisions(texts, config, python)
    step = make_step("fineweb", {"language": language, "min_score": 0})
    dropped = clean(as_documents(pa.array(texts)), [step]).dropped
    ours = {row["record"]: row["reason"] for table in dropped for row in table.to_pylist()}
    differences = Counter(
        f"only we drop, by {ours[i]}" if i in ours else f"only datatrove drops, by {each['reason']}"
        for i, each in enumerate(peer)
        if (i in ours) != (each["reason"] is not None)
    )
    words = count_words(pa.array(texts), language).sum() / sum(each["words"] for each in peer)
    whole = clean(as_documents(pa.array(given)), [make_step("fineweb", {"language": language})])
    print(
        f"{language}: {1 - differences.total() / len(texts):.1%} of {len(texts)} agree; datatrove "
        f"drops {sum(bool(each['reason']) for each in peer)}; we count {words:.2f} times its "
        f"words; the whole step keeps {whole.documents.num_rows} of the {len(given)} given",
        flush=True,
    )
    for difference, count in differences.most_common():
        print(f"    {count:4}  {difference}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("configs", type=Path, help="the folder configs of huggingface/fineweb-2")
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--python", type=Path, help="one with datatrove and its word splitters")
    given = parser.parse_args()
    for path in given.files:
        language = path.name.partition(".")[0]
        config = given.configs / f"{CONFIGS[language]}.yml"
        compare(language, read_texts(path), config, given.python or peer_python())


if __name__ == "__main__":
    main()

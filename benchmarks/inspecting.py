"""Builds 1 GB of prose, and times the commands that look into it. It needs 4 GB of disk."""

import json
import shutil

from benchmarks.harness import GPT2, corpus, timed_corpus, workspace

COPIES = 10
PACK = "data/packs/recipe/main"


def main() -> None:
    # The prose is mostly manuals, and the default rule on letters would drop over half of it.
    steps = ["gopher_repetition", {"gopher_quality": {"min_letter_words": 0.3}}]
    source = {"files": "in", "clean": steps}
    recipe = {"sources": {"prose": source}, "tokenizer": GPT2, "packs": {"main": {"seq_len": 1024}}}
    folder = workspace("inspecting", recipe)
    (folder / "in").mkdir()
    with corpus().open("rb") as lines:
        texts = [json.loads(line)["text"] for line in lines]
    for copy in range(COPIES):
        with (folder / "in" / f"{copy}.jsonl").open("w") as file:
            file.writelines(json.dumps({"text": f"Copy {copy}. {text}"}) + "\n" for text in texts)

    def run(title: str, *arguments: str) -> str:
        timing = timed_corpus(folder, *arguments)
        print(
            f"{title:<30}{timing.cpu:7.2f} CPU s{timing.wall:8.2f} s by the clock"
            f"{timing.peak_mb:7.0f} MB",
            flush=True,
        )
        return timing.output

    timed_corpus(folder, "--help")  # fills the disk's cache
    run("--help", "--help")
    timed_corpus(folder, "preview")  # compiles the kernels
    shutil.rmtree(folder / "data")
    run("preview, new data folder", "preview")
    run("preview, again", "preview")
    expected = json.loads(run("plan, before the build", "plan", "--json"))
    run("build", "build", "--json")
    run("plan, after it", "plan")
    place = ("--shard", "5", "--position", "5000000")
    traced = json.loads(run("trace", "trace", PACK, *place, "--json"))
    by_id = json.loads(run("why --id", "why", "--id", traced["doc_id"], "--json"))
    by_text = json.loads(run("why --text", "why", "--text", traced["text"][:200], "--json"))
    if by_id[0]["fate"] != "kept" or by_id[0] not in by_text:
        raise SystemExit(f"why does not find {traced['doc_id']}, which trace led to.")
    run("verify", "verify", PACK)
    run("diff", "diff", PACK, PACK)
    run("report", "report")

    train = json.loads((folder / PACK / "latest/manifest.json").read_text())["splits"]["train"]
    files = {path.stat().st_ino: path.stat().st_size for path in folder.glob("data/store/**/*.*")}
    tokens = expected["packs"]["main"]["prose"]["tokens"]
    print(f"plan expected {tokens:,} train tokens, and the pack has {train['tokens']:,}")
    print(f"plan expected {expected['disk'] / 1e6:,.0f} MB on disk, and the store has ", end="")
    print(f"{sum(files.values()) / 1e6:,.0f} MB")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()

"""What it costs to forget one document of 100 MB of prose: `python -m benchmarks.forgetting`."""

import json
import shutil

from benchmarks.harness import GPT2, corpus, timed_corpus, workspace


def main() -> None:
    source = {"files": str(corpus()), "id": "id", "clean": ["normalize", "gopher_quality"]}
    pack = {"seq_len": 1024, "append": True}
    recipe = {"sources": {"prose": source}, "dedup": "near", "tokenizer": GPT2}
    folder = workspace("forgetting", recipe | {"packs": {"main": pack}})

    def measure(label: str, *arguments: str) -> str:
        timing = timed_corpus(folder, *arguments)
        print(f"{label}: {timing.cpu:.1f} CPU s, {timing.peak_mb:.0f} MB in the largest process")
        return timing.output

    timed_corpus(folder, "build", "--workers", "1")  # which compiles the kernels
    shutil.rmtree(folder / "data")
    measure("the first build", "build", "--workers", "1")
    query = "SELECT doc_id FROM documents WHERE fate = 'kept' LIMIT 1"
    doc_id = json.loads(timed_corpus(folder, "sql", "--query", query, "--json").output)[0]["doc_id"]
    measure("forget", "forget", "--id", str(doc_id), "--yes", "--workers", "1")
    measure("verify --absent", "verify", "data/packs/recipe/main", "--absent", "recipe.forget")
    shutil.rmtree(folder / "data")
    measure("a first build with the list", "build", "--workers", "1")


if __name__ == "__main__":
    main()

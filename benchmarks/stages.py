"""Builds 100 MB of real prose with both Gopher filters and GPT-2, and prints the time by stage."""

import shutil

from benchmarks.harness import (
    GPT2,
    corpus,
    seconds_by_stage,
    text_megabytes,
    timed_corpus,
    workspace,
)


def main() -> None:
    source = {"files": str(corpus()), "clean": ["gopher_repetition", "gopher_quality"]}
    recipe = {"sources": {"prose": source}, "tokenizer": GPT2, "packs": {"main": {"seq_len": 1024}}}
    folder = workspace("stages", recipe)
    timed_corpus(folder, "build")  # compiles the kernels and fetches the tokenizer
    shutil.rmtree(folder / "data")
    timing = timed_corpus(folder, "build")
    stages = seconds_by_stage(folder)
    stages["start-up and Dagster"] = timing.cpu - stages.total()
    for stage, seconds in stages.items():
        print(f"{stage:<22}{seconds:6.2f} CPU s")
    megabytes = text_megabytes(corpus())
    print(f"{'whole process':<22}{timing.cpu:6.2f} CPU s, {timing.wall:.2f} s by the clock")
    print(f"{megabytes:.0f} MB of text at {megabytes / timing.cpu:.1f} MB per CPU second")


if __name__ == "__main__":
    main()

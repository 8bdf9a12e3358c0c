"""datatrove's inference runner at its cheapest, with no cache: `inference.py FOLDER URL SLOTS`."""

import sys

from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.inference.run_inference import InferenceConfig, InferenceRunner
from datatrove.pipeline.readers import JsonlReader
from datatrove.pipeline.writers import JsonlWriter


async def rewrite(document, generate):
    return await generate({"messages": [{"role": "user", "content": f"Rewrite: {document.text}"}]})


if __name__ == "__main__":
    folder, url, slots = sys.argv[1:]
    config = InferenceConfig(
        "endpoint",
        "stand-in",
        endpoint_url=url.removesuffix("/v1"),
        max_concurrent_generations=int(slots),
    )
    writer = JsonlWriter("written", output_filename="${rank}.jsonl", compression=None)
    runner = InferenceRunner(rewrite, config, writer)
    LocalPipelineExecutor([JsonlReader(folder), runner], logging_dir="logs").run()

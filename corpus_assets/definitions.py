"""What workspace.yaml loads: `CORPUS_RECIPE`, else recipe.yaml, else the demo."""

import os

from corpus_assets.orchestration.definitions import load_definitions

defs = load_definitions(os.environ.get("CORPUS_RECIPE"), data=os.environ.get("CORPUS_DATA", "data"))

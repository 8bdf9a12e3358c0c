"""What workspace.yaml loads: `CORPUS_RECIPE`, else recipe.yaml, else the demo."""

import os

from corpus_assets.orchestration.definitions import served_definitions

defs = served_definitions(os.environ)

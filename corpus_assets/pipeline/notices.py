"""What a person should hear before the work starts."""

import logging
import sys

from corpus_assets.tokenization.encoder import IS_COMPILED, LIBRARY_VERSION

log = logging.getLogger(__name__)


def announce(stages: set[str]) -> None:
    """`stages` are those that may have work to do."""
    # Only a recipe whose steps have kernels has imported numba by now.
    kernels = sys.modules.get("corpus_assets.text.kernel")
    if stages & {"pool", "signatures"} and kernels and kernels.is_first_run():
        log.info("First run: compiling the kernels takes about 10 s. They are cached after that.")
    if "tokens" in stages and not IS_COMPILED:
        log.info(
            "Encoding with tokenizers %s. Version 1.0 is some 30 times faster, but transformers "
            "does not admit it: for a large corpus, build in an environment of its own.",
            LIBRARY_VERSION,
        )

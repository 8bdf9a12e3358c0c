"""numba takes half a second over the first kernel that a process calls, whichever that is."""

from corpus_assets.text.kernel import kernel


@kernel
def start_numba() -> None:
    pass

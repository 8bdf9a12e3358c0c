"""What workers take for granted of loky, Arrow and numba. A failure means that one has changed."""

import os
import subprocess
import sys
import time

from loky import process_executor

from corpus_assets.pipeline.execution.workers import LocalWorkers


def test_a_worker_whose_memory_grows_is_kept():
    def grow(size):
        sys.held = getattr(sys, "held", b"") + b"x" * size
        time.sleep(1.1 * bool(size))  # loky looks once a second
        return os.getpid()

    with LocalWorkers(1) as workers:
        sizes = (0, int(process_executor._MAX_MEMORY_LEAK_SIZE * 1.3), 0, 0)
        assert len({workers.submit(grow, size).result() for size in sizes}) == 1


def test_arrow_imports_pandas_only_for_a_conversion():
    program = """
import sys
from corpus_assets.pipeline.execution.start_up import start_lightly
start_lightly()
import pyarrow as pa
table = pa.table({"a": [1, 2]})
print("pandas" in sys.modules, table.to_pandas()["a"].sum())
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False 3\n"


def test_a_warm_worker_has_numba_ready_without_scipy_and_can_still_load_it():
    def look():
        loaded = {"numba.np.arraymath", "scipy.linalg", "polars"} & set(sys.modules)
        from scipy.linalg import det

        return loaded, det([[2, 0], [0, 3]])

    workers = LocalWorkers(1)
    with workers.warming(1, ["corpus_assets.assets.graph"], kernels=True):
        assert workers.submit(look).result() == ({"numba.np.arraymath"}, 6)

"""Real servers for the tests, from conda-forge. Each is installed once, into `.venv-programs`."""

import shutil
import subprocess
from pathlib import Path

import pytest
from filelock import FileLock

HOME = Path(__file__).parents[1] / ".venv-programs"


def program(package, name):
    """Give the path of a package's program. The test is skipped where there is no micromamba."""
    path = HOME / package / "bin" / name
    HOME.mkdir(exist_ok=True)
    with FileLock(HOME / f"{package}.lock"):
        if not (HOME / f"{package}.installed").exists():
            if not shutil.which("micromamba"):
                pytest.skip(f"micromamba is needed to install {package}")
            shutil.rmtree(HOME / package, ignore_errors=True)
            command = ["micromamba", "create", "-qy", "-p", HOME / package, "-c", "conda-forge"]
            subprocess.run([*command, package], check=True)
            (HOME / f"{package}.installed").touch()
    return path

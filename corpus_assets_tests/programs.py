"""Real servers for the tests. Each is installed once, into `.venv-programs`."""

import shutil
import subprocess
from pathlib import Path

import pytest
from filelock import FileLock

HOME = Path(__file__).parents[1] / ".venv-programs"


def program(package, name):
    """Give the path of a program from conda-forge."""
    command = ["micromamba", "create", "-qy", "-c", "conda-forge", "-p"]
    return _installed(package, command) / "bin" / name


def node_program(package, name):
    command = ["npm", "install", "--silent", "--ignore-scripts", "--no-audit", "--prefix"]
    return _installed(package, command) / "node_modules" / ".bin" / name


def _installed(package, command):
    """The test is skipped where the installer is absent."""
    HOME.mkdir(exist_ok=True)
    with FileLock(HOME / f"{package}.lock"):
        if not (HOME / f"{package}.installed").exists():
            if not shutil.which(command[0]):
                pytest.skip(f"{command[0]} is needed to install {package}")
            shutil.rmtree(HOME / package, ignore_errors=True)
            subprocess.run([*command, HOME / package, package], check=True)
            (HOME / f"{package}.installed").touch()
    return HOME / package

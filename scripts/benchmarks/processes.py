"""Runs `mnorm` as a user does."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import torch

MNORM = str(Path(sys.executable).with_name("mnorm"))


class Usage(NamedTuple):
    """A finished process's wall time and peak resident memory."""

    seconds: float
    megabytes: float


def run(command: list[str], folder: Path, **environment: str) -> Usage:
    """Runs `command` in `folder`, with as many threads as this process has."""
    settings = {**os.environ, "OMP_NUM_THREADS": str(torch.get_num_threads()), **environment}
    # A child inherits its parent's peak memory, so a small process stands in between.
    launcher = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-S", "-c", launcher, *command],
        cwd=folder,
        env=settings,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise RuntimeError(f"{' '.join(command)} failed:\n{done.stderr}")
    unit = 1 if sys.platform == "darwin" else 1024
    return Usage(time.perf_counter() - start, int(done.stdout) * unit / 1e6)

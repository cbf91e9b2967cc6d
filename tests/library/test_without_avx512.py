"""The CPU's kernels with vectors half as wide, which is what most laptops have."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from manifoldnorm.models.linalg.engine.cpu.compiler import CPU_FEATURES

TESTS = Path(__file__).parents[1]
AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": ""}
WIDTH = "from manifoldnorm.models.linalg.engine.cpu.vectors import VECTOR_BYTES as n; exit(n)"


@pytest.mark.skipif("+avx512f" not in CPU_FEATURES, reason="the other tests already run so")
def test_every_kernel_passes_its_tests():
    def python(*arguments):
        return subprocess.run([sys.executable, *arguments], env=os.environ | AVX2).returncode

    assert python("-c", WIDTH) == 32
    files = "library/test_engine.py", "library/test_compact.py", "networks/test_pooled_conv.py"
    assert python("-m", "pytest", "-qk", "numba", *(TESTS / name for name in files)) == 0

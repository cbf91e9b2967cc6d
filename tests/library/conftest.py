"""Every backend that can run here, in both precisions."""

import os
from contextlib import nullcontext
from importlib.util import find_spec

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, settings
from library.points import Setting

from manifoldnorm.models.linalg import use_backend

settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=25,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
settings.load_profile("quick")

PATHS = [("numba", "cpu"), ("plain", "cpu")]
if torch.cuda.is_available():
    PATHS += [("plain", "cuda"), ("triton", "cuda")]
elif find_spec("triton"):
    os.environ["TRITON_INTERPRET"] = "1"
    PATHS += [("triton", "cpu")]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def pytest_generate_tests(metafunc):
    if "path" in metafunc.fixturenames:
        slow = [] if metafunc.definition.get_closest_marker("interpreted") else [("triton", "cpu")]
        paths = [path for path in PATHS if path not in slow]
        metafunc.parametrize("path", paths, indirect=True, ids="-".join)


@pytest.fixture
def path(request):
    """Selects a backend, and makes its device the default."""
    backend, device = request.param
    # The interpreter's NumPy would warn of the NaN in each branch that a kernel does not take.
    default_device = torch.device(device) if device == "cuda" else nullcontext()
    with use_backend(backend), np.errstate(all="ignore"), default_device:
        yield backend


@pytest.fixture(params=[torch.float32, torch.float64], ids=["float32", "float64"])
def setting(request, path):
    """A backend and a precision."""
    return Setting(request.param)

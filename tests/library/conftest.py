"""Every backend that can run here, in both precisions."""

import os
from contextlib import nullcontext
from importlib.util import find_spec

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, settings
from library.points import THINNED, Setting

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

INTERPRETED = (
    "test_exp_at_zero_and_log_at_the_base_have_the_right_gradients",
    "test_the_logarithms_at_the_mean_sum_to_zero",
)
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


def pytest_collection_modifyitems(config, items):
    """Runs `THINNED` through every test on the kernels, and elsewhere on the CPU through a few."""

    def is_dropped(item):
        given = item.callspec.params if hasattr(item, "callspec") else {}
        if not any(given.get("m") is m for m in THINNED):
            return False
        if given.get("path") == ("plain", "cpu"):
            return item.path.stem != "test_laws" or given.get("setting") == torch.float32
        if given.get("path") == ("triton", "cpu"):
            return item.originalname not in INTERPRETED or given["setting"] == torch.float64
        return False

    config.hook.pytest_deselected(items=[item for item in items if is_dropped(item)])
    items[:] = [item for item in items if not is_dropped(item)]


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

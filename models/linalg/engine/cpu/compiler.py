"""Compiles kernels on first use, and keeps them on disk."""

import hashlib
import logging
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import torch
from llvmlite.binding import get_host_cpu_name, get_process_triple
from numba import extending, types
from numba.core import config
from numba.core.caching import FunctionCache
from numba.core.codegen import get_host_cpu_features

from . import object_code
from .object_code import Kernel, Processor

log = logging.getLogger(__name__)

_config: Any = config  # it makes its attributes from the environment
if _config.DISABLE_JIT:
    raise ImportError("NUMBA_DISABLE_JIT is set")
CPU_FEATURES: str = (
    get_host_cpu_features() if _config.CPU_FEATURES is None else _config.CPU_FEATURES
)
_PROCESSOR = Processor(get_process_triple(), _config.CPU_NAME or get_host_cpu_name(), CPU_FEATURES)

_OPTIONS: dict[str, Any] = {"error_model": "numpy"}
_INTERNAL: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def intrinsic(definition: Callable[..., Any]) -> Any:
    """Decorates a function from argument types to a signature and the LLVM code of a call."""
    return extending.intrinsic(definition)


def routine(function: Callable[..., Any]) -> Any:
    """Decorates a function that only compiled code calls."""
    return numba.njit(**_INTERNAL, forceinline=False)(function)  # or it follows its caller


def inlined(function: Callable[..., Any]) -> Any:
    """Decorates a short `routine` that an inner loop calls."""
    return numba.njit(**_INTERNAL, forceinline=True)(function)


def spliced(function: Callable[..., Any]) -> Any:
    """Decorates a part of its one caller that calls many routines.

    Numba compiles a routine's callees again with it, so each level of calls takes seconds.
    """
    return numba.njit(**_INTERNAL, inline="always")(function)


@intrinsic
def never_inline(_: Any) -> Any:
    """Keeps the calling routine apart, so that its loops have the registers to themselves."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.function.attributes.add("noinline")
        return context.get_dummy_value()

    return types.none(), emit


@cache
def compiled(function: Callable[..., None], dtype: torch.dtype) -> Kernel:
    """`function` as a C function of one pointer, whose type tells it the precision."""
    precision = types.float32 if dtype == torch.float32 else types.float64
    path = _cache_file(function, str(precision))
    if path is None or (code := object_code.read(path)) is None:
        log.info("Compiling a %s kernel, once for this machine", precision)
        callback = numba.cfunc(types.void(types.CPointer(precision)), **_OPTIONS)(function)
        code = object_code.emit(callback.inspect_llvm(), callback.native_name, _PROCESSOR)
        if path:
            object_code.write(path, code)
    return object_code.load(code, _PROCESSOR)


def _cache_file(function: Callable[..., None], precision: str) -> Path | None:
    """In the folder that Numba would use, named after all that the code depends on."""
    try:
        folder = Path(FunctionCache(function).cache_path)
    except (RuntimeError, OSError):  # no folder can take it
        return None
    source = Path(function.__code__.co_filename)
    sources = [source, *sorted(Path(__file__).parent.glob("*.py"))]
    tools = f"{numba.__version__} {llvmlite.__version__} {_PROCESSOR}".encode()
    digest = hashlib.sha256(b"".join([tools, *map(Path.read_bytes, sources)])).hexdigest()
    return folder / f"{source.stem}.{function.__name__}_{precision}_{digest[:12]}.kernel"

"""Choosing the device."""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch

from manifoldnorm.data_prep import UserError
from manifoldnorm.data_prep.store import available_cores

from .placement import Neighbours


def choose_device(name: str, slot: int = 0) -> torch.device:
    """The device for ``trainer.device``. Processes with different slots spread over the GPUs."""
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", name):
        raise UserError(f"trainer.device={name}: it should be auto, cpu, cuda or cuda:N")
    gpus = torch.cuda.device_count() if name != "cpu" and torch.cuda.is_available() else 0
    if name in ("auto", "cpu") and not gpus:
        return torch.device("cpu")
    if not gpus:
        raise UserError(f"trainer.device={name}, but torch {torch.__version__} sees no GPU")
    index = int(name.partition(":")[2] or slot % gpus)
    if index >= gpus:
        raise UserError(f"trainer.device={name}, but the last visible GPU is cuda:{gpus - 1}")
    return torch.device("cuda", index)


@contextmanager
def claim_device(name: str, neighbours: Neighbours | None) -> Iterator[torch.device]:
    """Takes this run's share of the machine, and words a lack of GPU memory."""
    with ExitStack() as stack:
        slot = int(os.environ.get("LOCAL_RANK", 0))
        if neighbours:
            slot = stack.enter_context(neighbours.slot())
            share = max(1, available_cores() // neighbours.count)
            torch.set_num_threads(min(share, torch.get_num_threads()))
        device = choose_device(name, slot)
        if device.type == "cuda":
            torch.cuda.set_device(device)
        try:
            yield device
        except torch.OutOfMemoryError as error:
            raise UserError(f"{device} ran out of memory: lower trainer.batch_size") from error

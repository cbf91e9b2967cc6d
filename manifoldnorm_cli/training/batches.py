"""Getting batches to the device."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor

from manifoldnorm.data_prep import PreparedSet

_CARD_SHARE = 0.4  # of a GPU's free memory that the data may take
_LARGE_BYTES = 2**24  # below this, reading a batch costs less than handing it to a thread


def cut(indices: np.ndarray, batch_size: int) -> list[np.ndarray]:
    """The fewest batches of at most `batch_size`, evened out so that the last is no runt."""
    return np.array_split(indices, -(-len(indices) // batch_size)) if len(indices) else []


def training_steps(samples: int, batch_size: int) -> int:
    """How many batches `cut` makes, less one where a lone sample would blind a batch norm."""
    steps = -(-samples // batch_size)
    return steps if batch_size == 1 else max(1, min(steps, samples // 2))


class Loader:
    """Serves samples from the GPU's memory where they fit, and otherwise from disk."""

    def __init__(self, data: PreparedSet, labels: np.ndarray, device: torch.device) -> None:
        self._data = data
        self._device = device
        self._dtype = torch.from_numpy(np.empty(0, data.manifest.dtype)).dtype
        self._sample_bytes = data.nbytes // len(data)
        self._labels = torch.from_numpy(labels).to(device)
        self._resident = self._load_all() if self._fits_on_card() else None

    def batches(self, batches: Sequence[np.ndarray]) -> Iterator[tuple[Tensor, Tensor]]:
        """Yields the samples and labels of each array of indices, never waiting for the GPU."""
        if not batches:
            return
        order = torch.from_numpy(np.concatenate(batches)).to(self._device)
        rows = order.split([len(batch) for batch in batches])
        if (resident := self._resident) is not None:
            samples: Iterator[Tensor] = (resident[row] for row in rows)
        else:
            samples = (batch.to(self._device, non_blocking=True) for batch in self._stream(batches))
        yield from zip(samples, (self._labels[row] for row in rows), strict=True)

    def _fits_on_card(self) -> bool:
        if self._device.type != "cuda":
            return False
        return self._data.nbytes <= _CARD_SHARE * torch.cuda.mem_get_info(self._device)[0]

    def _load_all(self) -> Tensor:
        shape = (len(self._data), *self._data.manifest.shape)
        samples = torch.empty(shape, dtype=self._dtype, device=self._device)
        chunks = cut(np.arange(len(self._data)), max(1, 4 * _LARGE_BYTES // self._sample_bytes))
        for indices, chunk in zip(chunks, self._stream(chunks), strict=True):
            samples[indices[0] : indices[-1] + 1] = chunk
        return samples

    def _stream(self, batches: Sequence[np.ndarray]) -> Iterator[Tensor]:
        if len(batches[0]) * self._sample_bytes < _LARGE_BYTES:
            yield from map(self._read, batches)
            return
        with ThreadPoolExecutor(1) as reader:
            coming = reader.submit(self._read, batches[0])
            for batch in batches[1:]:
                ready, coming = coming.result(), reader.submit(self._read, batch)
                yield ready
            yield coming.result()

    def _read(self, indices: np.ndarray) -> Tensor:
        shape = (len(indices), *self._data.manifest.shape)
        pinned = self._device.type == "cuda"
        if pinned:
            torch.cuda.set_device(self._device)  # a new thread would start on GPU 0
        samples = torch.empty(shape, dtype=self._dtype, pin_memory=pinned)
        self._data.read(indices, samples.numpy())
        return samples

"""Getting batches to the device."""

import math
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from manifoldnorm.errors import UserError

_CARD_SHARE = 0.4  # of a GPU's free memory that the data may take
_LARGE_BYTES = 2**24  # below this, reading a batch costs less than handing it to a thread


@dataclass(frozen=True)
class Batch:
    """Some samples, with what is known of each.

    Attributes:
        samples: ``(N, *shape)``.
        target: Class indices, or a quantity's values.
        weight: Each sample's weight in the loss, or None if all have the same.
        columns: By name, a whole number for each sample.

    Examples:
        >>> batch = Batch(torch.randn(8, 3), target=torch.arange(8) % 2)
        >>> batch.through(torch.nn.Linear(3, 2)).shape
        torch.Size([8, 2])
    """

    samples: Tensor
    target: Tensor
    weight: Tensor | None = None
    columns: Mapping[str, Tensor] = field(default_factory=dict)

    def through(self, network: nn.Module) -> Tensor:
        """The network's outputs. It also gets, by keyword, the columns named in its `columns`."""
        named = {name: self.columns[name] for name in getattr(network, "columns", ())}
        return network(self.samples, **named)


class Samples(Protocol):
    """Samples that are read by index, such as a prepared set's.

    Examples:
        >>> class Squares:  # made when they are read
        ...     shape, dtype = (100, 1), np.dtype("float32")
        ...     def read(self, indices, out=None):
        ...         return np.square(indices[:, None], out=out, dtype=self.dtype)
        >>> next(Loader(Squares(), np.zeros(100)).batches([np.array([7])])).samples
        tensor([[49.]])
    """

    @property
    def shape(self) -> tuple[int, ...]:
        """``(N, *sample)``."""

    @property
    def dtype(self) -> np.dtype:
        """The type that they are read in."""

    def read(self, indices: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """Copies the samples at `indices` into `out`, or into a new array."""


class ArraySamples:
    """`Samples` in memory.

    Examples:
        >>> ArraySamples([[0, 1], [2, 3], [4, 5]]).read(np.array([2, 0])).tolist()
        [[4, 5], [0, 1]]
    """

    def __init__(self, array: ArrayLike) -> None:
        self._array = _array(array)
        self.shape, self.dtype = self._array.shape, self._array.dtype

    def read(self, indices: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        return self._array.take(indices, 0, out)


def cut(indices: np.ndarray, batch_size: int) -> list[np.ndarray]:
    """The fewest batches of at most `batch_size`, evened out so that the last is no runt."""
    return np.array_split(indices, -(-len(indices) // batch_size)) if len(indices) else []


def training_steps(samples: int, batch_size: int) -> int:
    """How many batches `cut` makes, less one where a lone sample would blind a batch norm."""
    steps = -(-samples // batch_size)
    return steps if batch_size == 1 else max(1, min(steps, samples // 2))


def _array(values: ArrayLike) -> np.ndarray:
    return values.numpy(force=True) if isinstance(values, Tensor) else np.asarray(values)


def _widened(values: ArrayLike) -> np.ndarray:
    """Whole numbers in the one type that torch takes as indices."""
    array = _array(values)
    return array.astype(np.int64, copy=False) if array.dtype.kind in "biu" else array


def _numbered(values: ArrayLike) -> np.ndarray:
    array = _widened(values)
    return array if array.dtype == np.int64 else np.unique(array, return_inverse=True)[1]


class Loader:
    """Serves batches from the GPU's memory where they fit, and otherwise from their source.

    Args:
        samples: All of them; an array or a tensor stands for `ArraySamples`.
        target: A number for each sample, like `weight`.
        columns: By name, a value for each sample. Whole numbers reach the network as they are,
            and others, such as texts, as indices among the column's sorted values.

    Examples:
        >>> loader = Loader(np.zeros((3, 5)), [0, 1, 1], columns={"domain": ["b", "a", "b"]})
        >>> (batch,) = loader.batches([np.array([0, 1])])
        >>> batch.target, batch.columns
        (tensor([0, 1]), {'domain': tensor([1, 0])})
    """

    def __init__(
        self,
        samples: Samples | np.ndarray | Tensor,
        target: ArrayLike,
        *,
        weight: ArrayLike | None = None,
        columns: Mapping[str, ArrayLike] | None = None,
        device: torch.device | str = "cpu",
    ) -> None:
        self.device = torch.device(device)
        self._samples = samples = (
            ArraySamples(samples) if isinstance(samples, np.ndarray | Tensor | list) else samples
        )
        self._dtype = torch.from_numpy(np.empty(0, samples.dtype)).dtype
        self.sample_shape = samples.shape[1:]
        self._sample_bytes = math.prod(self.sample_shape) * samples.dtype.itemsize
        if (target := _widened(target)).dtype.kind not in "ifc":
            raise UserError(
                f"the target holds {target.dtype} values: give numbers, such as the class indices "
                "np.unique(y, return_inverse=True)[1]"
            )
        self._target = self._per_sample(target)
        self._weight = None if weight is None else self._per_sample(weight)
        self.columns = {name: _numbered(values) for name, values in (columns or {}).items()}
        self._columns = {name: self._per_sample(values) for name, values in self.columns.items()}
        self._resident = self._load_all() if self._fits_on_card() else None

    def __len__(self) -> int:
        return self._samples.shape[0]

    def batches(self, batches: Sequence[np.ndarray]) -> Iterator[Batch]:
        """Yields a batch for each array of indices, never waiting for the GPU."""
        if not batches:
            return
        order = torch.from_numpy(np.concatenate(batches)).to(self.device)
        rows = order.split([len(batch) for batch in batches])
        if (resident := self._resident) is not None:
            samples: Iterator[Tensor] = (resident[row] for row in rows)
        else:
            samples = (batch.to(self.device, non_blocking=True) for batch in self._stream(batches))
        for values, row in zip(samples, rows, strict=True):
            weight = None if self._weight is None else self._weight[row]
            columns = {name: column[row] for name, column in self._columns.items()}
            yield Batch(values, self._target[row], weight, columns)

    def _per_sample(self, values: ArrayLike) -> Tensor:
        tensor = torch.tensor(np.ascontiguousarray(_array(values)), device=self.device)
        if len(tensor) != len(self):
            raise ValueError(f"there are {len(self)} samples, and {len(tensor)} values for them")
        return tensor

    def _fits_on_card(self) -> bool:
        if self.device.type != "cuda":
            return False
        free = torch.cuda.mem_get_info(self.device)[0]
        return len(self) * self._sample_bytes <= _CARD_SHARE * free

    def _load_all(self) -> Tensor:
        samples = torch.empty(self._samples.shape, dtype=self._dtype, device=self.device)
        chunks = cut(np.arange(len(self)), max(1, 4 * _LARGE_BYTES // self._sample_bytes))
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
        shape = (len(indices), *self._samples.shape[1:])
        pinned = self.device.type == "cuda"
        if pinned:
            torch.cuda.set_device(self._target.device)  # a new thread would start on GPU 0
        samples = torch.empty(shape, dtype=self._dtype, device="cpu", pin_memory=pinned)
        self._samples.read(indices, samples.numpy())
        return samples

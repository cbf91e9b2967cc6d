"""Chooses between a recording and the function itself."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd.graph import increment_version

from ..backends import numba_kernels
from ..door import RECORDING, Shortcut, are_ordinary, expect, wanted_gradients

Function = Callable[..., Sequence[Tensor]]
_MOST_RECORDINGS, _MOST_BYTES = 512, 2**28
_PACKAGE = f"{__name__.partition('.')[0]}."
_UNSEEN: Any = object()
_recordings: dict[Hashable, Any] = {}


def replayed(
    function: Function, key: Hashable, operands: Sequence[Tensor], changed: Sequence[Tensor] = ()
) -> Sequence[Tensor] | None:
    """``function(*operands, *changed)`` from a recording, or None if there can be none.

    Args:
        function: Its steps may depend on `key` and the tensors' shapes, and on nothing else.
        operands: What the results are a function of.
        changed: What it overwrites. The results must not depend on these.
    """
    tensors = [*operands, *changed]
    if RECORDING.get() is not None or not are_ordinary(tensors):
        return None
    if (recorder := numba_kernels(f"{__package__}.record", operands[0])) is None:
        return None
    wanted = wanted_gradients(tensors)
    key = key, wanted, *[(x.shape, x.dtype, x.is_cpu) for x in tensors]
    operands = [x.contiguous() for x in operands]
    if (recording := _recordings.get(key, _UNSEEN)) is _UNSEEN:
        _make_room()
        recording = _recordings[key] = _record(recorder, function, [*operands, *changed], wanted)
    if recording is None or not all(map(Tensor.is_contiguous, changed)):
        return None
    return _Replay(function, recording, changed).of_ordinary(operands, wanted[: len(operands)])


def is_packaged(kind: type) -> bool:
    """Whether a class is this library's own."""
    return kind.__module__.startswith(_PACKAGE)


def _make_room() -> None:
    kept = [*_recordings.values()]
    if len(kept) >= _MOST_RECORDINGS or sum(x.nbytes for x in kept if x) >= _MOST_BYTES:
        _recordings.clear()


def _record(
    recorder: Any, function: Function, tensors: Sequence[Tensor], wanted: Sequence[bool]
) -> Any:
    if not all(x.is_cpu and x.numel() for x in tensors):
        return None
    try:
        return recorder.record(function, [x.contiguous() for x in tensors], wanted)
    except recorder.UnrecordableError:
        return None


class _Replay(Shortcut):
    def __init__(self, function: Function, recording: Any, changed: Sequence[Tensor]) -> None:
        self.function, self.recording, self.changed = function, recording, changed

    def general(self, *operands: Tensor) -> Sequence[Tensor]:
        return self.function(*operands, *(x.clone() for x in self.changed))

    def forward(
        self, operands: Sequence[Tensor], wanted: tuple[bool, ...]
    ) -> tuple[Sequence[Tensor], Sequence[Tensor]]:
        self.layouts = [(x.shape, x.dtype) for x in operands]
        workspace, *results = self.recording.forward(
            [x.data_ptr() for x in (*operands, *self.changed)]
        )
        self.result_layouts = [(y.shape, y.dtype) for y in results]
        if written := self.recording.written:
            increment_version([self.changed[k - len(operands)] for k in written])
        return results, [workspace]

    def backward(
        self, grads: Sequence[Tensor], operands: Sequence[Tensor], kept: Sequence[Tensor]
    ) -> Sequence[Tensor | None]:
        forward, backward, reached, _ = self.recording
        if backward is None:
            return [None] * len(operands)
        # Hooks and assignments to `data` can replace a saved tensor.
        layouts = [(x.shape, x.dtype) for x in (*operands, *kept) if x.is_cpu]
        if layouts != [*self.layouts, ((forward.tape.size,), torch.uint8)]:
            raise RuntimeError("a tensor has changed since the forward pass that saved it")
        for grad, layout in zip(grads, self.result_layouts, strict=True):
            expect(grad, *layout)
        saved, seeds = ([x.contiguous() for x in some] for some in ((*operands, *kept), grads))
        *inputs, workspace = [x.data_ptr() for x in saved]
        unread = [0] * len(self.changed), [0] * len(grads)
        given = [*inputs, *unread[0], workspace, *unread[1], *[x.data_ptr() for x in seeds]]
        found = iter(backward(given)[1:])
        return [next(found) if is_reached else None for is_reached in reached[: len(operands)]]

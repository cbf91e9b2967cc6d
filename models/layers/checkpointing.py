"""Computing a module again in the backward pass, in place of keeping what it saved."""

from contextvars import copy_context

from torch import Tensor, nn
from torch.func import functional_call
from torch.utils.checkpoint import checkpoint


def checkpointed(module: nn.Module, x: Tensor) -> Tensor:
    """``module(x)`` under torch's checkpointing, which alone would update statistics twice.

    The second pass works on copies of the buffers as the first found them, and in its context,
    which holds the samples' domains and the backend.
    """
    parameters, context = dict(module.named_parameters()), copy_context()
    buffers = {name: buffer.clone() for name, buffer in module.named_buffers()}
    is_first = True

    def run(x: Tensor) -> Tensor:
        nonlocal is_first
        if is_first:
            is_first = False
            return module(x)
        state = parameters | {name: buffer.clone() for name, buffer in buffers.items()}
        return context.run(functional_call, module, state, (x,))

    return checkpoint(run, x, use_reentrant=False)

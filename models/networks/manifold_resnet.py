"""ManifoldNet with residual connections."""

from collections.abc import Sequence

from torch import nn

from ..geometry import Manifold
from ..layers import ManifoldResidual
from .front_end import FrontEnd
from .manifoldnet import Head, HeadNorm, ManifoldNet
from .norm_spec import NormKind, NormSpec
from .task import Task

_LONGEST_STEP = 0.25


class ManifoldResNet(ManifoldNet):
    """`ManifoldNet` with a `ManifoldResidual` around each block that `depth` adds.

    A block is a norm, a tReLU and a convolution. B blocks start at steps of 1 / B, or ¼ at most,
    so that together they move a point about as far as one plain layer, whatever the depth.

    Args:
        checkpoint: Whether to save memory by running each block again in the backward pass.
            `ManifoldNet` has the other arguments.

    Examples:
        >>> network = ManifoldResNet(Task("spd", (1, 8, 3, 3), 2), norm=NormSpec("gn"), depth=24)
        >>> network(SPD(3).sample(torch.eye(3), 0.3, 16, 1, 8)).shape
        torch.Size([16, 2])
    """

    def __init__(
        self,
        task: Task,
        *,
        manifold: str | Manifold = "spd",
        norm: NormSpec | NormKind = "none",
        channels: Sequence[int] = (4,),
        depth: int = 12,
        kernel_size: int = 3,
        stride: int = 2,
        padding: int = 1,
        conv_mean: str = "recursive",
        head: Head = "distances",
        front_end: FrontEnd = FrontEnd(),  # noqa: B008, RUF100 (frozen)
        head_norm: HeadNorm = None,
        checkpoint: bool = False,
    ) -> None:
        super().__init__(
            task,
            manifold=manifold,
            norm=norm,
            channels=channels,
            depth=depth,
            kernel_size=kernel_size,
            stride=stride,
            padding=padding,
            conv_mean=conv_mean,
            head=head,
            front_end=front_end,
            head_norm=head_norm,
        )
        for index, layer in enumerate(self.body):
            if isinstance(layer, nn.Sequential):
                step = min(_LONGEST_STEP, 1 / (depth - len(channels)))
                self.body[index] = ManifoldResidual(
                    self.manifold.chart, layer, step, checkpoint=checkpoint
                )

    @property
    def capturable(self) -> bool:
        """As for `ManifoldNet`. Checkpointing reads the random state, which a graph cannot."""
        recomputes = any(getattr(layer, "checkpoint", False) for layer in self.body)
        return not recomputes and self._unknown_parts() - {ManifoldResidual} == {ManifoldResNet}

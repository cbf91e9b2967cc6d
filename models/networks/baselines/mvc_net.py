"""The MVC-Net of Table 1."""

from collections.abc import Sequence

from ...geometry import Manifold
from ...layers import ManifoldConv1d
from ..front_end import FrontEnd
from ..front_end.clips import require_clips
from ..manifoldnet import ManifoldNet
from ..norm_spec import NormKind, NormSpec
from ..task import Task
from .tangent_conv import TangentConv1d


class MVCNet(ManifoldNet):
    """`ManifoldNet` on clips, with `TangentConv1d` in place of each weighted mean.

    Examples:
        >>> network = MVCNet(Task("clips", (20, 32, 32), num_classes=3))
        >>> network(torch.randint(256, (2, 20, 32, 32))).shape
        torch.Size([2, 3])
    """

    def __init__(
        self,
        task: Task,
        *,
        manifold: str | Manifold = "spd",
        norm: NormSpec | NormKind = "none",
        channels: Sequence[int] = (4, 8, 16),
        kernel_size: int = 3,
        stride: int = 2,
        front_end: FrontEnd = FrontEnd(),  # noqa: B008, RUF100 (frozen)
    ) -> None:
        require_clips(task, self)
        super().__init__(
            task,
            manifold=manifold,
            norm=norm,
            channels=channels,
            kernel_size=kernel_size,
            stride=stride,
            front_end=front_end,
        )
        for index, layer in enumerate(self.body):
            if isinstance(layer, ManifoldConv1d):
                self.body[index] = TangentConv1d(
                    layer.manifold, layer.in_channels, layer.out_channels, kernel_size, stride
                )

"""The Euclidean baseline of Table 2."""

from math import prod

import torch
from torch import Tensor, distributed, nn

from ..task import Task


class ResNet34(nn.Module):
    """ResNet34 (He et al., 2016) with 3-D kernels, built from torchvision's video blocks.

    The coordinates of a voxel's point are its channels. They are taken relative to the
    manifold's origin, so that the convolutions' zero padding looks like empty voxels.

    Shape:
        ``(N, C, X, Y, Z, *point)`` to ``(N, num_classes)``.

    Examples:
        >>> network = ResNet34(Task("spd", (1, 8, 8, 8, 3, 3), num_classes=2))
        >>> network(SPD(3).sample(torch.eye(3), 0.3, 2, 1, 8, 8, 8)).shape
        torch.Size([2, 2])
    """

    origin: Tensor

    def __init__(self, task: Task) -> None:
        super().__init__()
        # torchvision takes a second to import, and no other network needs it.
        from torchvision.models.video.resnet import BasicBlock, Conv3DSimple, VideoResNet

        point = task.shape[4:]
        if len(point) != {"sphere": 1, "spd": 2}.get(task.kind):
            raise ValueError(
                f"ResNet34 needs 3-D volumes of ODFs or tensors, not {task.kind} data of shape "
                f"{task.shape}"
            )
        n = point[0]
        origin = torch.full(point, n**-0.5) if task.kind == "sphere" else torch.eye(n)
        self.register_buffer("origin", origin, persistent=False)
        self.body = VideoResNet(
            BasicBlock,
            [Conv3DSimple] * 4,
            layers=[3, 4, 6, 3],
            stem=lambda: nn.Sequential(
                nn.Conv3d(task.shape[0] * prod(point), 64, 7, stride=2, padding=3, bias=False),
                nn.BatchNorm3d(64),
                nn.ReLU(inplace=True),
                nn.MaxPool3d(3, stride=2, padding=1),
            ),
            num_classes=task.num_classes,
        )

    def forward(self, x: Tensor) -> Tensor:
        channels = (x - self.origin).movedim(1, 4).flatten(4).movedim(4, 1)
        if x.is_cpu and 5 <= x.shape[2] <= 7:
            # With channels last, torch 2.14's gradient of the stem corrupts memory at these depths.
            channels = channels.contiguous()
        if not self.training or self._whole_batch(x) > 1:
            return self.body(channels)
        # The last stage is one voxel wide, so a lone sample has no batch statistics.
        try:
            return self.body.eval()(channels)
        finally:
            self.body.train()

    def _whole_batch(self, x: Tensor) -> int:
        """The samples on all ranks that share the norms, which must all take the same branch."""
        norm = self.body.stem[1]
        if not (isinstance(norm, nn.SyncBatchNorm) and distributed.is_initialized()):
            return len(x)
        count = torch.full((), len(x), device=x.device)
        distributed.all_reduce(count, group=norm.process_group)
        return int(count)

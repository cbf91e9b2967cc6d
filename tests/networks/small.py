"""Every network that trains by gradients, for a small task."""

from functools import partial

import torch
from torch import nn

from manifoldnorm.models import SPD, ByDomain, networks
from manifoldnorm.models.networks import NormSpec, Task

CLIPS = Task("clips", (15, 12, 14), 3)
SIGNALS = Task("signals", (3, 48), 2, 100.0)
MANY_CHANNELS = Task("signals", (33, 16), 2, 100.0)
MATRICES = Task("spd", (1, 3, 3), 2)
TENSORS = Task("spd", (1, 5, 5, 5, 3, 3), 2)
ODFS = Task("sphere", (1, 5, 5, 5, 6), 2)
BN, DOMAIN = NormSpec("bn", normalize_variance=True), NormSpec("domain")


def first_blocks_of_resnet34(task):
    """The whole has 63 million weights."""
    network = networks.ResNet34(task)
    body = network.body
    body.layer1, body.layer2 = body.layer1[:1], body.layer2[:1]
    body.layer3, body.layer4, body.fc = nn.Identity(), nn.Identity(), nn.Linear(128, 2)
    return network


def by_domain(build):
    return lambda task: ByDomain(build(task, norm=DOMAIN))


_manifoldnet = partial(networks.ManifoldNet, channels=(2, 2), norm=BN)
_tsmnet = partial(networks.TSMNet, taps=5, signals=4, size=3)
_filternet = partial(networks.FilterNet, branches=2, signals=3)
NETWORKS = {
    "resnet34": (first_blocks_of_resnet34, TENSORS),
    "manifoldnet, clips": (_manifoldnet, CLIPS),
    "manifoldnet, tensors": (partial(_manifoldnet, stride=1), TENSORS),
    "manifoldnet, odfs": (partial(_manifoldnet, stride=1, manifold="sphere"), ODFS),
    "manifold-resnet": (partial(networks.ManifoldResNet, depth=3, norm=BN), CLIPS),
    "spdnet": (partial(networks.SPDNet, norm=NormSpec("armagnac")), MATRICES),
    "tsmnet": (partial(_tsmnet, norm=BN), SIGNALS),
    "tsmnet, domains": (by_domain(_tsmnet), SIGNALS),
    "filternet": (partial(_filternet, norm=BN), SIGNALS),
    "filternet, domains": (by_domain(_filternet), MANY_CHANNELS),
    "mvc-net": (partial(networks.MVCNet, norm=BN), CLIPS),
    "manifold-dcnn": (networks.ManifoldDCNN, CLIPS),
    "spd-sru": (networks.SPDSRU, CLIPS),
    "tt-gru": (networks.TTGRU, CLIPS),
    "tt-lstm": (networks.TTLSTM, CLIPS),
    "sru": (networks.SRU, CLIPS),
    "lstm": (networks.LSTM, CLIPS),
}


def arguments(network, task, count, dtype):
    """A batch for the network: its samples, and their domains if it reads them."""
    x = torch.randn(count, *task.shape, dtype=dtype)
    if task.kind == "clips":
        x = torch.randint(256, x.shape, dtype=torch.uint8)
    elif task.kind == "spd":
        x = x @ x.mT + SPD(3).origin(dtype)
    elif task.kind == "sphere":
        x = nn.functional.normalize(x.abs(), dim=-1)
    return [x, torch.arange(count) % 2] if isinstance(network, ByDomain) else [x]

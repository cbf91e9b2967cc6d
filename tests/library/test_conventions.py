"""Every layer follows torch's conventions."""

import pytest
import torch
from library.points import points
from torch import nn

from manifoldnorm.models import SPD, ManifoldDomainNorm, Sphere, layers

WITH_STATE = {
    "ArmagnacBatchNorm": (3, 2),
    "BiMap": (3, 2),
    "ManifoldBatchNorm": (SPD(3), 2),
    "ManifoldConv1d": (SPD(3), 2, 3, 2),
    "ManifoldConv2d": (Sphere(2), 2, 3, 2),
    "ManifoldConv3d": (Sphere(2), 2, 3, 2),
    "ManifoldDomainNorm": (SPD(3), 2),
    "ManifoldGroupNorm": (SPD(3), 1, 2),
    "ManifoldInstanceNorm": (Sphere(2), 2),
    "ManifoldLayerNorm": (Sphere(2), 2),
    "ManifoldResidual": (SPD(3), nn.Identity()),
    "TangentLinear": (SPD(3), 2, 3),
}
every_layer = pytest.mark.parametrize("name", WITH_STATE)


def build(name, **options):
    torch.manual_seed(0)
    if name.startswith("Manifold") and name.endswith("Norm"):
        options["normalize_variance"] = True
    return getattr(layers, name)(*WITH_STATE[name], **options)


@every_layer
@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16])
def test_device_and_dtype_do_what_to_does(name, dtype):
    def places(layer):
        return {key: (x.device, x.dtype, x.shape) for key, x in layer.state_dict().items()}

    assert places(build(name, device="meta", dtype=dtype)) == places(build(name).to("meta", dtype))


@every_layer
def test_reset_parameters_makes_a_used_or_an_empty_layer_fresh(name):
    used, empty = build(name), build(name, device="meta").to_empty(device="cpu")
    for parameter in used.parameters():
        parameter.data += 0.1
    if hasattr(used, "reset_running_stats"):
        used(points(SPD(3), 4, 2, dtype=torch.float32), *[7] * (name == "ManifoldDomainNorm"))
    for layer in (used, empty):
        torch.manual_seed(0)
        layer.reset_parameters()
        torch.testing.assert_close(layer.state_dict(), build(name).state_dict(), rtol=0, atol=0)


def test_a_domain_norm_without_running_statistics_measures_every_batch():
    norm = ManifoldDomainNorm(SPD(3), 1, track_running_stats=False)
    x, domain = points(SPD(3), 6), torch.arange(6) % 2
    in_training = norm(x, domain)
    assert not len(norm.domains)
    torch.testing.assert_close(norm.eval()(x, domain), in_training)

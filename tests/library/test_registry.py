"""The names of the manifolds."""

from pathlib import Path

import pytest
import yaml

from manifoldnorm.models import SPD, SPDLogEuclidean, Sphere
from manifoldnorm.models.geometry import Correlation, SPDLogCholesky
from manifoldnorm.models.geometry.registry import MANIFOLDS, named, names_for
from manifoldnorm.models.networks import ManifoldDCNN, ManifoldNet, MVCNet, SPDNet, Task

CLIPS = Task("clips", (15, 12, 12), 2)


def test_each_name_has_a_config_file_and_each_file_a_name():
    files = (Path(__file__).parents[2] / "conf" / "manifold").glob("*.yaml")
    found = {file.stem: yaml.safe_load(file.read_text(encoding="utf-8"))["name"] for file in files}
    assert found == {"auto": None, **{name: name for name in MANIFOLDS}}


def test_the_default_comes_first():
    assert [names_for(kind)[0] for kind in ("clips", "spd", "sphere")] == ["spd", "spd", "sphere"]
    assert names_for("clips") == names_for("spd")


def test_a_name_and_a_points_size_make_the_manifold():
    assert named("spd", "spd", 4) == SPD(4)
    assert named("spd-le", "clips", 4) == SPDLogEuclidean(4)
    assert named("spd-lc", "spd", 4) == SPDLogCholesky(4)
    assert named("correlation", "signals", 4) == Correlation(4)
    assert named("sphere", "sphere", 4) == Sphere(3)


@pytest.mark.parametrize(
    ("name", "kind", "message"),
    [
        ("sphere", "clips", "manifold=sphere does not fit clips data: use spd or spd-le"),
        ("spd", "sphere", "manifold=spd does not fit sphere data: use sphere"),
        ("spf", "spd", "manifold=spf does not fit spd data: use spd or spd-le"),
        ("spd", "text", "no manifold fits text data"),
    ],
)
def test_a_refusal_names_the_choices(name, kind, message):
    with pytest.raises(ValueError, match=message):
        named(name, kind, 3)


@pytest.mark.parametrize(
    ("network", "task"),
    [
        (ManifoldNet, CLIPS),
        (MVCNet, CLIPS),
        (ManifoldDCNN, CLIPS),
        (SPDNet, Task("spd", (1, 3, 3), 2)),
    ],
)
def test_networks_take_the_names_that_fit(network, task):
    for name in names_for(task.kind):
        network(task, manifold=name)
    with pytest.raises(ValueError, match="manifold=sphere does not fit"):
        network(task, manifold="sphere")

"""The baselines through the command line."""

import pytest
from cli.runs import only_run, result

TINY = ("train", "data.per_class=4", "data.size=30", "folds=2", "trainer.epochs=1")


@pytest.mark.parametrize(
    "name", ["mvc-net", "manifold-dcnn", "spd-sru", "tt-gru", "tt-lstm", "sru", "lstm"]
)
def test_it_trains(mnorm, name):
    assert mnorm(*TINY, f"model={name}").code == 0
    assert result(only_run())["model"] == name


@pytest.mark.parametrize(
    ("choice", "cause"),
    [
        ("model=lstm norm=bn", "takes no norm"),
        ("model=spd-sru norm=gn", "takes no norm"),
        ("model=manifold-dcnn norm=bn", "takes no norm"),
        ("model=tt-gru manifold=spd", "takes no manifold"),
        ("model=spd-sru manifold=spd-le", "only manifold=spd"),
        ("model=mvc-net manifold=sphere", "manifold=sphere"),
        ("model=manifold-dcnn manifold=spd-le model.mean=arithmetic", "contradicts"),
        ("model=manifold-dcnn model.channels=[]", "one block or more"),
        ("model=spd-sru model.mean=harmonic", "model.mean"),
        ("model=sru model.scales=[2]", "from 0 to 1"),
        ("model=sru model.channels=[2,2,2,2,2]", "too small"),
        ("model=lstm model.frames=21", "20 frames"),
        ("model=tt-lstm model.input_modes=[4,8,8,16]", "900 pixels"),
        ("model=tt-lstm model.hidden_modes=[4,4]", "as many input as output modes"),
    ],
)
def test_a_meaningless_choice_gets_one_line(mnorm, choice, cause):
    outcome = mnorm(*TINY, *choice.split())
    (line,) = outcome.err.splitlines()
    assert outcome.code == 2
    assert cause in line


def test_volumes_are_refused(mnorm):
    outcome = mnorm("train", "model=sru", "data=phantom")
    assert outcome.code == 2
    assert "model=sru does not take data=phantom" in outcome.err

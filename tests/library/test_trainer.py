"""The training loop, against one written out by hand."""

import copy
import inspect

import numpy as np
import pytest
import torch
from sklearn.metrics import balanced_accuracy_score
from torch import nn

from manifoldnorm import UserError
from manifoldnorm.models import ByDomain, Euclidean, ManifoldDomainNorm
from manifoldnorm.models.training import (
    Callback,
    Classification,
    DivergenceError,
    Loader,
    Regression,
    Trainer,
    make_optimizer,
)

X = np.random.default_rng(0).normal(size=(40, 3))
CLASSES = (X[:, 0] > 0.5).astype(int)
ALL = np.arange(40)


def trainer(network, objective=None, loader=None, lr=0.1, **options):
    optimizer = torch.optim.SGD(network.double().parameters(), lr, momentum=0.5)
    options = {"epochs": 4, "batch_size": 8} | options
    loader = loader or Loader(X, CLASSES)
    return Trainer(network, objective or Classification(), loader, optimizer, **options)


def test_whole_batches_are_plain_gradient_descent():
    network, weight = nn.Linear(3, 2).double(), np.linspace(0.5, 1.5, 40)
    plain = copy.deepcopy(network)
    trainer(network, loader=Loader(X, CLASSES, weight=weight), batch_size=40).fit(ALL)
    optimizer = torch.optim.SGD(plain.parameters(), 0.1, momentum=0.5)
    for _ in range(4):
        optimizer.zero_grad()
        logits = plain(torch.tensor(X))
        losses = nn.functional.cross_entropy(logits, torch.tensor(CLASSES), reduction="none")
        (losses * torch.tensor(weight)).mean().backward()
        optimizer.step()
    torch.testing.assert_close(network.state_dict(), plain.state_dict())


def test_regression_reaches_least_squares_in_the_targets_unit():
    target = 500 + X @ [30, -20, 5] + np.random.default_rng(1).normal(size=40)
    objective = Regression(target.mean(), target.std())
    fit = trainer(nn.Linear(3, 1), objective, Loader(X, target), epochs=80, batch_size=40)
    fit.fit(ALL)
    design = np.c_[X, np.ones(40)]
    expected = design @ np.linalg.lstsq(design, target)[0]
    assert objective.decode(fit.evaluate(ALL).values).numpy() == pytest.approx(expected)


def test_a_callbacks_state_continues_to_the_same_weights():
    class Keeping(Callback):
        def on_epoch(self, metrics, state):
            if metrics["epoch"] == 2:
                self.state = copy.deepcopy(state)

    whole, rest = (trainer(nn.Sequential(nn.Dropout(0.3), nn.Linear(3, 2))) for _ in range(2))
    whole.fit(ALL, callbacks=[keeping := Keeping()])
    rest.load_state_dict(keeping.state)
    assert len(rest.fit(ALL)) == 4
    torch.testing.assert_close(*(fit.network.state_dict() for fit in (whole, rest)), rtol=0, atol=0)


def test_validation_samples_are_scored_and_never_trained_on():
    spoiled = np.where(ALL[:, None] < 30, X, -X)
    network = nn.Linear(3, 2)
    fits = [trainer(copy.deepcopy(network), loader=Loader(x, CLASSES)) for x in (X, spoiled)]
    histories = [fit.fit(ALL[:30], ALL[30:]) for fit in fits]
    torch.testing.assert_close(*(fit.network.state_dict() for fit in fits), rtol=0, atol=0)
    predicted = fits[0].network(torch.tensor(X[30:])).argmax(1)
    expected = balanced_accuracy_score(CLASSES[30:], predicted)
    assert histories[0][-1]["validation_balanced_accuracy"] == pytest.approx(expected)


def test_a_network_gets_the_columns_that_it_names():
    class BySite(nn.Embedding):
        columns = ("site",)

        def forward(self, x, site):
            return super().forward(site)

    loader = Loader(X, CLASSES, columns={"site": np.array(["b", "a"])[CLASSES]})
    assert trainer(BySite(2, 2), loader=loader, lr=2).fit(ALL)[-1]["train_accuracy"] == 1


@pytest.mark.parametrize(
    ("samples", "target"),
    [
        (torch.tensor(X, requires_grad=True), torch.tensor(CLASSES)),
        (X.tolist(), CLASSES.astype(np.int32)),
        (X, CLASSES.astype(bool)),
    ],
)
def test_the_types_of_samples_and_classes_change_nothing(samples, target):
    network = nn.Linear(3, 2)
    loaders = Loader(X, CLASSES), Loader(samples, target)
    first, second = (trainer(copy.deepcopy(network), loader=one).fit(ALL) for one in loaders)
    assert first[-1]["train_loss"] == second[-1]["train_loss"]


def test_a_domain_keeps_its_number_in_any_integer_type():
    """Else a second loader's new subject would pass for the first loader's first."""
    loader = Loader(X, CLASSES, columns={"domain": np.full(40, 99, np.int32)})
    assert next(loader.batches([ALL[:1]])).columns["domain"].tolist() == [99]


def test_mistakes_are_named():
    with pytest.raises(UserError, match="give numbers, such as the class indices"):
        Loader(X, ["left", "right"] * 20)
    with pytest.raises(UserError, match="classes are whole numbers"):
        trainer(nn.Linear(3, 2), loader=Loader(X, CLASSES / 1)).fit(ALL)
    with pytest.raises(UserError, match="reads the column domain: give the Loader columns="):
        trainer(ByDomain(ManifoldDomainNorm(Euclidean(), 3)))


def test_an_optimisers_defaults_are_torchs_adam():
    weights = [*nn.Linear(3, 2).parameters()]
    ours, theirs = make_optimizer("adam", weights, lr=0.1), torch.optim.Adam(weights)
    assert all(ours.defaults[key] == theirs.defaults[key] for key in ("betas", "weight_decay"))


def test_divergence_raises():
    with pytest.raises(DivergenceError, match="epoch"):
        trainer(nn.Linear(3, 1), Regression(0, 1), Loader(X, X[:, 0]), lr=1e100).fit(ALL)


@pytest.mark.parametrize("name", ["adam", "adamw", "sgd", "adadelta", "adagrad"])
def test_an_optimiser_steps_and_resumes_as_torchs_own(name):
    weights = [nn.Parameter(torch.tensor(X)) for _ in range(2)]
    options = {"lr": 0.1, "momentum": 0.9, "weight_decay": 0.01}
    ours = make_optimizer(name, weights[:1], **options)
    kind = getattr(torch.optim, type(ours).__name__)
    accepted = inspect.signature(kind).parameters
    theirs = kind(weights[1:], **{k: v for k, v in ours.defaults.items() if k in accepted})
    for _ in range(3):
        for optimizer, weight in zip((ours, theirs), weights, strict=True):
            optimizer.zero_grad()
            weight.sin().sum().backward()
            optimizer.step()
        assert torch.equal(*weights)
        saved, expected = ours.state_dict(), copy.deepcopy(theirs.state_dict())
        assert saved["param_groups"] == expected["param_groups"]
        torch.testing.assert_close(saved["state"], expected["state"], rtol=0, atol=0)
        ours = make_optimizer(name, weights[:1], **options)
        ours.load_state_dict(expected)


def test_a_plateau_lowers_the_rate_as_torchs_scheduler_does():
    options = {"epochs": 25, "schedule": lambda step, steps: 30.0, "plateau": 1}
    noise = Loader(X, ALL % 2)
    history = trainer(nn.Linear(3, 2), loader=noise, **options).fit(ALL[:16], ALL[16:])
    optimizer = torch.optim.SGD(nn.Linear(1, 1).parameters(), 30.0)
    oracle = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, "min", 0.5, 1, threshold=0)
    for metrics in history:
        assert metrics["lr"] == optimizer.param_groups[0]["lr"]
        oracle.step(metrics["validation_loss"])
    assert history[-1]["lr"] < 10


def test_an_epoch_of_fixed_steps_passes_over_the_samples_in_turn():
    network, seen = nn.Linear(3, 2), []
    network.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0][:, 0].tolist()))
    trainer(network, epochs=1, batch_size=5, epoch_steps=7).fit(ALL[:10])
    assert [len(batch) for batch in seen] == [5] * 7
    assert all(sorted(seen[k] + seen[k + 1]) == sorted(X[:10, 0]) for k in (0, 2, 4))
    assert seen[0] != seen[2]

"""Networks that `initialise` fits wholly."""

import pickle

import numpy as np
import pytest
import torch

from manifoldnorm import UserError
from manifoldnorm.models import SPD
from manifoldnorm.models.networks import MDM, ConnectomeNet, Tangent, Task, TrainingSet

TASK = Task("spd", (1, 3, 3), 2)


@pytest.mark.parametrize("kind", [MDM, Tangent, ConnectomeNet])
def test_it_runs_only_once_fitted_or_loaded(kind):
    x = SPD(3).sample(torch.eye(3), 0.3, 12, 1, generator=torch.Generator().manual_seed(0))
    rows, none = np.arange(12), np.zeros(12, int)
    fitted, loaded = kind(TASK), torch.nn.Sequential(kind(TASK))
    with pytest.raises(UserError, match=f"{kind.__name__} is not fitted: call its initialise"):
        fitted(x)

    fitted.initialise(
        TrainingSet(x.__getitem__, TASK.shape, rows, rows % 2, np.ones(12), none, none)
    )
    loaded.load_state_dict(torch.nn.Sequential(fitted).state_dict())
    assert fitted(x).any() and torch.equal(loaded(x), fitted(x))

    del fitted.is_fitted  # as earlier pickles have it
    assert torch.equal(pickle.loads(pickle.dumps(fitted))(x), loaded(x))

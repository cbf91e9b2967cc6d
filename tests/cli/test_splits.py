from types import SimpleNamespace as Namespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import StratifiedKFold

from manifoldnorm.errors import UserError
from manifoldnorm.fitting.sampling import stratified_fold
from manifoldnorm.fitting.settings import SplitSettings
from manifoldnorm.fitting.splits import make_split

SEXES = np.repeat([0, 1], [228, 222])
quick = settings(max_examples=15, deadline=None, derandomize=True)


def split(labels=SEXES, families=None, fold=0, folds=10, seed=0, validation=None, **rule):
    rule = Namespace(**dict.fromkeys(SplitSettings.model_fields) | {"groups": True} | rule)
    trainer = Namespace(validation=validation, tuning=True, class_weight="balanced")
    chosen = Namespace(seed=seed, fold=fold, folds=folds, split=rule, trainer=trainer)
    columns = {} if families is None else {"group": list(families)}
    return make_split(labels, columns, "abc", chosen)


def families_of(seed):
    return np.random.default_rng(seed).integers(0, 200, len(SEXES)).astype(str)


@pytest.mark.parametrize("families", [None, families_of(0)])
def test_folds_test_every_sample_once(families):
    folds = [split(families=families, fold=fold, folds=5) for fold in range(5)]
    assert sorted(np.concatenate([fold.scored for fold in folds])) == list(range(450))
    for fold in folds:
        assert sorted([*fold.train, *fold.scored]) == list(range(450))
        assert np.abs(np.bincount(SEXES[fold.scored]) - 45).max() <= (1 if families is None else 5)


@quick
@given(st.integers(0, 999), st.sampled_from([None, 0.1, 40]), st.sampled_from([None, 0.2]))
def test_no_family_is_on_two_sides(seed, test_size, validation):
    families = families_of(seed)
    made = split(families=families, seed=seed, test_size=test_size, validation=validation)
    assert made.by == "group"
    assert not set(families[made.train]) & set(families[made.scored])


@quick
@given(st.integers(0, 999), st.sampled_from([None, 0.1]), st.booleans())
def test_validation_comes_from_the_training_part_alone(seed, test_size, grouped):
    common = {"seed": seed, "test_size": test_size, "families": families_of(1), "groups": grouped}
    tuning = split(validation=0.1, **common)
    assert sorted([*tuning.train, *tuning.scored]) == sorted(split(**common).train)


@pytest.mark.parametrize("families", [None, families_of(0)])
@pytest.mark.parametrize(("size", "counts"), [(0.1, [23, 22]), (40, [20, 20])])
def test_random_splits_are_stratified_of_the_size_asked_and_differ(families, size, counts):
    tests = [split(families=families, fold=fold, test_size=size).scored for fold in range(10)]
    assert all(np.bincount(SEXES[test]).tolist() == counts for test in tests)
    assert len({tuple(test) for test in tests}) == 10


def test_groups_larger_than_the_test_share_still_split():
    sites = (np.arange(450) % 3).astype(str)
    assert len(split(families=sites, test_size=0.1).scored) == 150


def test_the_control_shuffles_labels_the_same_way_in_every_fold():
    first, second = (split(shuffle_labels=True, fold=fold).labels for fold in (0, 1))
    np.testing.assert_array_equal(first, second)
    assert first.sum() == SEXES.sum()
    assert np.mean(first == SEXES) == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"labels": np.repeat([0, 1], [30, 4])}, "class b has 4 samples"),
        ({"families": ["x", "y"] * 225}, "2 groups"),
        ({"test_size": 450}, "nothing to train on"),
        ({"validation": 9999}, "nothing to train on"),
    ],
)
def test_an_impossible_split_is_refused(arguments, cause):
    with pytest.raises(UserError, match=cause):
        split(**arguments)


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.integers(0, 2**32 - 1), st.integers(2, 10), st.lists(st.integers(10, 40), min_size=1))
def test_folds_are_scikit_learns(seed, folds, counts):
    labels = np.random.default_rng(seed).permutation(np.repeat(3 * np.arange(len(counts)), counts))
    theirs = StratifiedKFold(folds, shuffle=True, random_state=seed).split(labels, labels)
    for fold, (_, test) in enumerate(theirs):
        assert np.array_equal(stratified_fold(labels, None, fold, folds, seed).nonzero()[0], test)


@quick
@given(st.integers(0, 999), st.sampled_from([None, 0.2]))
def test_smaller_training_sets_lie_within_larger_ones_and_move_no_other_sample(seed, validation):
    families = families_of(seed)
    *smaller, whole = (
        split(families=families, seed=seed, validation=validation, train_size=size)
        for size in (20, 0.5, 1)
    )
    assert np.abs(np.bincount(SEXES[smaller[0].train]) - 10).max() <= 1
    assert (len(smaller[0].train), len(smaller[1].train)) == (20, round(len(whole.train) / 2))
    assert set(smaller[0].train) < set(smaller[1].train) < set(whole.train)
    assert all(np.array_equal(made.scored, whole.scored) for made in smaller)


@pytest.mark.parametrize(("size", "words"), [(406, "more than the 405"), (0.001, "train_size")])
def test_an_impossible_training_size_is_named(size, words):
    with pytest.raises(UserError, match=words):
        split(train_size=size)

"""Each way to save a study gives the same matrices, or a line that names the cause."""

import re

import hdf5storage
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat
from sklearn.covariance import ledoit_wolf

from manifoldnorm.data_prep import UserError, prepare
from manifoldnorm.data_prep.connectomes import own_connectomes
from manifoldnorm.data_prep.connectomes.files import holds_connectomes
from manifoldnorm.data_prep.connectomes.grids import Grid, read_grid
from manifoldnorm.data_prep.connectomes.matrices import Connectomes
from manifoldnorm.data_prep.connectomes.region_names import read_region_names

NAMES = [f"Region {letter}" for letter in "ABCDEFGHIJKLMNOP"]


def series(seed=0, length=12):
    rng = np.random.default_rng(seed)
    return (rng.normal(size=(length, 16)) + rng.normal(size=(length, 1))).round(5)


def frame(seed=0, length=12):
    return pd.DataFrame(series(seed, length), columns=NAMES)


def maker(holds="series", shrinkage="auto"):
    return Connectomes(holds, False, shrinkage, 16, NAMES)


def study(folder, name="sub-{:02}_timeseries.tsv", table="participants.tsv"):
    for k in range(1, 5):
        (path := folder / name.format(k)).parent.mkdir(parents=True, exist_ok=True)
        frame(k, 10 + 2 * k).to_csv(path, sep="\t", index=False)
    rows = ["participant_id\tgroup\tage\tSite", "4\tb\t9.5\tY", "3\ta\t30.1\tY", "2\tb\t22.7\tX"]
    (folder / table).write_text("\n".join([*rows, "1\ta\t41.2\tX", "9\ta\t5\tZ"]))
    return folder


X, TABLE = series(), frame()
LABELS = [str(10 * k + 1) for k in range(16)]
SAVED = {
    "abide.1D": (
        lambda p: np.savetxt(p, X, "%.5f", "\t", header="\t#".join(LABELS), comments="#"),
        LABELS,
    ),
    "xcpd.tsv": (lambda p: TABLE.to_csv(p, sep="\t", index=False), NAMES),
    "indexed.csv": (TABLE.to_csv, NAMES),
    "german.csv": (lambda p: TABLE.to_csv(p, sep=";", decimal=",", encoding="utf-8-sig"), NAMES),
    "r.txt": (lambda p: TABLE.to_csv(p, sep=" ", index_label=False, quoting=2), NAMES),
    "clock.csv": (lambda p: TABLE.to_csv(p, index_label="Time (s)"), NAMES),
    "titled.csv": (
        lambda p: p.write_text("Rest, 2 s\n\n" + TABLE.to_csv(index=False) + ",,\n"),
        NAMES,
    ),
    "labels.csv": (lambda p: pd.DataFrame(X, columns=LABELS).to_csv(p, index=False), LABELS),
    "unnamed.csv": (lambda p: pd.DataFrame(X).to_csv(p, index=False), None),
    "unnamed_indexed.csv": (pd.DataFrame(X).to_csv, None),
    "headless_indexed.csv": (lambda p: TABLE.to_csv(p, header=False), None),
    "headless_clock.txt": (lambda p: np.savetxt(p, np.c_[0.72 * np.arange(12), X]), None),
    "numpy.txt": (lambda p: np.savetxt(p, X, header="made by a masker"), None),
    "dpabi.txt": (lambda p: np.savetxt(p, X, "%16.7e", "\t", "\t\r\n"), None),
    "array.npy": (lambda p: np.save(p, X), None),
    "old.mat": (lambda p: savemat(p, {"ROISignals": X, "TR": 2.0}), None),
    "new.mat": (lambda p: hdf5storage.savemat(str(p), {"ROISignals": X}), None),
}


@pytest.mark.parametrize("name", SAVED)
def test_series_are_read_as_they_were_saved(tmp_path, name):
    save, names = SAVED[name]
    save(tmp_path / name)
    grid = read_grid(tmp_path / name)
    np.testing.assert_allclose(grid.values, X)
    assert grid.columns == names


@pytest.mark.parametrize("length", [12, 16, 90])
def test_series_give_scikit_learns_ledoit_wolf_in_any_unit(length):
    x = series(length=length)
    expected = ledoit_wolf((x - x.mean(0)) / x.std(0))[0]
    found = maker().convert(Grid(x * np.geomspace(1e-9, 1e6, 16) + np.geomspace(1e-6, 1e9, 16)))
    np.testing.assert_allclose(found, expected, atol=1e-9)


@pytest.mark.parametrize("gap", [0, 731.1, np.nan, "absent"])
def test_a_lost_region_and_censored_volumes_leave_the_others_alone(tmp_path, gap):
    table = TABLE.iloc[:, 1:] if gap == "absent" else TABLE.assign(**{NAMES[0]: gap})
    table = table.reindex([-1, *range(5), -2, *range(5, 12)]).iloc[:, ::-1]
    table.to_csv(tmp_path / "a.tsv", sep="\t", index=False, na_rep="n/a")
    expected = np.eye(16)
    expected[1:, 1:] = ledoit_wolf(((X - X.mean(0)) / X.std(0))[:, 1:])[0]
    np.testing.assert_allclose(maker().read(tmp_path / "a.tsv"), expected, atol=1e-9)


R = TABLE.assign(**{NAMES[0]: 0}).corr()
HOLLOW = R - np.eye(16)
MATRICES = {
    "xcpd": ("covariances", R.to_csv(sep="\t", index_label="Node", na_rep="n/a")),
    "pandas": ("covariances", R.to_csv()),
    "sorted, with totals": ("covariances", pd.concat([R[::-1], R.agg(["sum"])]).to_csv()),
    "an empty row": ("covariances", R.to_csv() + "," * 16),
    "no index": ("covariances", R.to_csv(index=False)),
    "covariance": ("covariances", TABLE.assign(**{NAMES[0]: 0}).cov().to_csv()),
    "rounded": ("covariances", R.round(3).to_csv()),
    "triangle": ("covariances", R.where(np.tri(16, dtype=bool)).to_csv()),
    "no diagonal": ("correlations", HOLLOW.to_csv()),
    "fisher": ("fisher-z", (np.arctanh(HOLLOW) + np.diag([np.inf] * 16)).to_csv()),
}


@pytest.mark.parametrize("form", MATRICES)
def test_a_singular_matrix_gives_what_its_series_give(tmp_path, form):
    holds, text = MATRICES[form]
    (tmp_path / "a.csv").write_text(text)
    found = maker(holds, 0.1).read(tmp_path / "a.csv")
    np.testing.assert_allclose(
        found, maker("series", 0.1).convert(Grid(X * (np.arange(16) > 0))), atol=1e-3
    )
    assert np.linalg.eigvalsh(found)[0] > 0.0999


@pytest.mark.parametrize(
    ("holds", "text", "cause"),
    [
        ("covariances", HOLLOW.to_csv(), "data.holds=fisher-z"),
        ("covariances", R.where(R > 0.6, 0).to_csv(), "indefinite"),
        ("covariances", TABLE.to_csv(), "no symmetric matrix"),
        ("series", R.to_csv(), "the study holds time series"),
        ("series", TABLE.replace(X[2, 3], np.nan).to_csv(), "time point 3 of region 4"),
        ("series", TABLE.replace(X[2, 3], "oops").to_csv(), "line 4: 'oops'"),
        ("series", TABLE.replace(X[0, 0], "#NUM!").to_csv(index=False), "point 1 of region 1"),
        ("series", TABLE.to_csv()[:-40], "line 13"),
        ("series", TABLE[:5].to_csv(), "5 time points"),
        ("series", (TABLE * 0).to_csv(), "no two regions"),
        ("series", TABLE.rename(columns={NAMES[1]: "Other"}).to_csv(), "lacks (Other)"),
        ("series", TABLE.T.to_csv(header=False, index=False), "transpose it"),
        ("series", "", "no numbers"),
    ],
    ids=range(13),
)
def test_a_faulty_file_is_named_with_the_cause(tmp_path, holds, text, cause):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(UserError, match=r"a\.csv.*" + re.escape(cause)):
        maker(holds).read(tmp_path / "a.csv")


@pytest.mark.parametrize(
    "name",
    [
        "sub-{0:02}/ses-2/func/sub-{0:02}_ses-2_task-rest_seg-4S156_stat-mean_timeseries.tsv",
        "UM_1_{:07}_rois_cc3.1D",
        "ROISignals_subj{}.txt",
        "{}/signals.csv",
    ],
)
def test_files_are_joined_to_the_table_by_id(tmp_path, name):
    folder = study(tmp_path / "study", name)
    (folder / "README.txt").write_text("Four people")
    assert holds_connectomes(folder)
    data = prepare(own_connectomes(folder), tmp_path / "data")
    assert data.labels.tolist() == [0, 1, 0, 1]
    assert data.manifest.columns == {"site": [*"XXYY"]}
    assert data.manifest.settings["channels"] == NAMES
    np.testing.assert_allclose(data.read([2])[0, 0], maker().convert(Grid(series(3, 16))), 1e-6)


def test_a_sites_number_is_not_taken_for_an_id(tmp_path):
    study(tmp_path, "site2/scan_{}.tsv")
    (tmp_path / "site9").mkdir()
    (tmp_path / "site2/scan_4.tsv").rename(tmp_path / "site9/scan_4.tsv")
    assert own_connectomes(tmp_path).ids == [*"1234"]
    (tmp_path / "site9/scan_4.tsv").rename(tmp_path / "site9/scan_5.tsv")
    with pytest.raises(UserError, match="no group for scan_5"):
        own_connectomes(tmp_path)


def test_a_subjects_runs_stay_together_and_two_atlases_need_a_pattern(tmp_path):
    for name in ("run-1_seg-A_timeseries", "run-2_seg-A_timeseries", "run-1_motion"):
        study(tmp_path, f"sub-{{}}_{name}.tsv")
    recipe = own_connectomes(tmp_path, label="age", target="number")
    assert recipe.columns["subject"] == [f"sub-{k}" for k in "11223344"]
    assert recipe.labels[:3] == [41.2, 41.2, 22.7]
    study(tmp_path, "sub-{}_run-1_seg-B_timeseries.tsv")
    with pytest.raises(UserError, match="both of subject") as refusal:
        own_connectomes(tmp_path)
    pattern = re.search("'(.*)'", str(refusal.value))[1]
    assert own_connectomes(tmp_path, pattern=pattern).ids == recipe.ids


def test_unlabelled_and_faulty_subjects_are_named_and_the_others_kept(tmp_path):
    folder = study(tmp_path / "study")
    TABLE.to_csv(folder / "sub-05_timeseries.tsv")
    with pytest.raises(UserError, match=r"no group for sub-05.*skip_unlabelled"):
        own_connectomes(folder)
    (folder / "sub-01_timeseries.tsv").write_text("")
    with pytest.raises(UserError, match=r"01: .*sub-01_timeseries.tsv .*\n.*other 3 are kept"):
        prepare(own_connectomes(folder, skip_unlabelled=True), tmp_path / "data")
    assert own_connectomes(folder, exclude=["1", "sub-05"]).ids == ["sub-02", "sub-03", "sub-04"]


def test_arrays_of_regions_by_time_are_refused_until_transposed_and_can_be_named(tmp_path):
    folder = study(tmp_path / "study")
    for k in range(1, 5):
        (folder / f"sub-{k:02}_timeseries.tsv").unlink()
        np.save(folder / f"{k}.npy", series(k, 20 + k).T)
    with pytest.raises(UserError, match=r"data\.transpose=true"):
        own_connectomes(folder)
    pd.DataFrame({"index": range(16), "name": NAMES}).to_csv(atlas := folder / "7.tsv", sep="\t")
    recipe = own_connectomes(folder, transpose=True, regions=atlas)
    assert (recipe.shape, recipe.settings["channels"]) == ((1, 16, 16), NAMES)


@pytest.mark.parametrize(
    ("text", "header"),
    [
        ("V1\n\nArea 4, left\r\nPCC\n", None),
        ("name\nV1\nArea 4, left\nPCC", ["a", "b", "c"]),
        ("My atlas\n\nLabel;Network\nV1;visual\nArea 4, left;motor\nPCC;default", None),
        ("index\tname\n2\tArea 4, left\n0\tBackground\n10\tPCC\n1\tV1", None),
        ("index\tname\n0\tV1\n1\tArea 4, left\n2\tPCC", None),
        ('ID,name\n5,"Area 4, left"\n6,Absent\n7,PCC\n9,V1', ["9", "5", "7"]),
    ],
)
def test_regions_get_their_own_names(tmp_path, text, header):
    (tmp_path / "atlas").write_text(text)
    assert read_region_names(tmp_path / "atlas", 3, header) == ["V1", "Area 4, left", "PCC"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("", "has 0 entries"), ("b\na\nc", "has b where the connectomes have a"), ("1\ta", "header")],
)
def test_names_that_would_land_on_other_regions_are_refused(tmp_path, text, cause):
    (tmp_path / "atlas").write_text(text)
    with pytest.raises(UserError, match=f"atlas.*{cause}"):
        read_region_names(tmp_path / "atlas", 3, [*"abc"])


def test_fishers_z_with_a_clipped_diagonal_is_not_taken_for_covariances(tmp_path):
    for k, path in enumerate(study(tmp_path).glob("sub-*")):
        np.arctanh(frame(k).corr().clip(upper=0.9999)).to_csv(path, sep="\t")
    with pytest.raises(UserError, match=r"5\.0 along their diagonals.*data\.holds=fisher-z"):
        own_connectomes(tmp_path)
    for k, path in enumerate(tmp_path.glob("sub-*")):
        (2 * frame(k)).cov().to_csv(path, sep="\t")
    assert own_connectomes(tmp_path).settings["connectomes"]["holds"] == "covariances"


def test_a_folder_of_eeg_is_not_taken_for_connectomes(tmp_path):
    study(tmp_path, "sub-{}_events.tsv")
    savemat(tmp_path / "sub-1.mat", {"X": np.ones((9, 4, 50)), "y": np.ones(9)})
    assert not holds_connectomes(tmp_path)
    (tmp_path / "sub-1.mat").rename(tmp_path / "sub-1.edf")
    assert not holds_connectomes(tmp_path)

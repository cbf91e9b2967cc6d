"""Diffusion data through `mnorm`."""

from manifoldnorm.data_prep import PreparedSet
from manifoldnorm.data_prep.dmri import Preprocessing
from manifoldnorm.data_prep.dmri.hcp import hcp_scan


def test_a_bad_subject_stops_training_until_it_is_excluded(mnorm, hcp_root):
    data = ["data=hcp", f"data.root={hcp_root}", f"data.labels={hcp_root}/table.csv", "data.size=3"]
    hcp_scan(hcp_root / "100307").bvals.write_text("0 1 2 3")
    failed = mnorm("prepare-data", *data)
    assert failed.code == 2
    assert "100307/T1w/Diffusion/bvals: no weighted volumes" in failed.err
    refused = mnorm("train", "model=resnet34", *data)
    assert refused.code == 2
    assert "only partly prepared" in refused.err
    done = mnorm("prepare-data", *data, "data.exclude=100307")
    assert PreparedSet(done.out.strip()).manifest.ids == ["100206", "100408", "100610"]


def test_the_configs_defaults_are_the_librarys(mnorm):
    done = mnorm("prepare-data", "data=phantom", "data.per_class=1", "data.size=[2,3,4]")
    stored = PreparedSet(done.out.strip()).manifest.settings["preprocessing"]
    assert Preprocessing.parse(stored) == Preprocessing(size=(2, 3, 4))


def test_bids_asks_for_its_root(mnorm):
    assert "data.root has no default" in mnorm("prepare-data", "data=bids").err
    assert "holds no diffusion scan" in mnorm("prepare-data", "data=bids", "data.root=.").err

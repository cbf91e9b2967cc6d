import numpy as np
import pytest
from dmri.scans import fibre_signal, save_image, save_scan


@pytest.fixture
def hcp_root(tmp_path):
    """Four subjects in HCP's layout, and a table with one more row than there are scans."""
    root = tmp_path / "hcp"
    for seed, subject in enumerate(("100206", "100307", "100408", "100610")):
        folder = root / subject / "T1w" / "Diffusion"
        save_scan(folder, fibre_signal(seed=seed))
        save_image(folder / "nodif_brain_mask.nii.gz", np.ones((4, 5, 6), np.float32))
    (root / "table.csv").write_text(
        "Subject,Release,Gender,Age\n100004,S900,M,22-25\n100206,S900,M,26-30\n"
        "100307,Q1,F,26-30\n100408,Q3,M,31-35\n100610,S900,F,36+\n"
    )
    return root

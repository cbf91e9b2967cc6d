"""How fast diffusion scans become ODFs: against DIPY, and against merely inflating the file.

    python scripts/benchmarks/dmri.py [--scratch FOLDER]

It writes an image of HCP's size (1.3 GB) to a temporary folder, and deletes it afterwards.
"""

import argparse
import multiprocessing
import os
import re
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import nibabel as nib
import numpy as np
from dipy.core.gradients import gradient_table
from dipy.data import get_sphere
from dipy.reconst.shore import ShoreModel
from isal import igzip
from threadpoolctl import threadpool_limits

from manifoldnorm.data_prep import prepare
from manifoldnorm.data_prep.dmri import Preprocessing, Scan
from manifoldnorm.data_prep.dmri.gradients import read_gradients
from manifoldnorm.data_prep.dmri.hcp import hcp, hcp_scan
from manifoldnorm.data_prep.dmri.odf import odf_fit
from manifoldnorm.data_prep.dmri.phantom import write_scan

HCP_SHAPE = (145, 174, 145)
SUBJECTS = ("100001", "100002")


def benchmark(scratch: Path | None = None) -> dict[str, dict[str, float]]:
    """Both measurements, with times in seconds. `scratch` needs 1.5 GB."""
    with TemporaryDirectory(dir=scratch) as name:
        folder = Path(name)
        small, _ = write_scan(folder, index=0, seed=0, shape=(34, 34, 34))
        write_hcp_size(small, folder / "hcp")
        return {"region": time_region(small), "subject": time_subject(folder / "hcp")}


def time_region(scan: Scan) -> dict[str, float]:
    """A 32³ region of 288 volumes, in memory. Both sides build their model each time."""
    signal = np.ascontiguousarray(nib.load(scan.dwi).dataobj[1:-1, 1:-1, 1:-1])
    gradients = read_gradients(scan.bvals, scan.bvecs)
    inside = np.ones(signal.shape[:3], bool)

    def ours() -> np.ndarray:
        return odf_fit(gradients, Preprocessing())(signal.reshape(inside.size, -1), inside)[0]

    def dipy() -> np.ndarray:
        model = ShoreModel(gradient_table(gradients.bvals, bvecs=gradients.bvecs))
        return model.fit(signal).odf(get_sphere(name="symmetric362"))

    with threadpool_limits(1):  # as in `odf_volume` and `prepare`
        our_time, field = timed(ours, 15)
    with threadpool_limits(2):
        dipy_time, odfs = timed(dipy, 3)
    density = odfs.clip(min=0)
    expected = np.sqrt(density / density.sum(axis=-1, keepdims=True))
    return {
        "ours": our_time,
        "dipy": dipy_time,
        "speed_up": dipy_time / our_time,
        "largest_difference": float(abs(field - expected).max()),
    }


def time_subject(root: Path) -> dict[str, float]:
    """Whole subjects, from `.nii.gz` to a stored volume and picture, in a process of their own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_time_subject, root).result()


def _time_subject(root: Path) -> dict[str, float]:
    image = hcp_scan(root / SUBJECTS[0]).dwi

    def inflate() -> None:
        buffer = bytearray(1 << 20)
        with igzip.open(image) as file:
            while file.readinto(buffer):
                pass

    def subjects(count: int) -> None:
        with TemporaryDirectory(dir=root.parent) as store:
            prepare(hcp(root, root / "subjects.csv", subjects=count, workers=count), Path(store))

    inflating, one = timed(inflate, 3)[0], timed(lambda: subjects(1), 3)[0]
    peak = _peak_gigabytes()
    return {
        "file_gb": image.stat().st_size / 1e9,
        "inflate": inflating,
        "one_subject": one,
        "ratio": one / inflating,
        "peak_gb": peak,
        "two_subjects_at_once": timed(lambda: subjects(2), 3)[0],
    }


def write_hcp_size(small: Scan, root: Path) -> None:
    """Tiles a simulated scan over a head-sized ellipsoid, with zeros outside as in HCP's files.

    A little noise keeps the tiles from repeating, so that the file compresses as theirs do.
    """
    source = nib.load(small.dwi)
    tile = np.asarray(source.dataobj)[1:-1, 1:-1, 1:-1]
    axes = np.meshgrid(*(np.linspace(-1, 1, n) for n in HCP_SHAPE), indexing="ij", sparse=True)
    head = np.asfortranarray(sum(axis**2 for axis in axes) < 0.88**2)
    z, y, x = np.nonzero(head.T)
    rng = np.random.default_rng(0)
    scan = hcp_scan(root / SUBJECTS[0])
    scan.dwi.parent.mkdir(parents=True)
    header = source.header.copy()
    header.set_data_shape((*HCP_SHAPE, tile.shape[3]))
    header.set_data_offset(352)
    volume = np.zeros(HCP_SHAPE[::-1], np.float32)
    with igzip.open(scan.dwi, "wb", compresslevel=1) as file:
        file.write(header.binaryblock + bytes(4))
        for values in tile.T:
            volume[head.T] = values[z % 32, y % 32, x % 32] + rng.random(len(x), np.float32)
            file.write(volume.data.cast("B"))
    nib.save(nib.Nifti1Image(head.astype(np.float32), source.affine), scan.mask)
    os.link(small.bvals, scan.bvals)
    os.link(small.bvecs, scan.bvecs)
    (root / SUBJECTS[1]).symlink_to(SUBJECTS[0])
    (root / "subjects.csv").write_text("Subject,Gender\n{},F\n{},M\n".format(*SUBJECTS))


def timed(function: Callable[[], Any], repeats: int) -> tuple[float, Any]:
    """The median time of `function`, which leaves out one-off imports, and its result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return median(times), result


def _peak_gigabytes() -> float:
    # Not getrusage, whose peak a new process inherits from its parent.
    status = Path("/proc/self/status")
    peak = re.search(r"VmHWM:\s*(\d+)", status.read_text()) if status.exists() else None
    return int(peak[1]) * 1024 / 1e9 if peak else float("nan")


def describe(results: dict[str, dict[str, float]]) -> str:
    """The results as a Markdown table."""
    region = (
        "| ODFs of a 32³ region, 288 volumes | {ours:.3f} s | DIPY's SHORE: {dipy:.1f} s "
        "| {speed_up:.0f}× as fast, equal to {largest_difference:.0e} |"
    )
    subject = (
        "| one HCP-size subject ({file_gb:.1f} GB) | {one_subject:.2f} s, {peak_gb:.2f} GB "
        "| inflating with ISA-L: {inflate:.2f} s | {ratio:.2f}× as long |\n"
        "| two such subjects at once | {two_subjects_at_once:.2f} s | | |"
    )
    rows = [region.format(**results["region"]), subject.format(**results["subject"])]
    return "\n".join(["| task | ours | against | result |", "|---|---|---|---|", *rows])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--scratch", type=Path, help="where to put the temporary folder")
    print(describe(benchmark(parser.parse_args().scratch)))

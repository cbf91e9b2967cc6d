"""The CNN stage's batch norm, shared by two processes."""

import subprocess
import sys

import torch
from torch import distributed, multiprocessing
from torch.testing import assert_close

from manifoldnorm.models import synchronize_batch_norms
from manifoldnorm.models.networks import LSTM, Task


def outcome(rows, shared):
    """The gradients and running statistics that some rows of one batch give."""
    torch.manual_seed(0)
    network = LSTM(Task("clips", (6, 12, 12), 2)).double()
    clips = torch.randint(256, (3, 6, 12, 12), dtype=torch.uint8)
    (synchronize_batch_norms(network) if shared else network)(clips[rows]).square().sum().backward()
    gradients = torch.cat([parameter.grad.flatten() for parameter in network.parameters()])
    if shared:
        distributed.all_reduce(gradients)
    return gradients, list(network.buffers())


def compare(rank, store):
    torch.set_num_threads(1)
    distributed.init_process_group("gloo", f"file://{store}", rank=rank, world_size=2)
    for cut in (2, 3):  # the second leaves a rank empty
        assert_close(outcome((slice(cut), slice(cut, 3))[rank], True), outcome(slice(3), False))
    distributed.destroy_process_group()


def test_uneven_and_empty_shards_match_one_process(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")
    subprocess.run([sys.executable, __file__, tmp_path / "store"], check=True, timeout=600)


if __name__ == "__main__":
    multiprocessing.start_processes(compare, (sys.argv[1],), nprocs=2, start_method="fork")

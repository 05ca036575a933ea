import os
import subprocess
import sys

# Rank 1 goes straight to the barrier: a collective started by rank 0's display would hang or fail.
RANK = """
import sys, datetime, torch, torch.distributed as dist
from torch.distributed.tensor import DTensor, Shard, init_device_mesh
import jupyter_tensorview as tv

rank, store = int(sys.argv[1]), sys.argv[2]
patience = datetime.timedelta(seconds=120)
dist.init_process_group("gloo", f"file://{store}", patience, world_size=2, rank=rank)
mesh = init_device_mesh("cpu", (2,))
tensor = DTensor.from_local(torch.full((1, 2), rank + 5.0), mesh, [Shard(0)])
if rank == 0:
    tv.view(tensor, trailer="full", stats="exact")._repr_mimebundle_()
    tv.view({"weight": tensor})._repr_mimebundle_()
    tv.print(tensor)
dist.barrier()
assert tensor.full_tensor().tolist() == [[5, 5], [6, 6]]
dist.destroy_process_group()
"""


def test_one_rank_alone_shows_its_placements_and_its_shard(tmp_path):
    loopback = {**os.environ, "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    command = [sys.executable, "-c", RANK]
    ranks = [
        subprocess.Popen(
            [*command, rank, tmp_path / "store"], stdout=subprocess.PIPE, text=True, env=loopback
        )
        for rank in "01"
    ]
    try:
        printed = [rank.communicate(timeout=200)[0] for rank in ranks]
    finally:
        for rank in ranks:
            rank.kill()
    assert [rank.returncode for rank in ranks] == [0, 0]
    assert printed[0].splitlines()[-6:] == [
        "DTensor(..., size=(2, 2))",
        "[ CPUFloatType{2,2}, placements: (Shard(dim=0)), mesh: (2,) ]",
        "values unavailable: gathering them needs every rank; .to_local() is this rank's shard",
        "local shard on rank 0:",
        "  tensor([[5., 5.]])",
        "  [ CPUFloatType{1,2} ]",
    ]

"""A saved run holds only what the call read."""

import jax.numpy as jnp
import pytest
import torch
from torch import nn

import jupyter_tensorview as tv

DATA = torch.randn(50, 4, generator=torch.Generator().manual_seed(0))
LAYER = nn.Linear(4, 4)


def saved(run, folder):
    run.save(folder / "run.safetensors")
    return (folder / "run.safetensors").read_bytes(), tv.load(folder / "run.safetensors")


@pytest.mark.parametrize(
    "batch_of",
    [
        lambda data: data[5:7],
        lambda data: data.view(25, 2, 4)[2:4].flatten(0, 1)[1:3],
        lambda data: data[torch.tensor([5, 6])],
        lambda data: data.T[:, 5:7].T,
        lambda data: data.split(1)[5].expand(3, 4),
        lambda data: torch.from_numpy(data.numpy()[5:7]),
    ],
)
def test_the_rest_of_a_dataset_is_left_out(batch_of, tmp_path):
    run = tv.record(lambda data: LAYER(batch_of(data)), DATA.clone())
    contents, loaded = saved(run, tmp_path)
    assert not any(number.numpy().tobytes() in contents for number in DATA[7:].flatten())
    assert DATA[5, 0].numpy().tobytes() in contents
    assert torch.equal(loaded["output"], run.output) and tv.compare(loaded, run)
    with pytest.raises(LookupError, match="did not read all of it"):
        loaded["data"]


@pytest.mark.jax_graphs
@pytest.mark.parametrize("rows", [slice(5, 7), 5, jnp.array([5, 6])], ids=str)
def test_the_rest_of_a_jax_array_is_left_out(rows, tmp_path):
    data = jnp.asarray(DATA.numpy())
    contents, _ = saved(tv.record(lambda: data[rows].sum()), tmp_path)
    assert DATA[5].numpy().tobytes() in contents and DATA[9].numpy().tobytes() not in contents


def test_a_tensor_that_is_read_in_parts_stays_whole(tmp_path):
    _, loaded = saved(tv.record(lambda x: torch.mul(*x.chunk(2, -1)), DATA), tmp_path)
    assert torch.equal(loaded["x"], DATA)


@pytest.mark.parametrize("rows", [slice(5, 7), torch.tensor([5, 6])], ids=str)
def test_a_nan_in_the_batch_is_still_the_datasets(rows, tmp_path):
    data = DATA.index_fill(0, torch.tensor(5), torch.nan)
    _, loaded = saved(tv.record(lambda data: LAYER(data[rows]), data), tmp_path)
    assert loaded.culprit.op == "argument data"


def test_no_folder_is_named(tmp_path):
    def function(x):
        raise ValueError(f'File "{__file__}", line 3: {LAYER(x).shape}')

    contents, loaded = saved(tv.record(function, DATA), tmp_path)
    assert b"test_privacy.py" in contents and b"recording" not in contents
    assert 'File "test_privacy.py", line 3' in str(loaded.error)


def test_another_kind_of_file_is_not_overwritten(tmp_path):
    (tmp_path / "run.safetensors").write_bytes(b"the only copy of some weights")
    with pytest.raises(FileExistsError, match="not a saved run"):
        saved(tv.record(LAYER, DATA), tmp_path)

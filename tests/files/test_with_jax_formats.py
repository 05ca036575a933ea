"""What flax and Orbax write."""

import shutil

import jax.numpy as jnp
import numpy as np
import orbax.checkpoint as ocp
import pytest
from flax import serialization

import jupyter_tensorview as tv

from .test_checkpoints import arrays, assert_matches_only_its_twin, opened
from .test_refusals import refusal


def tree(changed=False):
    first, second, last = arrays(changed).values()
    return {
        "dense": {"kernel": jnp.asarray(first, jnp.bfloat16), "bias": second},
        "last": last,
        "count": jnp.int32(3),
    }


def msgpack(folder, changed):
    (folder / "checkpoint_7").write_bytes(serialization.to_bytes(tree(changed)))
    return folder / "checkpoint_7"


def standard(folder, changed):
    with ocp.StandardCheckpointer() as checkpointer:
        checkpointer.save(folder / "7", tree(changed))
    return folder / "7"


def zarr3_without_ocdbt(folder, changed):
    handler = ocp.PyTreeCheckpointHandler(use_ocdbt=False, use_zarr3=True)
    ocp.Checkpointer(handler).save(folder / "7", tree(changed))
    return folder / "7"


def managed(folder, changed):
    with ocp.CheckpointManager(folder) as manager:
        manager.save(7, args=ocp.args.StandardSave(tree(changed)))
    return folder / "7"


@pytest.mark.parametrize("write", [msgpack, standard, zarr3_without_ocdbt, managed])
def test_a_layout_has_what_was_saved_and_matches_no_changed_copy(tmp_path, write):
    assert_matches_only_its_twin(tmp_path, write)
    loaded = opened(tmp_path / "d", write)
    tv.assert_close(loaded, tree(), rtol=0, atol=0)
    np.testing.assert_array_equal(loaded["last"][3:20:5, 7], tree()["last"][3:20:5, 7])


def test_the_items_of_a_step_and_their_python_values(tmp_path):
    state = {"step": 3, "name": "run", "moments": [np.ones(2), None], "empty": {}}
    items = {"state": ocp.args.PyTreeSave(state), "config": ocp.args.JsonSave({"lr": 0.1})}
    with ocp.CheckpointManager(tmp_path) as manager:
        manager.save(1, args=ocp.args.Composite(**items))
    tv.assert_close(tv.load(tmp_path / "1"), {"config": {"lr": 0.1}, "state": state})


def test_lost_data_is_not_read_as_zeros(tmp_path):
    folder = zarr3_without_ocdbt(tmp_path, False)
    shutil.rmtree(folder / "last/c")
    with pytest.raises(ValueError, match="truncated or damaged"):
        np.asarray(tv.load(folder)["last"])
    path = msgpack(tmp_path, False)
    path.write_bytes(path.read_bytes()[:-9])
    assert "truncated" in refusal(path)

"""The lint check that keeps private framework calls in the compat packages."""

import pytest

from scripts.check_private_calls import problems_in

OURS = "class Ours:\n    def __init__(self, other):\n        self._kept = other._kept\n"


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("torch._C.Graph", "_C"),
        ("getattr(tensor, '_version', None)", "_version"),
        ("import torch._dynamo", "torch._dynamo"),
        ("from jax._src import core", "jax._src.core"),
        ("from torch.utils import _pytree", "torch.utils._pytree"),
        ("sys.modules.get('jax._src.config')", "jax._src.config"),
    ],
)
def test_a_private_name_is_allowed_only_in_compat(tmp_path, line, name):
    (tmp_path / "compat").mkdir()
    for path in ("compat/calls.py", "reader.py"):
        (tmp_path / path).write_text(f"{line}\n{OURS}row._asdict(), row.__dict__\n")
    assert list(problems_in(tmp_path)) == [f"reader.py:1: {name} belongs in compat/"]

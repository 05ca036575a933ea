"""A new user's first minutes, in an environment that has only the wheel and its requirements."""

import importlib.util
import json
import os
import sys
from pathlib import Path

import numpy as np
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output

import jupyter_tensorview as tv

package = Path(tv.__file__).parent
extension = Path(sys.prefix, "share/jupyter/labextensions/jupyter_tensorview")
assert package.is_relative_to(sys.prefix)
assert (package / "py.typed").exists()
entry = json.loads((extension / "package.json").read_text())["jupyterlab"]["_build"]["load"]
assert (extension / entry).exists()
assert not any(map(importlib.util.find_spec, ["torch", "jax", "onnx", "scipy", "dask"]))
assert all(getattr(tv, name) for name in tv.__all__)

shell = InteractiveShell.instance()
shell.run_cell("%load_ext jupyter_tensorview").raise_error()


def shown(obj):
    data = shell.display_formatter.format(obj)[0]
    assert len(data) == 3 or isinstance(obj, dict), data["text/plain"]
    assert "tensorview" in data["text/html"], data["text/plain"]
    json.dumps(data, allow_nan=False)
    return data["text/plain"]


random = np.random.default_rng(0)
large = random.normal(size=(4, 100, 100)).astype(np.float32)
for array in (large, large[0, :2, :3], large[:0], large > 0, np.array(["a"]), np.array(2)):
    assert shown(array).startswith(f"{array!r}\n[ numpy ")
for array in (large.ravel(), large + 1j, random.integers(0, 255, (60, 60, 3), np.uint8)):
    assert "mean" in shown(array)

broken = large.copy()
broken[2, 50, 60] = np.nan
assert "[2, 50, 60]" in shown(broken)
assert "[2, 50, 60]" in shown({f"layer{number}": broken for number in range(20)})
assert "NaN" not in shown(np.ma.masked_invalid(broken))
assert shown({"w": np.eye(2)}) == (
    "{'w': array([[1., 0.],\n             [0., 1.]])\n      [ numpy float64{2,2} ]}"
)
assert tv.summarize(broken).nan_indices == ((2, 50, 60),)
assert tv.compare(broken, large).mismatched == 1
assert "[2, 50, 60]" in shown(tv.compare(broken, large))

panel = tv.controls(np.array([1 / 3]))
panel.precision.value = 2
panel._slice.value = "0"
assert str(panel.view).startswith("array(0.33)")

widget = panel._displayed().widget
assert "export" in widget._esm and widget.bundle["data"]["text/plain"] == str(panel.view)
page = Path(os.environ["IPYTHONDIR"], "page.html")
tv.view(broken).save(page)
assert page.stat().st_size > (package / "static/page.js").stat().st_size > 10_000

shell.user_ns["x"] = np.array([0.125])
with capture_output() as captured:
    shell.run_cell("%tensorview --precision 1 -{'$': x}['$']").raise_error()
    shell.run_cell("%%tensorview --trailer off\nx").raise_error()
assert captured.outputs[0].data["text/plain"].startswith("array([-0.1])")
assert captured.stdout.strip().endswith("array([0.125])")

shell.run_cell("%unload_ext jupyter_tensorview").raise_error()
assert shell.display_formatter.format(np.arange(2))[0] == {"text/plain": "array([0, 1])"}

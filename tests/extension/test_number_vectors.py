"""Python's half of the vectors that hold the browser's number format to ours."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from jupyter_tensorview.tensors.display.digits_layout import lay_out_values
from jupyter_tensorview.tensors.display.tensor_payload import digits_payload
from jupyter_tensorview.tensors.metadata import Spelling
from jupyter_tensorview.tensors.readers.numpy import describe
from jupyter_tensorview.tensors.style import PrintStyle

VECTORS = Path(__file__).parents[2] / "labextension/test/number-vectors.json"


@pytest.mark.parametrize(
    "vector", json.loads(VECTORS.read_text()), ids=lambda each: f"{each['dialect']}: {each['name']}"
)
def test_python_writes_the_vector(vector):
    parts = [list(map(float, part["values"])) for part in vector["floats"]]
    values = np.array(parts[0] if len(parts) == 1 else list(map(complex, *parts)), vector["dtype"])
    metadata = replace(describe(values), spelling=Spelling(vector["dialect"], ""))
    for precision, cells in vector["cells"].items():
        style = PrintStyle(int(precision), 1000, 3, 80, vector["sci_mode"])
        written = digits_payload(lay_out_values(values, metadata, style))
        del written["axes"]
        assert written == {"cells": cells, "floats": vector["floats"]}

"""A progress bar in a real kernel."""

import nbformat
from nbclient import NotebookClient

QUICK = """from jupyter_tensorview.tensors.scan import progress
with progress.progress(2**30) as advance:
    advance(2**30)
"""
SLOW = f"progress._SECONDS_BEFORE_A_NOTEBOOKS_BAR = 0\n{QUICK}"


def test_a_quick_pass_leaves_no_output_and_a_slow_one_no_red_box():
    cells = [nbformat.v4.new_code_cell(source) for source in (QUICK, SLOW)]
    quick, slow = NotebookClient(nbformat.v4.new_notebook(cells=cells)).execute().cells
    assert quick.outputs == []
    assert {output.name for output in slow.outputs} == {"stdout"}
    assert "reading" in slow.outputs[0].text

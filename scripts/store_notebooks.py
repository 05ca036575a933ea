"""Runs the example notebooks, or those named, and stores the outputs that nbval compares."""

import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient

FOLDER = Path(__file__).parents[1] / "notebooks"

for path in list(map(Path, sys.argv[1:])) or sorted(FOLDER.glob("*.ipynb")):
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, record_timing=False, store_widget_state=False).execute(cwd=FOLDER)
    for cell in notebook.cells:
        for output in cell.get("outputs", ()):
            # These two name objects in a kernel that has now gone.
            output.get("metadata", {}).clear()
            output.get("data", {}).pop("application/vnd.jupyter.widget-view+json", None)
    nbformat.write(notebook, path)
    print(path.name)

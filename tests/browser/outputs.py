"""Finds the parts of an output that the extension has rendered."""

import nbformat

from ..extension.payloads import bundle_of


def part(output, *names):
    """The elements that have all these short class names."""
    return output.locator("".join(f".jp-TensorView-{name}" for name in names))


def button(output, name):
    return output.get_by_role("button", name=name, exact=True)


def cell_texts(output):
    """The values in the grids of digits, row by row."""
    cells = part(output, "grid").locator("td:not(.jp-TensorView-gap):not(:empty)")
    return [text.strip() for text in cells.all_text_contents()]


def tooltip(output):
    return part(output.page, "tip")


def clipboard(output):
    return output.page.evaluate("navigator.clipboard.readText()")


def watch_errors(notebook):
    """A list that collects our uncaught errors. Jupyter and ipywidgets have some of their own."""
    errors = []

    def collect(error):
        if "/jupyter_tensorview/" in (error.stack or ""):
            errors.append(error.stack)

    notebook.page.on("pageerror", collect)
    return errors


def write_notebook(path, outputs):
    """Saves a notebook with one output in each cell: a view, or a bundle."""
    bundles = [each if isinstance(each, dict) else bundle_of(each) for each in outputs]
    cells = [
        nbformat.v4.new_code_cell(outputs=[nbformat.v4.new_output("display_data", bundle)])
        for bundle in bundles
    ]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), path)
    return path

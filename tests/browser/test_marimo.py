"""The widget in marimo, which puts it in a shadow root and has no IPython."""

import os
import socket
import subprocess
import sys
import time

import pytest
from playwright.sync_api import expect

from .lab import PATIENCE
from .outputs import button, part, tooltip

NOTEBOOK = """
import marimo

app = marimo.App()


@app.cell
def _():
    import numpy as np
    import jupyter_tensorview as tv

    x = np.arange(10**6, dtype=np.float32).reshape(1000, 1000)
    x[412, 733] = np.nan
    tv.controls(x)
    return
"""


@pytest.fixture
def url(tmp_path):
    (tmp_path / "notebook.py").write_text(NOTEBOOK)
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    folders = dict.fromkeys(("HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME"), str(tmp_path))
    command = [sys.executable, "-m", "marimo", "run", "notebook.py", "--headless", f"--port={port}"]
    environment = {**os.environ, **folders}
    process = subprocess.Popen(command, cwd=tmp_path, env=environment)
    try:
        deadline = time.monotonic() + PATIENCE
        while not is_listening(port):
            assert process.poll() is None and time.monotonic() < deadline, "marimo did not start"
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}"
    finally:
        process.terminate()
        process.wait(PATIENCE)


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def test_the_widget_explores_a_live_tensor(browser, url):
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(url)
        output = page.locator(".jp-TensorView")
        button(output, "[412, 733]").click(timeout=PATIENCE * 1000)
        expect(part(output, "readout")).to_have_text("[412, 733] = nan")
        part(output, "stage").press("ArrowDown")
        expect(part(output, "readout")).to_have_text("[413, 733] = 413733.0")
        part(output, "panel").first.hover()
        expect(tooltip(output)).to_have_css("position", "fixed")
        expect(tooltip(output)).to_have_css("background-color", "rgb(255, 255, 255)")

"""A real Jupyter server on loopback, and a browser page that drives a notebook in it."""

import fcntl
import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import nbformat
from playwright.sync_api import expect, sync_playwright

ROOT = Path(__file__).parents[2]
PATIENCE = 90  # seconds; importing torch in a new kernel is slow on a busy machine
SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "docmanager-extension/plugin": {"autosave": False},
}
NO_KERNEL = {"shouldStart": False, "canStart": False}

expect.set_options(timeout=30_000)


def chromium_path():
    """Chromium on PATH, else Debian's package when root, else (None) Playwright's own."""

    def on_path():
        return next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)

    with open(__file__) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Parallel test workers must not both install it.
        if not on_path() and shutil.which("apt-get") and os.geteuid() == 0:
            subprocess.run(["apt-get", "update", "-qq"], check=True)
            packages = ["chromium", "fonts-dejavu-core"]
            subprocess.run(["apt-get", "install", "-qqy", *packages], check=True)
        if not on_path():
            subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"], check=True)
        return on_path()


@contextmanager
def launch_browser():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium_path(), args=["--disable-gpu"]
        )
        yield browser
        browser.close()


@contextmanager
def start_server(*, extension=True, windowing=False):
    """Serves JupyterLab and Notebook 7 from a temporary folder, with nothing of the user's.

    With `windowing`, JupyterLab skips the cells out of view, as it does by default.
    """
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        (home / "notebooks").mkdir()
        tracker = {} if windowing else {"windowingMode": "none"}
        for name, values in {**SETTINGS, "notebook-extension/tracker": tracker}.items():
            _write_json(home / f"settings/@jupyterlab/{name}.jupyterlab-settings", values)
        disabled = {"disabledExtensions": {"jupyter_tensorview": not extension}}
        _write_json(home / "config/labconfig/page_config.json", disabled)
        folders = {
            "JUPYTER_CONFIG_DIR": "config",
            "JUPYTER_DATA_DIR": "data",
            "JUPYTER_RUNTIME_DIR": "runtime",
            "JUPYTERLAB_SETTINGS_DIR": "settings",
            "JUPYTERLAB_WORKSPACES_DIR": "workspaces",
            "IPYTHONDIR": "ipython",
        }
        environment = {**os.environ, **{key: str(home / name) for key, name in folders.items()}}
        environment.update(JUPYTER_TOKEN=secrets.token_hex(16), JUPYTER_PREFER_ENV_PATH="0")
        command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root"]
        command += ["--ip=127.0.0.1", "--port=0", "--LabApp.expose_app_in_browser=True"]
        command += ["--JupyterNotebookApp.expose_app_in_browser=True"]
        command += ["--LabApp.extension_manager=readonly", "--LabApp.news_url=None"]
        with open(home / "server.log", "w") as log:
            process = subprocess.Popen(
                command, cwd=home / "notebooks", env=environment, stdout=log, stderr=log
            )
        try:
            yield Server(home, _port_of(process, home), environment["JUPYTER_TOKEN"])
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(10)
            process.kill()  # After a kernel's restart, the server can hang as it exits.
            process.wait()


def _write_json(path, values):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(values))


def _port_of(process, home):
    record = home / f"runtime/jpserver-{process.pid}.json"
    deadline = time.monotonic() + PATIENCE
    while not (record.exists() and record.read_text().endswith("}")):
        if process.poll() is not None or time.monotonic() > deadline:
            raise RuntimeError("Jupyter did not start:\n" + (home / "server.log").read_text())
        time.sleep(0.1)
    return json.loads(record.read_text())["port"]


class Server:
    def __init__(self, home, port, token):
        self.folder = home / "notebooks"
        self.url = f"http://127.0.0.1:{port}"
        self.token = token
        self._numbers = count()

    def open(self, browser, cells, *, kernel=True, app="lab", width=1280, height=900, scale=1):
        """Opens a notebook made of these cell sources, or a copy of a saved one, untrusted."""
        name = f"notebook{next(self._numbers)}.ipynb"
        if isinstance(cells, Path):
            notebook = nbformat.read(cells, as_version=4)
        else:
            notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
        notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
        nbformat.write(notebook, self.folder / name)
        page = browser.new_page(
            viewport={"width": width, "height": height},
            device_scale_factor=scale,
            permissions=["clipboard-read", "clipboard-write"],
        )
        page.set_default_timeout(PATIENCE * 1000)
        return Notebook(self, page, name, kernel, app)


class Notebook:
    """One open notebook. `page` is Playwright's; `errors` collects uncaught script errors."""

    def __init__(self, server, page, name, kernel, app):
        self.server, self.page, self.path = server, page, server.folder / name
        self.errors = []
        self._preference = {} if kernel else NO_KERNEL
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        route = f"lab/workspaces/{self.path.stem}" if app == "lab" else f"notebooks/{name}"
        page.goto(f"{server.url}/{route}?token={server.token}")
        self._wait_for_app()
        if app == "lab":
            self.command("docmanager:open", path=name, kernelPreference=self._preference)
            page.evaluate("window.jupyterapp.shell.collapseLeft()")
            page.locator("#jupyterlab-splash").wait_for(state="detached")
        # Until the file has been read, the notebook holds one blank cell, which is trusted.
        page.wait_for_function("window.jupyterapp.shell.currentWidget?.context?.isReady")
        page.locator(".jp-Notebook .jp-Cell").first.wait_for()
        if kernel:
            self.wait_until_idle()

    def _wait_for_app(self):
        self.page.wait_for_function("window.jupyterapp !== undefined")
        self.page.evaluate("window.jupyterapp.restored.then(() => null)")

    def reload(self):
        """Saves, and loads the page again. The kernel, if there is one, lives on."""
        self.save()
        # A new workspace, so that the notebook opens only as we ask.
        self.page.goto(f"{self.server.url}/lab/workspaces/{secrets.token_hex(4)}")
        self._wait_for_app()
        self.command("docmanager:open", path=self.path.name, kernelPreference=self._preference)
        self.page.wait_for_function("window.jupyterapp.shell.currentWidget?.context?.isReady")

    def shut_down_kernel(self):
        self.page.evaluate("window.jupyterapp.shell.currentWidget.sessionContext.shutdown()")
        self._preference = NO_KERNEL

    def command(self, name, **arguments):
        run = "([name, args]) => window.jupyterapp.commands.execute(name, args).then(() => null)"
        self.page.evaluate(run, [name, arguments])

    def wait_until_idle(self):
        kernel = "window.jupyterapp.shell.currentWidget?.sessionContext?.session?.kernel"
        self.page.wait_for_function(f"{kernel}?.status === 'idle'")

    def run_all(self):
        self.command("notebook:run-all-cells")
        self.wait_until_idle()

    def select(self, cell):
        self.page.evaluate(
            "at => { window.jupyterapp.shell.currentWidget.content.activeCellIndex = at }", cell
        )

    def run(self, cell):
        self.select(cell)
        self.command("notebook:run-cell")

    def output(self, cell):
        """A locator for the outputs of the cell at this position."""
        return self.page.locator(".jp-Notebook .jp-Cell").nth(cell).locator(".jp-Cell-outputArea")

    def save(self):
        self.page.evaluate("window.jupyterapp.shell.currentWidget.context.save()")
        return self.path

    def set_theme(self, theme):
        """`theme` is "Light" or "Dark"."""
        self.command("apputils:change-theme", theme=f"JupyterLab {theme}")
        self.page.locator(f"body[data-jp-theme-name='JupyterLab {theme}']").wait_for(
            state="attached"
        )
        self.page.locator("#jupyterlab-splash").wait_for(state="detached")

    def close(self):
        self.page.evaluate("window.jupyterapp.serviceManager.sessions.shutdownAll()")
        self.page.context.close()

import pytest

from .lab import launch_browser, start_server


@pytest.fixture(scope="package")
def browser():
    with launch_browser() as browser:
        yield browser


@pytest.fixture(scope="package")
def server():
    with start_server() as server:
        yield server


@pytest.fixture
def open_notebook(server, browser):
    """Opens notebooks as `Server.open` does, and closes them after the test."""
    opened = []

    def open_notebook(cells, **how):
        opened.append(server.open(browser, cells, **how))
        return opened[-1]

    yield open_notebook
    for notebook in opened:
        notebook.close()

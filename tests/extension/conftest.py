import pytest

from jupyter_tensorview.notebook.requests import answer
from jupyter_tensorview.tensors.live import handles
from jupyter_tensorview.view import PAYLOAD_TYPE


@pytest.fixture
def show():
    """Displays a view as a kernel would, and gives the function by which a front end asks."""

    def show(view):
        token = view._repr_mimebundle_()[1][PAYLOAD_TYPE]["token"]
        return lambda ask, key="", **fields: answer(dict(ask=ask, key=key, token=token, **fields))

    handles.listening.set()
    yield show
    handles.listening.clear()
    handles.clear_handles()

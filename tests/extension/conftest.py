import pytest

from jupyter_tensorview import subjects
from jupyter_tensorview.notebook.requests import answer
from jupyter_tensorview.view import PAYLOAD_TYPE


@pytest.fixture
def lend():
    """Displays a view as a kernel would, and gives the function by which a front end asks."""

    def lend(view):
        token = view._repr_mimebundle_()[1][PAYLOAD_TYPE]["token"]
        return lambda ask, key="", **fields: answer(dict(ask=ask, key=key, token=token, **fields))

    subjects.listening.set()
    yield lend
    subjects.listening.clear()
    subjects.recall_loans()

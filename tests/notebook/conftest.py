import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config


@pytest.fixture
def bare_shell(tmp_path):
    config = Config({"HistoryManager": {"enabled": False}, "Completer": {"use_jedi": False}})
    shell = InteractiveShell.instance(config=config, ipython_dir=str(tmp_path))
    yield shell
    shell.extension_manager.unload_extension("jupyter_tensorview")
    shell.restore_sys_module_state()
    InteractiveShell.clear_instance()


@pytest.fixture
def shell(bare_shell):
    bare_shell.run_cell("%load_ext jupyter_tensorview\nimport numpy as np").raise_error()
    return bare_shell

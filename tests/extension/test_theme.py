import re
from pathlib import Path

EXTENSION = Path(__file__).parents[2] / "labextension"


def test_every_jupyterlab_variable_in_use_has_a_value_for_other_hosts():
    sources = [*EXTENSION.glob("style/*.css"), *EXTENSION.glob("src/**/*.ts")]
    used = {name for path in sources for name in re.findall(r"--jp-[a-z0-9-]+", path.read_text())}
    defined = re.findall(r"(--jp-[a-z0-9-]+):", (EXTENSION / "style/theme.css").read_text())
    assert used == set(defined)

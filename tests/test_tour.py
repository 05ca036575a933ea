"""What a new user meets first: the tour, in the environment of `make demo`."""

import re
import sys

import tomllib

from .test_docs import EXAMPLE, PAGES, ROOT, text_of

NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))


def test_the_tour_links_to_every_notebook():
    linked = set(re.findall(r"\]\((\w+\.ipynb)\)", text_of(ROOT / "notebooks/tour.ipynb")))
    assert linked == {each.name for each in NOTEBOOKS} - {"tour.ipynb"}


def test_the_demo_installs_all_that_the_examples_import():
    project = tomllib.loads(text_of(ROOT / "pyproject.toml"))
    required = [*project["project"]["dependencies"], *project["dependency-groups"]["demo"]]
    installed = {re.match(r"[\w-]+", each)[0].replace("-", "_") for each in required}
    sources = [source for page in PAGES for _, source in EXAMPLE.findall(text_of(page))]
    code = "\n".join([*sources, *map(text_of, NOTEBOOKS)])
    statements = re.findall(r'(?m)^(?:>>> | {4}")?(?:import ([\w., ]+)|from (\w+)\S* import)', code)
    names = (name for pair in statements for name in "".join(pair).split(","))
    imported = {re.match(r"\w+", name.strip())[0] for name in names}
    assert "torch" in imported
    assert imported - installed - sys.stdlib_module_names == {"jupyter_tensorview"}

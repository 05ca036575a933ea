"""The examples in the manual run, and print what it says they do."""

import doctest
import re
import sys
import types
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```(python|pycon)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def text_of(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(text_of(page))], ids=lambda page: page.name
)
def test_examples(page, tmp_path, monkeypatch):
    module = types.ModuleType("example")
    monkeypatch.setitem(sys.modules, "example", module)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
    for number, (language, source) in enumerate(EXAMPLE.findall(text_of(page))):
        # In a file, since TorchScript and the probe read source lines.
        path = tmp_path / str(number) / "example.py"
        path.parent.mkdir()
        path.write_text(source, encoding="utf-8")
        if language == "python":
            module.__file__ = str(path)
            exec(compile(source, path, "exec"), vars(module))
        else:
            test = doctest.DocTestParser().get_doctest(source, {}, page.name, None, 0)
            test.globs = vars(module)
            assert runner.run(test, clear_globs=False).failed == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_page_is_listed_and_its_links_lead_somewhere(page):
    assert page.parent == ROOT or f"(docs/{page.name})" in text_of(PAGES[0])
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", text_of(page), flags=re.DOTALL)
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", prose):
        assert (page.parent / target).exists(), target

"""No control lies over content, in any kind of output, at any width from 600 px."""

import pytest
from playwright.sync_api import expect

from .kinds import every_kind
from .outputs import button, part, write_notebook

#: Pairs of a control and what it overlaps. A ring is drawn on its picture by design.
OVERLAPS = """root => {
  const inView = (box, element) => {
    let { left, top, right, bottom } = box;
    for (let at = element.parentElement; at !== root; at = at.parentElement) {
      if (getComputedStyle(at).overflow !== 'visible') {
        const clip = at.getBoundingClientRect();
        [left, top] = [Math.max(left, clip.left), Math.max(top, clip.top)];
        [right, bottom] = [Math.min(right, clip.right), Math.min(bottom, clip.bottom)];
      }
    }
    return { left, top, right, bottom };
  };
  const found = selector => [...root.querySelectorAll(selector)]
    .filter(each => each.checkVisibility() && !each.closest('.jp-TensorView-ring, option'));
  const boxesOf = (element, shape = element) =>
    [...shape.getClientRects()].map(box => ({ element, ...inView(box, element) }));
  const textBoxes = element => [...element.childNodes]
    .filter(node => node.nodeType === Node.TEXT_NODE && node.data.trim())
    .flatMap(node => {
      const range = new Range();
      range.selectNodeContents(node);
      return boxesOf(element, range);
    });
  const controls = found('button, input, select').flatMap(each => boxesOf(each));
  const pictures = found('canvas, svg, img').flatMap(each => boxesOf(each));
  const content = [...found('*').flatMap(textBoxes), ...pictures, ...controls];
  const overlap = (a, b) =>
    Math.min(a.right, b.right) - Math.max(a.left, b.left) > 2 &&
    Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 2 &&
    !a.element.contains(b.element) && !b.element.contains(a.element);
  const name = ({ element }) => element.textContent.slice(0, 30) || element.outerHTML.slice(0, 60);
  return controls.flatMap(a => content.filter(b => overlap(a, b)).map(b => [name(a), name(b)]));
}"""


@pytest.fixture(scope="module")
def notebook(server, browser, tmp_path_factory):
    views = [*every_kind().values(), every_kind()["graph"]]
    path = write_notebook(tmp_path_factory.mktemp("kinds") / "kinds.ipynb", views)
    notebook = server.open(browser, path, kernel=False)
    diagram = notebook.output(len(views) - 1)
    button(diagram, "diagram").click()
    expect(part(diagram, "node").first).to_be_visible()
    yield notebook
    notebook.close()


@pytest.mark.parametrize("width", [600, 700, 900, 1400])
def test_no_control_covers_content(notebook, width):
    notebook.page.set_viewport_size({"width": width, "height": 900})
    overlaps = {}
    for cell, name in enumerate([*every_kind(), "diagram"]):
        root = notebook.output(cell).locator(".jp-TensorView:not(.jp-mod-static)")
        root.hover(position={"x": 1, "y": 1})
        overlaps[name] = root.evaluate(OVERLAPS)
    assert {name: pairs for name, pairs in overlaps.items() if pairs} == {}


def test_a_covered_heading_would_be_noticed(notebook):
    root = notebook.output(list(every_kind()).index("model")).locator(".jp-TensorView")
    tools, heading = part(root, "tools").first, root.locator("thead th").first
    start, end = tools.bounding_box(), heading.bounding_box()
    shift = f"{end['x'] - start['x']}px {end['y'] - start['y']}px"
    tools.evaluate("(node, shift) => node.style.translate = shift", shift)
    overlaps = root.evaluate(OVERLAPS)
    tools.evaluate("node => node.style.translate = ''")
    assert overlaps

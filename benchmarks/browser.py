"""Time to paint in a real JupyterLab, against treescope and torchvista in the same browser."""

from tests.browser.lab import ROOT, launch_browser, start_server

from .measure import heading, report

MODELS = f"""
import sys; sys.path.insert(0, {str(ROOT)!r})
import torchvista
from tests import models
"""
SETUP = """
import numpy as np, treescope, jupyter_tensorview as tv
def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape, dtype=np.float32)
def theirs(array):
    treescope.display(array, autovisualize=True)
"""

# Each measurement ends at the frame after its selector first matches, in shadow roots too.
HELPERS = """() => {
  const frame = () => new Promise(requestAnimationFrame);
  const find = (root, selector) => root.querySelector(selector) ?? [...root.querySelectorAll('*')]
    .reduce((found, each) => found ?? (each.shadowRoot && find(each.shadowRoot, selector)), null);
  window.panel = () => jupyterapp.shell.currentWidget;
  window.cell = () => panel().content.widgets[1];
  window.until = async test => {
    for (const deadline = Date.now() + 60_000; !test(); await frame()) {
      if (Date.now() > deadline) throw new Error(`nothing was painted: ${cell().node.innerText}`);
    }
  };
  window.painted = (root, selector) => until(() => find(root, selector));
  window.timed = async work => {
    await frame();
    const start = performance.now();
    await work();
    await frame();
    await new Promise(setTimeout);
    return (performance.now() - start) / 1000;
  };
}"""

RUN = """async ([source, selector]) => {
  cell().model.sharedModel.setSource(source);
  cell().model.outputs.clear();
  panel().content.activeCellIndex = 1;
  let done;
  const time = await timed(() => {
    done = jupyterapp.commands.execute('notebook:run-cell');
    return painted(cell().outputArea.node, selector);
  });
  await done;
  return time;
}"""

REPAINT = """async ([selector, press]) => {
  const outputs = cell().model.outputs, saved = outputs.toJSON(), node = cell().outputArea.node;
  outputs.clear();
  return timed(async () => {
    outputs.fromJSON(saved);
    const button = () => [...node.querySelectorAll('button')].find(it => it.textContent === press);
    if (press) await until(button).then(() => button().click());
    await painted(node, selector);
  });
}"""

PRESS = """label => timed(() => {
  const node = cell().outputArea.node, map = () => node.querySelector('.jp-TensorView-map canvas');
  const before = map();
  node.querySelector(`[aria-label="${label}"]`).click();
  return until(() => map() !== before);
})"""

OPEN = """async ([path, selector]) => {
  let opened;
  const time = await timed(async () => {
    const kernelPreference = {shouldStart: false, canStart: false};
    opened = await jupyterapp.commands.execute('docmanager:open', {path, kernelPreference});
    // By cells, since treescope writes several outputs in each. It paints only those in view.
    const output = '.jp-OutputArea-output';
    const filled = () => opened.content.widgets.filter(it => it.node.querySelector(output));
    await until(() => filled().length >= 100);
    await painted(filled()[0].node, selector);
  });
  opened.dispose();
  // So that the next notebook does not pay for taking this one down.
  await new Promise(resolve => setTimeout(resolve, 500));
  return time;
}"""

OURS, TREESCOPE = ".jp-TensorView :is(td, canvas)", "canvas"


def least(page, *calls, rounds=5):
    """The least time of each script with its argument. They take turns."""
    times = [[page.evaluate(*call) for call in calls] for _ in range(rounds)]
    return map(min, zip(*times, strict=True))


def first_paint(notebook, shape):
    """From running the cell to the picture on the screen."""
    page = notebook.page
    page.evaluate(RUN, [f"x = noise{shape}; print()", "pre"])
    ours, peer = least(page, (RUN, ["tv.view(x)", OURS]), (RUN, ["theirs(x)", TREESCOPE]))
    report(f"{shape}: run to first paint", ours, "treescope", peer, "ms")


def diagram(notebook):
    """From the saved output to the diagram on the screen: each traces the model its own way."""
    page, theirs = notebook.page, "svg [class^=node-label]"
    page.evaluate(RUN, ["torchvista.trace_model(*models.resnet50())", theirs])
    (peer,) = least(page, (REPAINT, [theirs, None]))
    page.evaluate(RUN, ["tv.view(models.exported(models.resnet50))", ".jp-TensorView button"])
    (ours,) = least(page, (REPAINT, [".jp-TensorView svg text", "diagram"]))
    report("ResNet-50: output to painted diagram", ours, "torchvista", peer, "ms")


def zoom(notebook):
    """The first step in from the whole plane, which reads the most."""
    page = notebook.page
    page.evaluate(RUN, ["x = noise(10_000, 10_000); print()", "pre"])
    (first,) = least(page, (RUN, ["tv.view(x)", OURS]))
    page.evaluate(PRESS, "Explore the live tensor")
    step, _ = least(page, (PRESS, "Zoom in"), (PRESS, "Zoom out"))
    report("10^8 values: a zoom step", step, "our first paint", first, "ms")


def hundred_outputs(server, browser, notebook):
    calls = []
    for show, selector in (("tv.view", OURS), ("theirs", TREESCOPE)):
        cells = [f"{show}(noise{shape})" for shape in ((8, 8), (1000, 1000))] * 50
        # Saved by the server that ran it, a notebook is trusted, as treescope needs.
        written = server.open(browser, [SETUP, *cells])
        written.run_all()
        calls.append((OPEN, [written.save().name, selector]))
        written.close()
    ours, peer = least(notebook.page, *calls, rounds=9)
    report("opening a notebook of 100 outputs", ours, "treescope", peer, "ms")


def main():
    with start_server(windowing=True) as server, launch_browser() as browser:
        notebook = server.open(browser, [SETUP + MODELS, ""], height=1400)
        notebook.run(0)
        notebook.page.evaluate(HELPERS)
        for shape in ((8, 8), (1000, 1000), (8, 12, 128, 128)):
            first_paint(notebook, shape)
        diagram(notebook)
        zoom(notebook)
        hundred_outputs(server, browser, notebook)
        notebook.close()


if __name__ == "__main__":
    heading()
    main()

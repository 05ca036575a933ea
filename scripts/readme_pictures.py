"""Makes the README's pictures in a real JupyterLab, light and dark."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.browser.lab import ROOT, launch_browser, start_server

MODEL = """import torch
from torch import nn
from tests.models import exported, resnet50
import jupyter_tensorview as tv

torch.manual_seed(0)
position = torch.arange(128.0)
distance = position[:, None] - position
slopes, periods = 0.7 ** torch.arange(12.0) / 4, torch.arange(12.0) * 3 + 5
scores = torch.cos(distance / periods[:, None, None] * 6.28) - slopes[:, None, None] * distance
attention = (scores + torch.randn(12, 128, 128) / 4).masked_fill(distance < 0, -torch.inf)
attention = attention.softmax(-1).sqrt()
attention[7, 90, 61] = torch.nan


class Norm(nn.Module):
    def __init__(self, eps):
        super().__init__()
        self.eps = eps

    def forward(self, x):
        variance = x.pow(2).mean(-1, keepdim=True)
        return x * torch.rsqrt(variance + self.eps)


class Block(nn.Module):
    def __init__(self, eps):
        super().__init__()
        self.norm, self.linear = Norm(eps), nn.Linear(64, 64)

    def forward(self, x):
        return x + self.linear(self.norm(x)).relu()


model = nn.Sequential()
model.layers = nn.Sequential(Block(1e-5), Block(-1.0), Block(1e-5))
x, program = torch.randn(4, 6, 64), exported(resnet50)


class Mlp(nn.Module):
    def __init__(self):
        super().__init__()
        self.ln, self.fc, self.proj = nn.LayerNorm(64), nn.Linear(64, 128), nn.Linear(128, 64)

    def forward(self, x):
        h = self.fc(self.ln(x))
        h = nn.functional.gelu(h)
        return x + self.proj(h)


class Layer(nn.Module):
    def __init__(self, source, approximate):
        super().__init__()
        self.norm, self.up, self.down = source.ln, source.fc, source.proj
        self.act = nn.GELU(approximate)

    def forward(self, x):
        hidden = self.up(self.norm(x))
        hidden = self.act(hidden)
        return x + self.down(hidden)


reference, port, batch = nn.Sequential(), nn.Sequential(), torch.randn(48, 64)
reference.h = nn.Sequential(*[Mlp() for _ in range(4)])
port.layers = nn.Sequential(*map(Layer, reference.h, ["none", "none", "tanh", "none"]))
"""
SETUP = f"""%load_ext jupyter_tensorview
import sys
sys.path.insert(0, {str(ROOT)!r})
from model import *"""
PICTURES = {
    "divergence": "tv.compare(tv.record(port, batch), tv.record(reference, batch))",
    "tensor": "attention",
    "probe": "tv.probe(model, x)",
    "graph": "program",
}


def main() -> None:
    folder = ROOT / "docs/pictures"
    folder.mkdir(exist_ok=True)
    with start_server() as server, launch_browser() as browser:
        # In a file, so that the probe has a file name to cite.
        (server.folder / "model.py").write_text(MODEL)
        cells = [SETUP, *PICTURES.values(), ""]
        notebook = server.open(browser, cells, width=1150, height=4000, scale=1.5)
        notebook.run_all()
        for theme in ("Light", "Dark"):
            notebook.set_theme(theme)
            for position, name in enumerate(PICTURES, start=1):
                path = folder / f"{name}-{theme.lower()}.png"
                notebook.output(position).locator(".jp-TensorView").first.wait_for()
                notebook.page.locator(".jp-Notebook .jp-Cell").nth(position).screenshot(path=path)
        notebook.close()


if __name__ == "__main__":
    main()

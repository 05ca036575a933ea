"""Small trainings, healthy or going wrong at a known step."""

import torch
from torch import nn

#: The steps at which each fault may be placed.
STEPS = {
    "sentinel": range(203, 204),  # one feature of one example is -9999
    "restart": range(197, 200),  # the learning rate jumps
    "dead": range(201, 212),  # a burst of large updates kills the ReLUs
    "underflow": range(205, 207),  # float16 gradients round to zero
    "nan": range(150, 151),  # a NaN in the input
}


def perceptron():
    return nn.Sequential(
        nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, 1)
    )


def regression(fault=None, seed=0):
    torch.manual_seed(seed)
    dtype = torch.half if fault == "underflow" else torch.float
    model = perceptron().to(dtype)
    if fault == "dead":
        optimizer = torch.optim.Adam(model.parameters(), 3e-3)
    else:
        optimizer = torch.optim.SGD(model.parameters(), 1e-2)
    truth, settings = torch.randn(16, 1), optimizer.param_groups[0]

    def train():
        for step in range(230):
            x = torch.randn(32, 16)
            y = x @ truth
            starts = fault is not None and step == STEPS[fault].start
            if starts and fault in ("sentinel", "nan"):
                x[7, 3] = -9999.0 if fault == "sentinel" else torch.nan
            if starts and fault == "restart":
                settings["lr"] = 0.3
            if fault == "dead":
                settings["lr"] = 0.6 if 201 <= step < 211 else 3e-3
            loss = nn.functional.mse_loss(model(x.to(dtype)), y.to(dtype))
            optimizer.zero_grad()
            (loss * (1e-6 if fault == "underflow" and step >= 205 else 1)).backward()
            optimizer.step()

    return model, optimizer, train


class Transformer(nn.Module):
    def __init__(self, width=32, layers=2, vocabulary=20):
        super().__init__()
        self.words, self.places = nn.Embedding(vocabulary, width), nn.Embedding(64, width)
        layer = nn.TransformerEncoderLayer(width, 4, 4 * width, batch_first=True)
        self.body = nn.TransformerEncoder(layer, layers)
        self.head = nn.Linear(width, vocabulary)

    def forward(self, ids):
        return self.head(self.body(self.words(ids) + self.places(torch.arange(ids.shape[1]))))


def language(seed=0, steps=150, schedule=None):
    """Learns to give each token's successor, from a warm-up until the loss is tiny."""
    torch.manual_seed(seed)
    model = Transformer()
    optimizer = torch.optim.AdamW(model.parameters(), 1e-2)
    schedule = schedule or (lambda step: min(step / 30, 1 - step / steps))
    scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, schedule)

    def train():
        for _ in range(steps):
            ids = torch.randint(20, (4, 8))
            loss = nn.functional.cross_entropy(model(ids).flatten(0, 1), (ids.flatten() + 1) % 20)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            scheduler.step()

    return model, optimizer, train

"""A small language model with one planted mistake, which is always in ``layers.2``."""

import torch
from torch import nn

#: The law that each mistake breaks, and the op at which it does.
FAULTS = {
    "norm_over_batch": ("batch", "mean"),
    "view_for_transpose": ("batch", None),
    "softmax_over_batch": ("batch", "softmax"),
    "no_causal_mask": ("causal", "softmax"),
    "mask_off_by_one": ("causal", "softmax"),
    "one_hole_in_the_mask": ("causal", "softmax"),
    "softmax_over_queries": ("causal", "softmax"),
    "centred_convolution": ("causal", "conv"),
    "norm_over_time": ("causal", "mean"),
    "padding_ignored": ("padding", "softmax"),
    "mask_of_the_queries": ("padding", "softmax"),
}
WIDTH, HEADS = 32, 4


class Layer(nn.Module):
    def __init__(self, fault):
        super().__init__()
        self.fault, self.norm = fault, nn.LayerNorm(WIDTH)
        self.qkv, self.out = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.conv = nn.Conv1d(WIDTH, WIDTH, 3, groups=WIDTH)

    def forward(self, x, mask):
        fault, (batch, length, _) = self.fault, x.shape
        h = self.norm(x)
        if fault in ("norm_over_batch", "norm_over_time"):
            h = h - h.mean(int(fault == "norm_over_time"), keepdim=True)
        sides = (1, 1) if fault == "centred_convolution" else (2, 0)
        h = h + self.conv(nn.functional.pad((h * mask[..., None]).mT, sides)).mT
        if fault == "view_for_transpose":
            h = h.transpose(0, 1).reshape(x.shape)
        q, k, v = self.qkv(h).view(batch, length, 3, HEADS, -1).permute(2, 0, 3, 1, 4)
        reach = {"no_causal_mask": length, "mask_off_by_one": 1}.get(fault, 0)
        allowed = torch.ones(length, length, dtype=torch.bool).tril(reach)
        allowed[5, 6] |= fault == "one_hole_in_the_mask"
        if fault != "padding_ignored":
            is_wrong = fault == "mask_of_the_queries"
            allowed = allowed & (mask[:, None, :, None] if is_wrong else mask[:, None, None]).bool()
        scores = (q @ k.mT / q.shape[-1] ** 0.5).masked_fill(~allowed, -1e9)
        axis = {"softmax_over_batch": 0, "softmax_over_queries": -2}.get(fault, -1)
        mixed = (scores.softmax(axis) * allowed) @ v
        return x + self.out(mixed.transpose(1, 2).reshape(x.shape))


class Model(nn.Module):
    def __init__(self, fault):
        super().__init__()
        self.embed, self.head = nn.Embedding(50, WIDTH), nn.Linear(WIDTH, 50)
        self.layers = nn.ModuleList(Layer(fault if n == 2 else None) for n in range(4))

    def forward(self, ids, mask):
        x = self.embed(ids)
        for layer in self.layers:
            x = layer(x, mask)
        return self.head(x)


def build(fault=None, seed=0):
    """The model, its ids and their mask. The second example is padded on the left."""
    torch.manual_seed(seed)
    mask = torch.ones(3, 10, dtype=torch.long)
    mask[1, :3] = 0
    return Model(fault).eval(), torch.randint(1, 50, (3, 10)) * mask, mask

"""The operators that people know from `torch.nn.functional`."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace

import torch

from ...model import Apply, Expr
from .data import functional, words
from .schemas import Schema, is_default, schema_of

#: The function takes the operator's arguments in their order, and under their names.
_ALIKE = words(
    "adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d avg_pool1d avg_pool2d avg_pool3d "
    "conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d gelu glu hardsigmoid "
    "hardswish hardtanh leaky_relu linear max_pool1d max_pool2d max_pool3d mish one_hot pad "
    "pixel_shuffle relu relu6 scaled_dot_product_attention silu softplus softshrink"
)
_IN_PLACE = words("hardsigmoid_ hardswish_ hardtanh_ leaky_relu_ mish_ relu6_ silu_")

#: The function, the arguments that it takes by position, and its defaults for all others. An
#: argument that is in neither keeps the operator's default, or the spelling does not apply.
_REARRANGED: Mapping[str, tuple[str, str, Mapping[str, Expr]]] = {
    "batch_norm": (
        "batch_norm",
        "input running_mean running_var weight bias",
        {"training": False, "momentum": 0.1, "eps": 1e-5},
    ),
    "layer_norm": ("layer_norm", "input normalized_shape weight bias", {"eps": 1e-5}),
    "group_norm": ("group_norm", "input num_groups weight bias", {"eps": 1e-5}),
    "embedding": ("embedding", "indices weight", {"padding_idx": -1, "sparse": False}),
    "dropout": ("dropout", "input p", {"train": True}),
    "softmax": ("softmax", "self", {"dim": None, "dtype": None}),
    "log_softmax": ("log_softmax", "self", {"dim": None, "dtype": None}),
    "_softmax": ("softmax", "self", {"dim": None}),
    "_log_softmax": ("log_softmax", "self", {"dim": None}),
    "elu": ("elu", "self", {"alpha": 1}),
    "log_sigmoid": ("logsigmoid", "self", {}),
    "mse_loss": ("mse_loss", "self target", {"reduction": 1}),
    "l1_loss": ("l1_loss", "self target", {"reduction": 1}),
    "nll_loss_nd": ("nll_loss", "self target weight", {"reduction": 1, "ignore_index": -100}),
    "cross_entropy_loss": (
        "cross_entropy",
        "self target weight",
        {"reduction": 1, "ignore_index": -100, "label_smoothing": 0.0},
    ),
}
_UNSET = {"half_to_float": False}
_REDUCTIONS = ("none", "mean", "sum")
_UPSAMPLE = re.compile(r"upsample_(nearest|linear|bilinear|bicubic|trilinear)\dd")


def spell_layer(schema: Schema, given: Mapping[str, Expr]) -> Expr | None:
    name = schema.name
    if name in _ALIKE:
        return schema.call(functional(name), given)
    if name in _IN_PLACE:
        call = schema.call(functional(name[:-1]), given)
        return replace(call, keywords={**call.keywords, "inplace": True})
    if name in _REARRANGED:
        return _rearranged(schema, given)
    if name in ("convolution", "_convolution"):
        return _convolution(given)
    upsample = _UPSAMPLE.fullmatch(name)
    if upsample and schema.overload == "vec":
        names = {"output_size": "size", "scale_factors": "scale_factor"}
        options = {names.get(k, k): v for k, v in given.items() if k != "input" and v is not None}
        return Apply(functional("interpolate"), (given["input"],), {**options, "mode": upsample[1]})
    return None


def _convolution(given: Mapping[str, Expr]) -> Expr | None:
    """The operator that every `F.conv2d` and `F.conv_transpose1d` turns into."""
    shape = getattr(getattr(given["weight"], "type", None), "shape", None)
    stride = given["stride"] if type(given["stride"]) is list else []
    # A single stride may stand for any number of axes.
    rank_of_stride = len(stride) if len(stride) > 1 else None
    rank = len(shape) - 2 if shape else rank_of_stride
    if rank not in (1, 2, 3) or type(given["transposed"]) is not bool:
        return None
    name = f"conv_transpose{rank}d" if given["transposed"] else f"conv{rank}d"
    packet = getattr(torch.ops.aten, name)
    overload = packet.default if "default" in packet.overloads() else packet.input
    return schema_of(overload).call(functional(name), given)


def _rearranged(schema: Schema, given: Mapping[str, Expr]) -> Expr | None:
    function, positional, defaults = _REARRANGED[schema.name]
    values = {
        argument.name: given.get(argument.name, argument.default) for argument in schema.arguments
    }
    args = [values.pop(name) for name in positional.split()]
    while args[-1] is None and positional.split()[len(args) - 1] in ("weight", "bias"):
        args.pop()
    keywords = {}
    for argument in schema.arguments:
        name = argument.name
        # The function reads the cuDNN switch from `torch.backends`, where the graph got it.
        if name not in values or name.startswith("cudnn"):
            continue
        if is_default(values[name], defaults.get(name, _UNSET.get(name, argument.default))):
            continue
        if name not in defaults or (name == "reduction" and type(values[name]) is not int):
            return None
        value = _REDUCTIONS[values[name]] if name == "reduction" else values[name]
        keywords["training" if name == "train" else name] = value
    return Apply(functional(function), tuple(args), keywords)

"""Sorts the ops of torch, jax and ONNX by how they pass on an error in their inputs."""

from __future__ import annotations

from functools import cache
from typing import Literal

ErrorKind = Literal[
    "move",
    "slice",
    "select",
    "add",
    "sum",
    "mean",
    "matmul",
    "conv",
    "attention",
    "exp",
    "log",
    "activation",
    "step",
    "product",
    "power",
    "norm",
    "solve",
    "other",
]

#: The kinds that multiply matrices, with how many times they do.
CONTRACTIONS: dict[ErrorKind, int] = {"matmul": 1, "conv": 1, "attention": 2}

#: Names in lower case and without underscores, which makes most frameworks agree.
_NAMES: dict[ErrorKind, str] = {
    "move": "clone contiguous copy identity reshape view transpose t permute squeeze unsqueeze "
    "expanddims flatten broadcastindim broadcastto expand to tocopy typeas convertelementtype "
    "astype cast castlike detach stopgradient alias compiled update deviceput",
    "slice": "slice dynamicslice split select",
    "select": "dynamicupdateslice selectn where maskedfill cat "
    "concat concatenate stack pad constantpadnd gather index indexselect embedding indexput "
    "indexcopy scatter repeat tile roll flip rev tril triu trilu dropout item neg abs max min "
    "maximum minimum amax amin reducemax reducemin maxpool maxpool2d maxpool2dwithindices "
    "reducewindowmax slicebackward selectbackward",
    "add": "add sub rsub addany addcmul addcdiv lerp scatteradd indexadd",
    "sum": "sum reducesum cumsum nansum reducewindowsum embeddingdensebackward",
    "mean": "mean reducemean avgpool2d adaptiveavgpool2d averagepool globalaveragepool",
    "matmul": "mm bmm addmm baddbmm addmv mv dot matmul linear dotgeneral gemm einsum "
    "addmmactivation matmulinteger lineardynamic",
    "conv": "convolution conv conv1d conv2d conv3d convgeneraldilated convtranspose",
    "attention": "scaleddotproductattention attention multiheadattention flexattention",
    "exp": "exp exp2 expm1 softmax logsoftmax logsumexp sin cos tan sinh cosh polar",
    "log": "log log2 log10 log1p",
    "activation": "relu gelu silu sigmoid logistic tanh erf erfc softplus elu leakyrelu mish "
    "hardtanh hardswish hardsigmoid clamp clampmin clampmax clip",
    "step": "round floor ceil trunc sign sgn remainder fmod rem mod thresholdbackward "
    "hardtanhbackward leakyrelubackward",
    "product": "mul div truediv reciprocal sqrt rsqrt var std varmean linalgvectornorm reducel2 "
    "gelubackward silubackward",
    "power": "pow integerpow square",
    "norm": "layernorm layernormalization rmsnorm rmsnormalization batchnorm batchnormalization "
    "groupnorm groupnormalization instancenormalization",
}
_KIND_OF_NAME = {name: kind for kind, names in _NAMES.items() for name in names.split()}
_SOLVERS = ("linalg", "solve", "inverse", "cholesky", "svd", "eig")


@cache
def kind_of(op: str) -> ErrorKind:
    """
    >>> [kind_of(op) for op in ("add_", "dot_general", "ReduceMean", "my_kernel")]
    ['add', 'matmul', 'mean', 'other']
    """
    name = op.lower().replace("_", "")
    return _KIND_OF_NAME.get(name, "solve" if any(word in name for word in _SOLVERS) else "other")

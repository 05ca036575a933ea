"""The one table of the ops of torch, jax and ONNX, by what they do with errors, NaN and inf."""

from __future__ import annotations

from functools import lru_cache
from typing import Literal

#: How an op passes on an error in its inputs.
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
    "norm",
    "solve",
    "other",
]

#: The families of each kind. Names that are joined by "/" are one family, called by the first.
#: Case and underscores are ignored, which makes most frameworks agree.
_OPS: dict[ErrorKind, str] = {
    "move": "clone contiguous identity reshape view transpose t permute squeeze unsqueeze "
    "expand_dims flatten broadcast_in_dim broadcast_to expand detach stop_gradient alias update "
    "compiled device_put cast/to/to_copy/copy/convert_element_type/type_as/cast_like/astype",
    "slice": "slice/dynamic_slice/split",
    "select": "where/select_n/select/masked_fill cat/concat/concatenate stack pad/constant_pad_nd "
    "gather/gather_nd index index_select embedding index_put/index_put_impl index_copy "
    "scatter/dynamic_update_slice repeat tile roll flip/rev triangle/tril/triu/trilu dropout item "
    "neg abs max/amax/reduce_max min/amin/reduce_min maximum minimum "
    "max_pool/max_pool2d/max_pool2d_with_indices/reduce_window_max",
    "add": "add/add_any sub rsub addcmul addcdiv lerp scatter_add index_add",
    "sum": "sum/reduce_sum cumsum nansum reduce_window_sum",
    "mean": "mean/reduce_mean avg_pool2d/average_pool adaptive_avg_pool2d/global_average_pool",
    "matmul": "matmul/mm/bmm/mv/dot/dot_general/gemm/einsum/linear/addmv/addbmm addmm/baddbmm "
    "addmm_activation matmul_integer/int_mm linear_dynamic grouped_mm/ragged_dot scaled_mm",
    "conv": "convolution/conv/conv1d/conv2d/conv3d/conv_general_dilated/conv_transpose",
    "attention": "attention/scaled_dot_product_attention/multi_head_attention/flex_attention",
    "exp": "exp/exp2/expm1 softmax/log_softmax logsumexp sin cos tan sinh cosh polar",
    "log": "log/log2/log10",
    "activation": "relu gelu silu sigmoid/logistic tanh erf erfc softplus elu leaky_relu mish "
    "hardtanh hardswish hardsigmoid clamp/clamp_min/clamp_max/clip",
    "step": "round floor ceil trunc sign/sgn remainder/fmod/rem/mod",
    "product": "mul div/true_divide/divide/truediv reciprocal sqrt rsqrt var std var_mean "
    "linalg_vector_norm/reduce_l2",
    "norm": "layer_norm/layer_normalization rms_norm/rms_normalization instance_normalization "
    "batch_norm/batch_normalization group_norm/group_normalization",
    "other": "bounded/acos/asin/acosh/atanh/erfinv/logit/log1p prod/reduce_prod isfinite "
    "pow/integer_pow/power square "
    "eq/equal gt/greater lt/less random/bernoulli/rand/randn/rand_like/randn_like/randint/normal/"
    "uniform/multinomial/randperm/exponential/random_bits/threefry2x32",
}
#: The kind of a family's gradient kernel, where it is not "other".
_GRADIENT_KINDS: dict[str, ErrorKind] = {
    "slice": "select",
    "where": "select",
    "embedding_dense": "sum",
    "threshold": "step",
    "hardtanh": "step",
    "leaky_relu": "step",
    "gelu": "product",
    "silu": "product",
}
_SOLVERS = ("linalg", "solve", "inverse", "cholesky", "svd", "eig")
_FAMILY_AND_KIND = {
    name.replace("_", ""): (names.partition("/")[0], kind)
    for kind, families in _OPS.items()
    for names in families.split()
    for name in names.split("/")
}

#: The kinds that multiply matrices, with how many times they do.
CONTRACTIONS: dict[ErrorKind, int] = {"matmul": 1, "conv": 1, "attention": 2}


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


#: Each element of the output depends only on the same element of each input.
ELEMENTWISE = _names(
    "add sub rsub mul div remainder pow square sqrt rsqrt reciprocal log exp bounded sinh cosh "
    "sin cos tan addcdiv addcmul lerp cast xlogy"
)
#: These are infinite where an argument is zero. The value is that argument's position.
POLE_AT_ZERO = {"div": 1, "addcdiv": 2, "reciprocal": 0, "rsqrt": 0, "pow": 0, "log": 0}
#: Away from a pole, an inf that one of these makes from finite values is an overflow.
CAN_OVERFLOW = _names(
    "add sub rsub mul div pow square exp sinh cosh reciprocal addcdiv addcmul lerp cast "
    "sum cumsum prod cumprod mean var var_mean std "
    "norm linalg_vector_norm cdist mse_loss index_add scatter_add embedding_dense "
    "matmul addmm convolution attention batch_norm layer_norm group_norm rms_norm dropout"
)
#: The gradients of these are infinite at zero.
STEEP_AT_ZERO = _names("sqrt rsqrt log pow")
#: These give NaN for an empty input.
AVERAGES = _names("mean var std var_mean std_mean median nll_loss mse_loss")
#: None of these turns -inf into +inf. If one gives +inf from no +inf, it has overflowed.
KEEPS_THE_SIGN = _names("add addmm exp sum cumsum cast")
#: These ask whether a value is NaN or inf, so their answer is right whatever it is.
TESTS = _names("isnan isinf isfinite isposinf isneginf eq ne shape size")
#: These replace some elements by a condition, which is how programs discard bad values.
MASKS = _names("where masked_scatter threshold")
#: These copy some elements of an input, and so may leave its NaN and inf behind.
SELECTS = MASKS | _names(
    "index index_select gather embedding masked_select take slice "
    "index_put index_copy index_fill scatter triangle pad"
)
#: These give the right answer for an input that has overflowed, and a finite one.
SATURATES = _names(
    "tanh sigmoid erf atan sign exp softmax logsumexp softplus relu max maximum gt ge lt le"
)
#: These do too, unless their bound is itself near the dtype's limit and only hides the overflow.
CLAMPS = _names("clamp hardtanh min minimum nan_to_num")


@lru_cache(maxsize=4096)
def _look_up(op: str) -> tuple[str, ErrorKind]:
    name = op.lower().strip("_").removeprefix("foreach_").removeprefix("native_")
    name, backward, _ = name.partition("_backward")
    unknown: ErrorKind = "solve" if any(word in name for word in _SOLVERS) else "other"
    family, kind = _FAMILY_AND_KIND.get(name.replace("_", ""), (name, unknown))
    return family, _GRADIENT_KINDS.get(family, unknown) if backward else kind


def op_family(op: str) -> str:
    """One name for an op in every framework, in place or not, forward or backward.

    >>> op_family("_foreach_log2_"), op_family("Log"), op_family("native_layer_norm_backward")
    ('log', 'log', 'layer_norm')
    """
    return _look_up(op)[0]


def kind_of(op: str) -> ErrorKind:
    """How an op passes on an error in its inputs.

    >>> [kind_of(op) for op in ("add_", "dot_general", "ReduceMean", "my_kernel")]
    ['add', 'matmul', 'mean', 'other']
    """
    return _look_up(op)[1]

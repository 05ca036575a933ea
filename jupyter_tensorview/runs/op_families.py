"""Groups the ops of torch, jax and ONNX by what they do with NaN and inf."""

from __future__ import annotations

from functools import lru_cache


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_SYNONYMS = {
    name: family
    for family, names in {
        "log": "log2 log10",
        "softmax": "log_softmax logsoftmax",
        "bounded": "acos asin acosh atanh erfinv erf_inv logit log1p",
        "div": "true_divide divide",
        "remainder": "fmod rem mod",
        "pow": "integer_pow power",
        "exp": "exp2 expm1",
        "cast": "to to_copy copy convert_element_type type_as castlike",
        "where": "select_n select masked_fill",
        "sigmoid": "logistic",
    }.items()
    for name in names.split()
}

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
    "sum cumsum prod cumprod reduce_sum reduce_prod reducesum reducemean mean var var_mean std "
    "norm linalg_vector_norm cdist mse_loss index_add scatter_add embedding_dense "
    "mm bmm mv dot addmm addmv addbmm baddbmm matmul dot_general gemm einsum linear "
    "conv conv1d conv2d conv3d convolution conv_general_dilated scaled_dot_product_attention "
    "batch_norm layer_norm group_norm rms_norm dropout"
)
#: The gradients of these are infinite at zero.
STEEP_AT_ZERO = _names("sqrt rsqrt log pow")
#: These give NaN for an empty input.
AVERAGES = _names("mean var std var_mean std_mean median nll_loss mse_loss reducemean")
#: None of these turns -inf into +inf. If one gives +inf from no +inf, it has overflowed.
KEEPS_THE_SIGN = _names("add addmm baddbmm exp sum cumsum cast")
#: These ask whether a value is NaN or inf, so their answer is right whatever it is.
TESTS = _names("isnan isinf isfinite is_finite isposinf isneginf eq ne equal shape size")
#: These replace some elements by a condition, which is how programs discard bad values.
MASKS = _names("where masked_scatter threshold")
#: These copy some elements of an input, and so may leave its NaN and inf behind.
SELECTS = MASKS | _names(
    "index index_select gather gathernd embedding masked_select take slice dynamic_slice split "
    "index_put index_put_impl index_copy index_fill scatter dynamic_update_slice tril triu trilu "
    "constant_pad_nd pad"
)
#: These give the right answer for an input that has overflowed, and a finite one.
SATURATES = _names(
    "tanh sigmoid erf atan sign exp softmax logsumexp softplus relu max amax maximum reduce_max "
    "gt ge lt le greater less"
)
#: These do too, unless their bound is itself near the dtype's limit and only hides the overflow.
CLAMPS = _names("clamp clamp_min clamp_max clip hardtanh min amin minimum reduce_min nan_to_num")


@lru_cache(maxsize=4096)
def op_family(op: str) -> str:
    """One name for an op in every framework, in place or not, forward or backward.

    >>> op_family("_foreach_log2_"), op_family("Log"), op_family("native_layer_norm_backward")
    ('log', 'log', 'layer_norm')
    """
    name = op.lower().strip("_").removeprefix("foreach_").removeprefix("native_")
    name = name.partition("_backward")[0]
    return _SYNONYMS.get(name, name)

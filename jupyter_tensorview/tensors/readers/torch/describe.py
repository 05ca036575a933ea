"""A torch tensor's metadata. Nothing here reads a value, or adds a guard to a symbolic size."""

from __future__ import annotations

import math
from typing import Any

import torch

from ....compat.torch import tensors as compat
from ...metadata import Kind, Metadata, Spelling

#: ATen's names, where they are not torch's own with a capital.
_ATEN_NAMES = {
    "uint8": "Byte",
    "int8": "Char",
    "int16": "Short",
    "int32": "Int",
    "int64": "Long",
    "float16": "Half",
    "float32": "Float",
    "float64": "Double",
    "complex32": "ComplexHalf",
    "complex64": "ComplexFloat",
    "complex128": "ComplexDouble",
    "bfloat16": "BFloat16",
}
_ATEN_STEMS = {"quint": "QUInt", "qint": "QInt", "uint": "UInt"}
_INTEGERS = {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}
_PACKED = {"float4_e2m1fn_x2": "two floats", "quint4x2": "two values", "quint2x4": "four values"}
#: The metadata of recent plain tensors. A model has thousands of tensors, of a few dozen forms.
_recent: dict[tuple[object, ...], Metadata] = {}
_MOST_RECENT = 256


def describe(tensor: Any, shape: tuple[int | str, ...] | None) -> Metadata:
    form = _form(tensor, shape)
    if form is None:
        return _describe(tensor, shape)
    if len(_recent) >= _MOST_RECENT:
        _recent.clear()
    return _recent.get(form) or _recent.setdefault(form, _describe(tensor, shape))


def _form(tensor: Any, shape: tuple[int | str, ...] | None) -> tuple[object, ...] | None:
    """All that `_describe` reads of a plain dense tensor. None for any other."""
    is_plain = type(tensor) in (torch.Tensor, torch.nn.Parameter) and tensor.layout == torch.strided
    if (
        not is_plain
        or shape is None
        or tensor.is_nested
        or str in map(type, shape)
        or tensor.is_quantized
    ):
        return None
    return (
        *(type(tensor), tensor.dtype, torch.get_default_dtype(), tensor.device, shape),
        *(tensor.stride(), str(tensor.storage_offset()), compat.is_view(tensor)),
        *(tensor.is_conj(), tensor.is_neg(), tensor.is_inference(), tensor.requires_grad),
        *(_grad_fn_name(tensor), stored_gradient(tensor) is None),
    )


def _describe(tensor: Any, shape: tuple[int | str, ...] | None) -> Metadata:
    dtype = bare_name(tensor.dtype)
    cls = type(tensor)
    dense = tensor.layout == torch.strided and not tensor.is_nested and shape is not None
    sizes = [length for length in shape or () if isinstance(length, int)]
    concrete = dense and len(sizes) == len(shape or ())
    grad_fn = _grad_fn_name(tensor)
    return Metadata(
        framework="torch",
        type_name=cls.__name__,
        dtype=dtype,
        kind=_kind(tensor.dtype),
        shape=shape,
        spelling=_spelling(tensor, _suffixes(tensor, shape, grad_fn)),
        type_label=f"{_backend(tensor)}{_aten_name(dtype)}Type",
        device=str(tensor.device),
        nbytes=math.prod(sizes) * tensor.dtype.itemsize if concrete else None,
        qualifiers=_qualifiers(tensor),
        details=(*(_layout(tensor, concrete) if dense else ()), *_autograd(tensor, grad_fn)),
        notes=_raw_bytes_note(tensor.dtype),
        gradient=grad_fn or _leaf_state(tensor),
    )


def shape_of(tensor: Any) -> tuple[int | str, ...]:
    return tuple(length if isinstance(length, int) else str(length) for length in tensor.shape)


def bare_name(constant: Any) -> str:
    """``float32`` for ``torch.float32``, and so for a layout or a quantization scheme."""
    return str(constant).removeprefix("torch.")


def _kind(dtype: Any) -> Kind:
    name = bare_name(dtype)
    if name in _PACKED:
        return "other"
    if dtype.is_complex:
        return "complex"
    if dtype.is_floating_point or name.startswith("q"):
        return "float"
    return "bool" if name == "bool" else "int" if name in _INTEGERS else "other"


def _raw_bytes_note(dtype: Any) -> tuple[str, ...]:
    if _kind(dtype) != "other":
        return ()
    name = bare_name(dtype)
    what = f"packs {_PACKED[name]} per byte" if name in _PACKED else "has no numeric reading"
    return (f"{name} {what}: these are its raw bytes, as uint{8 * dtype.itemsize}",)


def _aten_name(dtype: str) -> str:
    for stem, written in _ATEN_STEMS.items():
        if dtype.startswith(stem) and dtype not in _ATEN_NAMES:
            return written + dtype.removeprefix(stem)
    return _ATEN_NAMES.get(dtype, dtype.capitalize())


def _backend(tensor: Any) -> str:
    layouts = {torch.strided: "", torch.jagged: "", torch.sparse_coo: "Sparse"}
    family = "Mkldnn" if tensor.is_mkldnn else layouts.get(tensor.layout, "SparseCsr")
    if tensor.is_quantized:
        family += "Quantized"
    if tensor.is_nested:
        family += "NestedTensor"
    return family + ("Meta" if tensor.device.type == "meta" else tensor.device.type.upper())


def _grad_fn_name(tensor: Any) -> str | None:
    try:
        grad_fn = tensor.grad_fn
    except RuntimeError:  # a view that was made, and then written to, under no_grad
        return "Invalid"
    if grad_fn is None:
        return None
    name = type(grad_fn).__name__
    return grad_fn.name().rsplit("::", 1)[-1] if name == "CppFunction" else name


def stored_gradient(tensor: Any) -> Any:
    """`.grad`, which warns when it is asked of a tensor that does not keep one."""
    keeps = _grad_fn_name(tensor) is None or tensor.retains_grad
    return tensor.grad if keeps else None


def _leaf_state(tensor: Any) -> str | None:
    if not tensor.requires_grad:
        return None
    return "requires_grad" if tensor.grad is None else "has grad"


def _spelling(tensor: Any, suffixes: tuple[str, ...]) -> Spelling:
    cls, parameter = type(tensor), torch.nn.Parameter
    heading = "Parameter containing:" if cls.__repr__ is parameter.__repr__ else ""
    if cls in (torch.Tensor, parameter):
        return Spelling("torch", "tensor(", suffixes, heading)
    # A fake tensor or a wrapper subclass has a repr of its own, which is not imitated.
    wrapped = isinstance(tensor, parameter) and (heading or cls.__repr__ is torch.Tensor.__repr__)
    return Spelling("torch", f"{cls.__name__}(", suffixes, heading, "Parameter" if wrapped else "")


def _suffixes(
    tensor: Any, shape: tuple[int | str, ...] | None, grad_fn: str | None
) -> tuple[str, ...]:
    default = torch.get_default_dtype()
    implied = {default}
    # torch's repr omits these dtypes only if it prints values, from which they can be told.
    if 0 not in (shape or ()) and not (tensor.is_meta or compat.is_fake(tensor)):
        implied |= {torch.int64, torch.bool}
        implied.add(torch.complex128 if default == torch.float64 else torch.complex64)
    suffixes = {
        f"device='{tensor.device}'": tensor.device.type != "cpu",
        f"dtype={tensor.dtype}": tensor.dtype not in implied,
        f"layout={tensor.layout}": tensor.layout != torch.strided,
        f"grad_fn=<{grad_fn}>": grad_fn is not None,
        "requires_grad=True": grad_fn is None and tensor.requires_grad,
    }
    return tuple(suffix for suffix, shown in suffixes.items() if shown)


def _qualifiers(tensor: Any) -> tuple[str, ...]:
    facts = ["inference tensor"] if tensor.is_inference() else []
    if has_quantizer(tensor):
        facts.append(f"qscheme: {bare_name(tensor.qscheme())}")
        if is_per_tensor(tensor):
            facts += [f"scale: {tensor.q_scale():g}", f"zero_point: {tensor.q_zero_point()}"]
        else:
            facts.append(f"axis: {tensor.q_per_channel_axis()}")
    return tuple(facts)


def has_quantizer(tensor: Any) -> bool:
    """A quantized dtype alone gives no scale: `torch.empty` and `view` make such tensors."""
    try:
        return tensor.is_quantized and tensor.qscheme() is not None
    except RuntimeError:
        return False


def is_per_tensor(quantized: Any) -> bool:
    return quantized.qscheme() in (torch.per_tensor_affine, torch.per_tensor_symmetric)


def _layout(tensor: Any, concrete: bool) -> tuple[str, ...]:
    facts = [f"strides: {tuple(tensor.stride())}"]
    if concrete and not compat.is_fake(tensor):
        facts.append("contiguous" if tensor.is_contiguous() else "non-contiguous")
        if tensor.storage_offset():
            facts.append(f"offset: {tensor.storage_offset()}")
    facts.append("view" if compat.is_view(tensor) else "not a view")
    if tensor.is_conj():
        facts.append("conj bit")
    if tensor.is_neg():
        facts.append("neg bit")
    return tuple(facts)


def _autograd(tensor: Any, grad_fn: str | None) -> tuple[str, ...]:
    facts = [f"requires_grad: {tensor.requires_grad}"]
    if tensor.requires_grad:
        facts.append("leaf" if grad_fn is None else f"grad_fn: {grad_fn}")
    if stored_gradient(tensor) is not None:
        facts.append("has grad")
    return tuple(facts)

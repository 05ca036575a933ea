"""The private names that torch writes into its checkpoints. Nothing here imports torch."""

from __future__ import annotations

#: The functions that a pickle calls to make a tensor, by what each makes.
REBUILDERS = {
    "torch._utils._rebuild_tensor": "dense",
    "torch._utils._rebuild_tensor_v2": "dense",
    "torch._utils._rebuild_tensor_v3": "dense_with_dtype",
    "torch._utils._rebuild_parameter": "unwrapped",
    "torch._utils._rebuild_parameter_with_state": "unwrapped",
    "torch._utils._rebuild_device_tensor_from_numpy": "unwrapped",
    "torch._utils._rebuild_device_tensor_from_cpu_tensor": "unwrapped",
    "torch._utils._rebuild_qtensor": "quantized",
    "torch._utils._rebuild_sparse_tensor": "sparse",
    "torch._utils._rebuild_nested_tensor": "ragged",
    "torch._utils._rebuild_meta_tensor_no_storage": "meta",
    "torch._tensor._rebuild_from_type_v2": "with_attributes",
    "torch.serialization._get_layout": "layout",
}
#: Where a chunk of a distributed checkpoint lies.
STORAGE_INFO = "torch.distributed.checkpoint.filesystem._StorageInfo"

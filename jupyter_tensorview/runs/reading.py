from ..tensors.scan.statistics import Statistics as Reading

__all__ = ["Reading"]

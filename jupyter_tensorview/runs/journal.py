from .events import EventStream as Journal

__all__ = ["Journal"]

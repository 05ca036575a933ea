from .events import CallSite, OpCall, Operand, ValueState
from .events import non_finite_among as flaws_among

__all__ = ["CallSite", "OpCall", "Operand", "ValueState", "flaws_among"]

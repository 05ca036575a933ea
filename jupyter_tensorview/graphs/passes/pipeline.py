"""The order of the passes."""

from __future__ import annotations

from ..flow import Body, lower
from ..model import Function
from .conditions import recover_conditions
from .exits import recover_exits
from .inline import inline
from .simplify import prune, simplify

# Each round leaves a correct program, so stopping early costs only readability.
_ROUNDS = 40


def tidy(function: Function, *, inline_temporaries: bool = True) -> Body:
    """The function's body, as close to what a person would write as SSA allows."""
    body = lower(function)
    structured = any(statement.bodies for statement in body.statements)
    # Conditional expressions come last: made sooner, they would hide the flags of early exits.
    for choices in (False, True) if structured else (False,):
        for _ in range(_ROUNDS):
            if simplify(body) | (structured and prune(body)):
                continue
            if inline_temporaries:
                inline(body, choices=choices)
            if not structured or not (recover_conditions(body) or recover_exits(body)):
                break
    return body

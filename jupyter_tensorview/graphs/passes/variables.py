"""Gives values their variables.

Values that a copy links become one variable where their lifetimes allow, and the copy vanishes.
Variables with the same hint then share a name if their lifetimes allow it, and either the source
gave them that name or one is computed from the other, as in `x = f(x)`.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from ..flow import Assign, Body, LoopStatement, bodies_in
from ..model import INT, Type, Value
from ..names import Namer
from .lifetimes import Lifetime, Lifetimes, join, overlap

# How many of a hint's names are tried for reuse; a bound keeps the pass linear.
_TRIES = 12


@dataclass(slots=True, eq=False)
class Variable:
    """One or more values that are linked by copies."""

    values: list[Value]
    lifetime: Lifetime
    hint: str
    named: bool
    type: Type | None
    reads: int = 0
    name: str = ""
    #: A loop's target, or the list that a loop fills. The next loop may use its name again.
    serves_loop: bool = False


def assign_variables(
    parameters: Sequence[Value], body: Body, namer: Namer
) -> Mapping[Value, Variable]:
    lifetimes = Lifetimes(parameters, body)
    variables = {
        value: Variable([value], lifetime, value.hint, value.named, value.type)
        for value, lifetime in lifetimes.of.items()
    }
    for output, inner in lifetimes.same.items():
        carry = variables[output] = variables[inner]
        carry.values.append(output)
        _inherit_hint(carry, output.hint, output.named, output.type)
    for parameter in parameters:
        variables[parameter].named = True
    links = [(target, source) for target, source in lifetimes.copies if type(source) is Value]
    for target, source in sorted(links, key=lambda link: link[0].hint != link[1].hint):
        _merge(variables[target], variables[source], variables)
    for value, count in lifetimes.reads.items():
        variables[value].reads += count
    _suggest_hints(body, variables)
    _choose_names([variables[parameter] for parameter in parameters], variables, namer)
    return variables


def _inherit_hint(variable: Variable, hint: str, named: bool, type: Type | None) -> None:
    if hint and (not variable.hint or (named and not variable.named)):
        variable.hint, variable.named = hint, named
    variable.type = variable.type or type


def _merge(target: Variable, source: Variable, variables: dict[Value, Variable]) -> None:
    # A copy between two of the source's own names was in the source, and reads best left there.
    distinct = target.named and source.named and target.hint != source.hint
    if target is source or distinct or overlap(target.lifetime, source.lifetime):
        return
    _inherit_hint(target, source.hint, source.named, source.type)
    source.hint, source.named, source.type = target.hint, target.named, target.type
    small, large = sorted((source, target), key=lambda variable: len(variable.values))
    large.lifetime = join(large.lifetime, small.lifetime)
    large.values += small.values
    variables.update(dict.fromkeys(small.values, large))


def _suggest_hints(body: Body, variables: Mapping[Value, Variable]) -> None:
    for inner in bodies_in(body):
        for statement in inner.statements:
            if isinstance(statement, Assign):
                if statement.effect or statement.unpack or len(statement.outputs) > 1:
                    _discard_unread(statement.outputs, variables)
                op = re.split("[.:]+", statement.origin.op)[-1]
                for output in statement.outputs:
                    variables[output].serves_loop |= statement.operands == [[]]
                    _inherit_hint(variables[output], "" if op == "If" else op.lower(), False, None)
            elif isinstance(statement, LoopStatement):
                _discard_unread(statement.targets, variables)
                for target in statement.targets:
                    variables[target].serves_loop = True
                    _inherit_hint(
                        variables[target], "i" if target.type is INT else "item", False, None
                    )


def _discard_unread(values: Sequence[Value], variables: Mapping[Value, Variable]) -> None:
    for variable in map(variables.__getitem__, values):
        if not variable.reads and not variable.named:
            variable.name = "_"


def _choose_names(
    parameters: Sequence[Variable], variables: Mapping[Value, Variable], namer: Namer
) -> None:
    # Callers pass parameters by name, so those keep theirs wherever they can.
    for parameter in parameters:
        parameter.name = parameter.hint if namer.claim(parameter.hint) else ""
    shared: defaultdict[str, dict[str, Lifetime]] = defaultdict(dict)
    # The name of a variable that a statement ends or starts, by its hint and by the position at
    # which the statement reads. It writes at the next position.
    neighbours: dict[tuple[str, int], str] = {}
    others = sorted(
        dict.fromkeys(variables.values()), key=lambda v: (not v.named, v.lifetime[0][0])
    )
    for variable in dict.fromkeys([*parameters, *others]):
        if variable.name == "_":
            continue
        names = shared[variable.hint]
        ends = [(variable.hint, at) for start, end in variable.lifetime for at in (start - 1, end)]
        versions = (neighbours[end] for end in ends if end in neighbours)
        tried = islice(names if variable.named or variable.serves_loop else versions, _TRIES)
        free = (name for name in tried if not overlap(names[name], variable.lifetime))
        variable.name = variable.name or next(free, "") or namer.fresh(variable.hint or "result")
        neighbours.update(dict.fromkeys(ends, variable.name))
        names[variable.name] = join(names.get(variable.name, []), variable.lifetime)

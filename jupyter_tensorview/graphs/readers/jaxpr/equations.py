"""Lists a jaxpr's equations, with jax's expansions of indexing and of `cond` put together again.

``x[i]`` stages six equations. Each rule here takes the last one of such a run and returns what
the user wrote; the others are dropped once nothing else reads them.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from jax import lax
from jax.extend.core import Literal

from .operands import kind


@dataclass(frozen=True, slots=True, eq=False)
class Equation:
    #: The primitive's name, or the name of an idiom below.
    name: str
    inputs: tuple[Any, ...]
    outputs: tuple[Any, ...]
    params: Mapping[str, Any]
    #: jax's own equation, or the last of those that this one replaces.
    source: Any


def equations_of(jaxpr: Any) -> list[Equation]:
    producers = _Producers()
    equations = []
    for source in jaxpr.eqns:
        inputs = tuple(map(producers.original, source.invars))
        equation = Equation(
            source.primitive.name, inputs, (*source.outvars,), source.params, source
        )
        rule = _RULES.get(equation.name)
        equation = (rule and rule(equation, producers)) or equation
        producers.equations.update(dict.fromkeys(equation.outputs, equation))
        equations.append(equation)
    return _without_dead_equations(equations, jaxpr, producers.matched)


class _Producers:
    def __init__(self) -> None:
        self.equations: dict[Any, Equation] = {}
        self.matched: set[Equation] = set()

    def of(self, atom: Any, name: str) -> Equation | None:
        """The equation that defines an atom, if it is of this name."""
        producer = None if isinstance(atom, Literal) else self.equations.get(atom)
        if producer is None or producer.name != name:
            return None
        self.matched.add(producer)
        return producer

    def original(self, atom: Any) -> Any:
        """Looks through a conversion that only makes a weak type strong."""
        producer = None if isinstance(atom, Literal) else self.equations.get(atom)
        if (
            not producer
            or producer.name != "convert_element_type"
            or producer.params.get("sharding")
        ):
            return atom
        if producer.inputs[0].aval.dtype != atom.aval.dtype:
            return atom
        self.matched.add(producer)
        return producer.inputs[0]

    def unwrapped(self, index: Any, length: Any) -> Any:
        """The `i` in ``select(i < 0, i, i + length)``, by which jax counts from the end."""
        select = self.of(index, "select_n")
        if select is None or len(select.inputs) != 3:
            return None
        negative, given, shifted = select.inputs
        for producer, other in ((self.of(negative, "lt"), 0), (self.of(shifted, "add"), length)):
            if not (
                producer and _same(producer.inputs[0], given) and _is(producer.inputs[1], other)
            ):
                return None
        return given


def _is(atom: Any, number: Any) -> bool:
    return isinstance(atom, Literal) and not atom.aval.shape and bool(number == int(atom.val))


def _same(first: Any, second: Any) -> bool:
    return first is second or (
        isinstance(second, Literal) and not second.aval.shape and _is(first, int(second.val))
    )


def _without_dead_equations(
    equations: list[Equation], jaxpr: Any, matched: set[Equation]
) -> list[Equation]:
    def variables(atoms: Any) -> list[Any]:
        return [atom for atom in atoms if not isinstance(atom, Literal)]

    uses = Counter(variables(atom for equation in equations for atom in equation.inputs))
    uses.update(variables(jaxpr.outvars))
    kept = []
    for equation in reversed(equations):
        # Differentiation leaves arrays of zeros that nothing reads.
        filler = equation.name == "broadcast_in_dim" and not variables(equation.inputs)
        if (filler or equation in matched) and not uses[equation.outputs[0]]:
            uses.subtract(variables(equation.inputs))
        elif equation.name == "swap" and not uses[equation.outputs[0]]:
            kept.append(replace(equation, name="set"))
        else:
            kept.append(equation)
    return kept[::-1]


def _cond(equation: Equation, producers: _Producers) -> Equation | None:
    """A two-way `cond` is indexed by its predicate, converted to an integer."""
    convert = producers.of(equation.inputs[0], "convert_element_type")
    if convert and kind(convert.inputs[0].aval) == "bool" and len(equation.params["branches"]) == 2:
        return replace(equation, inputs=(*convert.inputs, *equation.inputs[1:]))
    return None


def _dynamic(equation: Equation, producers: _Producers) -> Equation | None:
    """`lax.dynamic_slice` and `lax.dynamic_update_slice` count from the end by themselves."""
    shape = equation.inputs[0].aval.shape
    arrays = len(equation.inputs) - len(shape)
    starts = [
        start
        if isinstance(start, Literal) and start.val >= 0
        else producers.unwrapped(start, length)
        for start, length in zip(equation.inputs[arrays:], shape, strict=True)
    ]
    if any(start is None for start in starts):
        return None
    inputs = (*equation.inputs[:arrays], *starts)
    return replace(equation, inputs=inputs, params={**equation.params, "from_end": True})


def _squeeze(equation: Equation, producers: _Producers) -> Equation | None:
    """A slice of one position that is then squeezed is an integer index."""
    axes = tuple(equation.params["dimensions"])
    if (cut := producers.of(equation.inputs[0], "slice")) and "squeezed" not in cut.params:
        params = {**cut.params, "squeezed": axes}
        return replace(equation, name="slice", inputs=cut.inputs, params=params)
    cut = producers.of(equation.inputs[0], "dynamic_slice")
    if cut is None or not cut.params.get("from_end"):
        return None
    array, *starts = cut.inputs
    sizes = zip(cut.params["slice_sizes"], array.aval.shape, strict=True)
    # A slice as long as its axis is clamped to the start, wherever it was asked for.
    if not all(axis in axes or size == length for axis, (size, length) in enumerate(sizes)):
        return None
    inputs = (array, *(starts[axis] for axis in sorted(axes)))
    if any(isinstance(start, Literal) for start in inputs[1:]):
        return None
    return replace(equation, name="index", inputs=inputs, params={"axes": sorted(axes)})


def _rows(equation: Equation, producers: _Producers) -> Any:
    """The `i` of ``x[i]``, if that is where a gather or a scatter takes its indices from."""
    array, indices = equation.inputs[:2]
    column = producers.of(indices, "broadcast_in_dim")
    rank = len(indices.aval.shape) - 1
    if not column or not array.aval.shape or column.inputs[0].aval.shape != indices.aval.shape[:-1]:
        return None
    trailing = tuple(range(rank, rank + len(array.aval.shape) - 1))
    leading = tuple(column.params["broadcast_dimensions"]) == tuple(range(rank))
    if not leading or tuple(equation.params["dimension_numbers"]) != (trailing, (0,), (0,), (), ()):
        return None
    window = equation.inputs[2] if len(equation.inputs) == 3 else equation.outputs[0]
    if window.aval.shape[rank:] != array.aval.shape[1:]:
        return None
    return producers.unwrapped(column.inputs[0], array.aval.shape[0])


def _gather(equation: Equation, producers: _Producers) -> Equation | None:
    rows = _rows(equation, producers)
    if rows is None or equation.params["mode"] != lax.GatherScatterMode.PROMISE_IN_BOUNDS:
        return None
    return replace(equation, name="index", inputs=(equation.inputs[0], rows), params={"axes": [0]})


def _scatter(equation: Equation, producers: _Producers) -> Equation | None:
    update = _UPDATES[equation.name]
    applies_function = update == "set" and equation.params["update_jaxpr"] is not None
    rows = _rows(equation, producers)
    if rows is None or applies_function:
        return None
    if equation.params["mode"] != lax.GatherScatterMode.FILL_OR_DROP:
        return None
    array, _, values = equation.inputs
    return replace(equation, name="at", inputs=(array, rows, values), params={"update": update})


_UPDATES = {
    "scatter": "set",
    "scatter-add": "add",
    "scatter-sub": "subtract",
    "scatter-mul": "multiply",
    "scatter-min": "min",
    "scatter-max": "max",
}

_RULES: dict[str, Callable[[Equation, _Producers], Equation | None]] = {
    "cond": _cond,
    "dynamic_slice": _dynamic,
    "dynamic_update_slice": _dynamic,
    "squeeze": _squeeze,
    "gather": _gather,
    **dict.fromkeys(_UPDATES, _scatter),
}

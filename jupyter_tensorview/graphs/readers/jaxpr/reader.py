"""Walks the equations of a jaxpr, and turns each into nodes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
from jax.extend.core import Literal

from ...model import Apply, Function, Node, Op, Origin, Parameter, Store, Value
from . import arithmetic, shapes, state
from .callbacks import spell_with_callback
from .control import STRUCTURES
from .equations import Equation, equations_of
from .functions import WRAPPERS, PublicFunction, bind
from .library import CALLS, LibraryCall, innermost, is_from_jax, opened, recognise
from .operands import JaxOperand, constant, is_numeric, literal, parameters_of, type_of
from .parameters import PrimitiveCall, sizes_in
from .provenance import argument_names, function_name, trace_origins

_RULES = {**arithmetic.RULES, **shapes.RULES, **state.RULES}
#: These only mark a value, for rematerialisation or for staging.
_MARKERS = ("name", "stage")
#: A helper of jax's own that is no longer than this reads better in place than as a function.
_LONGEST_INLINED = 4
_SVD = PublicFunction("lax.linalg.svd")
_HINTS = {
    "add_any": "add",
    "broadcast_in_dim": "broadcast",
    "conv_general_dilated": "conv",
    "convert_element_type": "cast",
    "dot_general": "dot",
    "integer_pow": "power",
    "random_fold_in": "key",
    "random_seed": "key",
    "random_split": "keys",
    "random_wrap": "key",
    "reduce_max": "largest",
    "reduce_min": "smallest",
    "reduce_sum": "total",
    "reduce_window_max": "pooled",
    "reduce_window_sum": "pooled",
    "select_n": "where",
    "slice": "part",
}


class SharedTables:
    """The constants and functions of one graph, keyed by the id of jax's objects."""

    def __init__(self, settings: Mapping[str, bool]) -> None:
        self._settings = settings
        self._constants: dict[int, JaxOperand] = {}
        self._functions: dict[int, Function] = {}
        self._library: dict[int, LibraryCall | None] = {}

    def constant(self, value: Any, aval: Any) -> JaxOperand:
        return self._constants.setdefault(id(value), constant(value, aval))

    def library_call(self, body: Any) -> LibraryCall | None:
        if not is_from_jax(body):
            return None
        key = id(innermost(body))
        if key not in self._library:
            self._library[key] = recognise(body, self._settings)
        return self._library[key]

    def function(self, body: Any) -> Function:
        """A jaxpr as a function, which returns one output as it is, and several as a tuple."""
        if id(body) not in self._functions:
            jaxpr = opened(body)
            inputs = parameters_of(jaxpr, argument_names(jaxpr))
            reader = JaxprReader(self, inputs)
            results = tuple(result.array for result in reader.inline(innermost(body), inputs))
            self._functions[id(body)] = Function(
                function_name(jaxpr),
                tuple(Parameter(operand.expr) for operand in inputs),
                tuple(reader.nodes),
                results[0] if len(results) == 1 else results or None,
            )
        return self._functions[id(body)]


class JaxprReader:
    """Collects the nodes of one block of one function."""

    def __init__(self, tables: SharedTables, parameters: Sequence[JaxOperand]) -> None:
        self.nodes: list[Node] = []
        self._tables = tables
        self._sizes = sizes_in(parameters)
        self._outer = Origin()

    def nested(self, outer: Origin) -> JaxprReader:
        """A reader for a block of the node that has this origin."""
        inner = copy(self)
        inner.nodes, inner._outer = [], outer
        return inner

    def inline(self, body: Any, arguments: Sequence[JaxOperand]) -> list[JaxOperand]:
        """Adds the nodes of a Jaxpr or ClosedJaxpr, and returns its results."""
        jaxpr = opened(body)
        constants = zip(getattr(body, "consts", ()), jaxpr.constvars, strict=False)
        given = [*(self._tables.constant(value, v.aval) for value, v in constants), *arguments]
        known = dict(zip((*jaxpr.constvars, *jaxpr.invars), given, strict=True))

        def operands(atoms: Sequence[Any]) -> tuple[JaxOperand, ...]:
            return tuple(
                literal(a.val, a.aval) if isinstance(a, Literal) else known[a] for a in atoms
            )

        equations = equations_of(jaxpr)
        origins, names = trace_origins(equations, jaxpr.outvars, self._outer)
        for equation, origin in zip(equations, origins, strict=True):
            avals = tuple(variable.aval for variable in equation.outputs)
            prim = PrimitiveCall(operands(equation.inputs), equation.params, avals, self._sizes)
            outputs = [_output(v, names.get(v), equation) for v in equation.outputs]
            results = self._read(equation, prim, outputs, origin)
            if results is None:
                results = list(map(JaxOperand, outputs, avals))
            known.update(zip(equation.outputs, results, strict=True))
        return list(operands(jaxpr.outvars))

    def _read(
        self, equation: Equation, prim: PrimitiveCall, outputs: list[Value], origin: Origin
    ) -> Sequence[JaxOperand] | None:
        """Defines `outputs`, or else returns operands that stand for them."""
        name, source = equation.name, equation.source
        if name in STRUCTURES:
            return STRUCTURES[name](self, prim, outputs, origin)
        if same := _unchanged(name, prim):
            return same
        if name == "custom_linear_solve":
            return self._call(*_solver(prim), outputs, origin, bool(source.effects))
        if name in CALLS:
            return self._call(prim.params[CALLS[name]], prim, outputs, origin, bool(source.effects))
        if name == "set" and (target := state.ref_item(prim, 2)) is not None:
            self.nodes.append(Op((), Store(target, prim.exprs[1]), origin, effect=True))
            return None
        expr = spell_with_callback(name, prim, self._tables.function)
        if name == "svd" and (expr := _SVD.spell(prim)) is not None:
            # The function returns (u, s, vh), or s alone; the primitive, (s, u, vh) or (s,).
            outputs = [*reversed(outputs[:2]), *outputs[2:]]
        if expr is None and name in _RULES:
            expr = _RULES[name](prim)
        # Wrappers and `bind` return what the primitive does, which may be a list of one.
        unpack = expr is None and source.primitive.multiple_results and len(outputs) == 1
        if expr is None and name in WRAPPERS:
            expr = WRAPPERS[name].spell(prim)
        if expr is None:
            expr = bind(source.primitive, prim)
        # Reading a ref, and making one, are effects too.
        self.nodes.append(Op(tuple(outputs), expr, origin, bool(source.effects), unpack))
        return None

    def _call(
        self, body: Any, prim: PrimitiveCall, outputs: list[Value], origin: Origin, effect: bool
    ) -> Sequence[JaxOperand] | None:
        jaxpr = opened(innermost(body))
        if known := self._tables.library_call(body):
            expr = known.spell(prim, [variable.aval for variable in jaxpr.invars])
            origin = replace(origin, op=known.name.rpartition(".")[2])
        elif is_from_jax(body) and len(jaxpr.eqns) <= _LONGEST_INLINED:
            inner = self.nested(origin)
            results = inner.inline(innermost(body), prim.operands)
            self.nodes += inner.nodes
            return results
        else:
            expr = Apply(self._tables.function(body), tuple(o.array for o in prim.operands))
        self.nodes.append(Op(tuple(outputs), expr, origin, effect))
        return None


def _output(variable: Any, name: str | None, equation: Equation) -> Value:
    if name:
        return Value(name, type_of(variable.aval), named=True)
    hint = _HINTS.get(equation.name, equation.name)
    if equation.name in CALLS:
        hint = function_name(opened(equation.params[CALLS[equation.name]]))
    return Value("" if equation.name in STRUCTURES else hint, type_of(variable.aval))


def _unchanged(name: str, prim: PrimitiveCall) -> Sequence[JaxOperand] | None:
    """The results of an equation that computes nothing, as operands."""
    if name in _MARKERS:
        return prim.operands
    if name == "empty2" and is_numeric(prim.avals[0]):  # a placeholder, for a branch not taken
        return [literal(0, prim.avals[0])]
    if name == "device_put" and all(device is None for device in prim.params["devices"]):
        return prim.operands
    if name != "convert_element_type" or prim.params.get("sharding") is not None:
        return None
    source, aval = prim.first, prim.avals[0]
    if source.aval.dtype == aval.dtype:
        return prim.operands
    small = source.number in (0, 1) and repr(source.number) != "-0.0"
    if small and is_numeric(aval) and not isinstance(source.number, complex):
        return [literal(np.asarray(source.number).astype(aval.dtype), aval)]
    return None


def _solver(prim: PrimitiveCall) -> tuple[Any, PrimitiveCall]:
    """A `custom_linear_solve` runs its `solve`; the other bodies serve differentiation."""
    lengths = prim.params["const_lengths"]
    start = lengths.matvec + lengths.vecmat
    operands = (*prim.operands[start : start + lengths.solve], *prim.operands[sum(lengths) :])
    return prim.params["jaxprs"].solve, replace(prim, operands=operands)

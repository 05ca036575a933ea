"""Writes the chosen steps of a run as one function of the graph model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..graphs.model import (
    Apply,
    Constant,
    Expr,
    Function,
    Global,
    Location,
    Op,
    Origin,
    Parameter,
    Path,
    Value,
    Weight,
)
from ..graphs.walk import is_atom, substitute
from .records import RecordedOp, ValueState
from .trail import OmittedOps, folds_of

_MOST_PARAMETERS = 32

Operand = Value | Weight | Constant


@dataclass
class RunGraph:
    function: Function
    #: What each value, weight and constant of the function stands for.
    data: Mapping[Operand, ValueState]


def write_program(
    entries: Sequence[RecordedOp | OmittedOps],
    arguments: Sequence[ValueState],
    results: Sequence[ValueState],
    names: Mapping[Value, str],
) -> RunGraph:
    """An op's key is its step's index. `names` overrides the hints of some values."""
    writer = _Writer(names)
    parameters = [Parameter(writer.define(datum)) for datum in arguments[:_MOST_PARAMETERS]]
    for entry in entries:
        writer.add(entry)
    returned = tuple(writer.operand(datum, "") for datum in results)
    for place, outputs in writer.hidden.items():
        writer.nodes[place] = replace(writer.nodes[place], outputs=tuple(outputs))
    result = returned[0] if len(returned) == 1 else returned or None
    method = any(isinstance(operand, Weight) for operand in writer.data)
    return RunGraph(
        Function("run", tuple(parameters), tuple(writer.nodes), result, method), writer.data
    )


@dataclass
class _Writer:
    names: Mapping[Value, str]
    nodes: list[Op] = field(default_factory=list)
    data: dict[Operand, ValueState] = field(default_factory=dict)
    #: For the place of each gap among the nodes, its values that later steps read.
    hidden: dict[int, list[Value]] = field(default_factory=dict)
    known: dict[object, Operand] = field(default_factory=dict)

    def add(self, entry: RecordedOp | OmittedOps) -> None:
        origin = Origin("…", folds_of(entry), None, str(entry.index))
        if isinstance(entry, OmittedOps):
            self.hidden[len(self.nodes)] = []
            self.nodes.append(Op((), Apply(Global("gap")), origin, effect=True))
            return
        call = entry.call
        operands = {datum.value: self.operand(datum, call.site.module) for datum in entry.inputs}
        expr: Expr = substitute(call.spell(), operands)
        origin = replace(origin, op=call.op or "raise", location=labelled(call.site.location))
        outputs = tuple(self.define(d, named=not n) for n, d in enumerate(entry.outputs))
        # The printer drops a mere copy, unless it has an effect.
        self.nodes.append(Op(outputs, expr, origin, is_atom(expr)))

    def define(self, datum: ValueState, named: bool = True) -> Value:
        """Unless it is `named`, a value that nothing reads prints as `_`."""
        old = datum.value
        value = self.known[old] = Value(self.names.get(old, old.hint), old.type, named)
        self.data[value] = datum
        return value

    def operand(self, datum: ValueState, module: str) -> Operand:
        value, home = datum.value, datum.home if datum.is_outside else None
        if value in self.known:
            return self.known[value]
        if home is None and self.hidden:
            defined = self.define(datum)
            self.hidden[max(self.hidden)].append(defined)
            return defined
        owned = home is not None and home.role in ("weight", "buffer")
        path = _path(home.name.removeprefix(f"{module}.")) if home and owned else None
        if (value, path) not in self.known:
            made = Constant(None, value.type) if path is None else Weight(path, None, value.type)
            self.known[value, path], self.data[made] = made, datum
        return self.known[value, path]


def _path(dotted: str) -> Path:
    return tuple(int(part) if part.isdecimal() else part for part in dotted.split("."))


def labelled(location: Location | None) -> Location | None:
    """With a short name for its file, which for a notebook's cell differs in every kernel.

    >>> labelled(Location("/tmp/ipykernel_71/2209.py", 3)).file
    'cell'
    """
    if location is None:
        return None
    folder, _, name = location.file.replace("\\", "/").rpartition("/")
    in_cell = "ipykernel_" in folder.rpartition("/")[2] or name.startswith("<ipython-input")
    name = "cell" if in_cell else name
    return Location(name[-80:], location.line, location.text[:120])

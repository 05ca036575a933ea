"""The structured SSA form that every front end produces and the printer consumes.

A `Graph` has an entry `Function`. A function's body is a sequence of nodes: `Op`, `If`, `Loop`,
`With` and `Raise`. Each `Value` is defined once, and a nested block may read any value that was
defined before it in an enclosing block of the same function.

A front end spells each op as a Python expression over values (`Expr`). It never chooses variable
names, writes parentheses or lists imports: the printer does, from what the expressions mention.

>>> from jupyter_tensorview.graphs.printer import print_graph
>>> x, y = Value("x"), Value()
>>> sine = Op((y,), Apply(Global("math.sin", "import math"), (x,)), Origin("sin"))
>>> wave = Function("wave", (Parameter(x),), (sine,), Operator("**", (-2, y)))
>>> print(print_graph(Graph(wave, "example")).source, end="")
import math
<BLANKLINE>
<BLANKLINE>
def wave(x):
    return (-2) ** math.sin(x)
"""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal, TypeAlias

Expr: TypeAlias = Any
"""A Python expression, built from:

- a `Value`;
- plain data, printed exactly: None, `...`, bool, int, float, complex, str, bytes;
- a tuple, list, dict or slice of expressions (these exact types, no subclasses);
- `Apply`, `Operator`, `Attribute`, `Subscript`;
- something that the program refers to: `Global`, `Helper`, `Function`, `Class`, `Unavailable`,
  `SELF`, `Weight`, `Constant`.

An expression other than a `Value` is evaluated anew wherever it is written. Use one as an operand
only if that is harmless, as with `np.float32(0.1)`; anything else is the result of an `Op`.
"""

Path: TypeAlias = tuple[str | int, ...]
"""The attributes and indices that lead from `self` to a weight.

`("layer1", 0, "bias")` is `self.layer1[0].bias`.
"""


@lru_cache(maxsize=4096)
def path_of(dotted: str) -> Path:
    """``"layer1.0.bias"`` is ``("layer1", 0, "bias")``."""
    steps = dotted.split(".") if dotted else ()
    return tuple([int(s) if s.isdecimal() and str(int(s)) == s else s for s in steps])


@dataclass(frozen=True, slots=True)
class Type:
    """A value's dtype and shape: `Type("float32", (2, "n"))` is `float32{2,n}`.

    `shape` is None for a value that is no tensor, or whose rank is unknown; a size is None where it
    is unknown. `detail` (device, strides, weak type) shows only in the full trailer.
    """

    name: str
    shape: tuple[int | str | None, ...] | None = None
    detail: str = ""
    #: In a function that stands for several modules: the type in each call, where those differ.
    by_call: tuple[Type | None, ...] = field(default=(), compare=False)


# Python's own scalars, known by identity: only these allow `n += 1` and `a and b`.
BOOL, INT, FLOAT, STR = Type("bool"), Type("int"), Type("float"), Type("str")


@dataclass(frozen=True, slots=True, eq=False)
class Value:
    """An SSA value, known by identity. `hint` is any text; the printer makes a name from it.

    A `named` value had a variable of its own in the user's source, and keeps one. Any other may be
    inlined into its only use.
    """

    hint: str = ""
    type: Type | None = None
    named: bool = False


# Expressions


@dataclass(frozen=True, slots=True)
class Apply:
    """`function(*args, **keywords)`. A keyword need not be an identifier."""

    function: Expr
    args: tuple[Expr, ...] = ()
    keywords: Mapping[str, Expr] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Operator:
    """A unary or binary Python operator: `Operator("not in", (key, table))`.

    `Operator("if", (c, x, y))` is `x if c else y`.
    """

    symbol: str
    operands: tuple[Expr, ...]


@dataclass(frozen=True, slots=True)
class Attribute:
    """`owner.name`, or `getattr(owner, name)` where the name is no identifier."""

    owner: Expr
    name: str


@dataclass(frozen=True, slots=True)
class Subscript:
    """`owner[key]`. The key may be a slice, or a tuple that holds slices."""

    owner: Expr
    key: Expr


# What a program refers to


@dataclass(frozen=True, slots=True)
class Global:
    """A dotted name, and the statement that imports its first part (none for a builtin).

    For example `Global("range")` or `Global("jnp.stack", "import jax.numpy as jnp")`.
    """

    name: str
    imports: str = ""


@dataclass(frozen=True, slots=True)
class Helper:
    """Support code that defines `name`. The header holds it if, and only if, it is mentioned.

    `needs` lists the imports and the other helpers that `source` uses. Builtins need no entry.
    """

    name: str
    source: str
    needs: tuple[Global | Helper, ...] = ()


@dataclass(frozen=True, slots=True)
class Unavailable:
    """The function of an op that cannot run: `Apply(Unavailable("com.acme.Fuse"), args)`.

    It prints as an ordinary call, of a stub that raises an error naming the op and the reason.
    """

    op: str
    reason: str = "it has no implementation"
    #: Whether the call has all that the graph says of the op, so that two can be compared.
    is_fully_described: bool = False


@dataclass(frozen=True, slots=True, eq=False)
class Weight:
    """State that is reached from `self`, in a function whose `method` flag is set.

    `read` returns the data, without a copy where possible. It is None if the data is missing: the
    graph then prints, and running it raises. It is called by `load()` and never for a display.
    No path may be the start of another, unless the shorter one's data really has that attribute.
    """

    path: Path
    read: Callable[[], Any] | None
    type: Type | None = None
    kind: Literal["parameter", "buffer", "attribute"] = "parameter"


@dataclass(frozen=True, slots=True, eq=False)
class Constant:
    """A tensor, or any object that has no spelling, kept in a table: `CONSTANTS.c0`.

    The printer numbers constants by first use. `read` is as for a `Weight`, but a display calls it.
    """

    read: Callable[[], Any] | None
    type: Type | None = None


SELF = Global("self")


# Nodes


@dataclass(frozen=True, slots=True)
class Scope:
    """One enclosing module: its full dotted path (`"layer1.0"`) and the name of its class.

    `call` tells apart the calls of one module, where the graph does. A scope with `members` stands
    for all the modules at those paths, as that of a loop over layers does.
    """

    path: str
    kind: str = ""
    call: int = 0
    members: tuple[str, ...] = ()
    #: Of a recovered function: the member that each of its calls runs, in running order.
    calls: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Location:
    """A line of the user's source. `text` is that line, where the graph carries it."""

    file: str
    line: int
    text: str = ""

    def __str__(self) -> str:
        """``model.py:41``, or ``In [3], line 6`` for a `shortened` line of a notebook's cell."""
        in_cell = self.file == "cell" or self.file.startswith("In [")
        return f"{self.file}, line {self.line}" if in_cell else f"{self.file}:{self.line}"

    def shortened(self) -> Location:
        """Without its folder. A cell's file, which differs in every kernel, gets the cell's name.

        >>> str(Location("/tmp/ipykernel_71/2209.py", 3).shortened())
        'cell, line 3'
        """
        return Location(_short_file(self.file), self.line, self.text[:120])


def _short_file(file: str) -> str:
    ipython = sys.modules.get("IPython")
    shell = ipython.get_ipython() if ipython else None
    # Before IPython 8, a cell's number is known only if its file is named after it.
    described = getattr(shell.compile, "format_code_name", None) if shell else None
    folder, _, name = file.replace("\\", "/").rpartition("/")
    found = re.match(
        r"<ipython-input-(\d+)-|In ?\[(\d+)\]", ((described and described(file)) or ["", name])[1]
    )
    if found:
        return f"In [{found[1] or found[2]}]"
    in_cell = "ipykernel_" in folder.rpartition("/")[2] or name.startswith("ipython-input")
    return "cell" if in_cell else name[-80:]


@dataclass(frozen=True, slots=True)
class Origin:
    """Where a node came from.

    `op` is the IR's name for the operation (`"aten.add.Tensor"`, `"dot_general"`, `"Conv"`), or ""
    for plumbing that a front end added and that is not counted. `scope` goes from the outermost
    module inwards, without the root. `stack` is the user's frames, outermost first.
    """

    op: str = ""
    scope: tuple[Scope, ...] = ()
    location: Location | None = None
    stack: tuple[Location, ...] = ()


NOWHERE = Origin()


@dataclass(frozen=True, slots=True)
class Store:
    """`target = value`, for an `Attribute` or a `Subscript`. It is the whole of an op's `expr`."""

    target: Expr
    value: Expr


@dataclass(frozen=True, slots=True, eq=False)
class Op:
    """`outputs = expr`. Several outputs unpack the result; `unpack` does so for a single one.

    An op has an `effect` if it writes, prints, asserts, draws from a global generator or calls
    unknown code. Nothing moves across an effect. An op whose `expr` is just a value is a copy, and
    vanishes. Ops whose outputs are unused still print.
    """

    outputs: tuple[Value, ...]
    expr: Expr
    origin: Origin = NOWHERE
    effect: bool = False
    unpack: bool = False


@dataclass(frozen=True, slots=True, eq=False)
class Block:
    """Nodes, and the expressions that they yield."""

    nodes: tuple[Node, ...] = ()
    results: tuple[Expr, ...] = ()


@dataclass(frozen=True, slots=True, eq=False)
class If:
    """`if conditions[0]: … elif conditions[1]: … else: …`, so one block more than conditions.

    Each block yields one result for each output.
    """

    outputs: tuple[Value, ...]
    conditions: tuple[Expr, ...]
    blocks: tuple[Block, ...]
    origin: Origin = NOWHERE


@dataclass(frozen=True, slots=True, eq=False)
class Carry:
    """A loop variable: `inner` in the test and the body, `output` after the loop.

    It starts as `initial`. After each iteration, all carries become their `next` in parallel.
    """

    initial: Expr
    inner: Value
    next: Expr
    output: Value


@dataclass(frozen=True, slots=True, eq=False)
class Stack:
    """`output` is the Python list of `item`, one for each iteration. A later op may stack it."""

    item: Expr
    output: Value


@dataclass(frozen=True, slots=True, eq=False)
class Loop:
    """`for targets in over:`, `while test:`, or both: it ends as soon as either says so.

    `over` is any iterable, evaluated once: a trip count is `Apply(Global("range"), (n,))`, and a
    scan is the array or a `zip`. One target takes the item, several unpack it, none ignore it.

    `test` runs before every iteration, sees the carries, and yields one truth value. Where an IR's
    body computes the next condition (TorchScript, ONNX), make the condition a carry and the test
    `Block((), (carry.inner,))`; a pass recovers `while n < limit` where it can.
    """

    body: tuple[Node, ...]
    carries: tuple[Carry, ...] = ()
    over: Expr | None = None
    targets: tuple[Value, ...] = ()
    test: Block | None = None
    stacks: tuple[Stack, ...] = ()
    origin: Origin = NOWHERE


@dataclass(frozen=True, slots=True, eq=False)
class With:
    """`with context as target:`. As in Python, what the body defines is visible afterwards."""

    context: Expr
    body: tuple[Node, ...]
    target: Value | None = None
    origin: Origin = NOWHERE


@dataclass(frozen=True, slots=True, eq=False)
class Raise:
    """`raise exception`. The results of the block that it ends are ignored."""

    exception: Expr
    origin: Origin = NOWHERE


Node: TypeAlias = Op | If | Loop | With | Raise


# Functions and graphs


@dataclass(frozen=True, slots=True, eq=False)
class Parameter:
    """A parameter, named after its value's hint. `default` holds one expression, or none."""

    value: Value
    default: tuple[Expr, ...] = ()
    annotation: Expr | None = None
    kind: Literal["positional", "keyword", "*", "**"] = "positional"


@dataclass(frozen=True, slots=True, eq=False)
class Function:
    """A function, printed as a segment of its own. Call it with `Apply(function, args)`.

    Its parameters and its `result` are its calling convention: for flat inputs and a list of
    outputs, `result` is a list. It captures no values. A `method` also takes `self`, first.
    Functions of one name that print alike are printed once. One that was recovered from the ops of
    some like modules has their paths as the members of its `module`.
    """

    name: str
    parameters: tuple[Parameter, ...]
    body: tuple[Node, ...]
    result: Expr
    method: bool = False
    decorator: str = ""
    module: Scope | None = None
    #: "arguments" and "results", where their order is not known to be the module's own.
    reordered: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True, eq=False)
class Class:
    """A class with printed methods. Classes of one name that print alike are printed once."""

    name: str
    methods: Sequence[Function]


@dataclass(frozen=True, slots=True, eq=False)
class Graph:
    """A whole program: `entry` and every function, class and constant that it mentions.

    `dialect` names the IR to the user (`"torch.export"`, `"ONNX opset 21"`), and `title` the model.
    `weights` lists all the state under `self`, used or not. `objects` gives the printed class of
    each path under `self` that has one; the class of the empty path holds `entry`.
    """

    entry: Function
    dialect: str
    title: str = ""
    weights: tuple[Weight, ...] = ()
    objects: Mapping[Path, Class] = field(default_factory=dict)
    #: Whether the entry holds the ops of modules, which their scopes allow to be recovered.
    unrolled: bool = False
    #: Whether no object of the user's can be `self`, so that only `load()` supplies one.
    synthetic_self: bool = False
    #: The original's parameters, if the caller passes the weights too: each one's name, and the
    #: weight that it is. The others are the entry's parameters, in order.
    arguments: tuple[tuple[str, Weight | None], ...] = ()
    #: What decides the results besides the nodes and the weights, by name: an opset, a hook.
    settings: Mapping[str, object] = field(default_factory=dict)

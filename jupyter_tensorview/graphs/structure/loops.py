"""Turns like layers in a row into `for layer in self.layers:`.

An iteration is a window of a few nodes: the layer, and whatever the caller does around it.
Windows roll up only if they have the same ops, literals and sizes, and if each of their inputs is
either the same every time or a result of the window before.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import pairwise
from typing import Any

from ..build import zipped
from ..model import (
    Apply,
    Attribute,
    Carry,
    Expr,
    Loop,
    Node,
    Op,
    Origin,
    Path,
    Scope,
    Stack,
    Subscript,
    Value,
    Weight,
    path_of,
)
from ..nodes import defined_by, rewritten
from ..paths import WeightPaths
from .patterns import Pattern, common_type, is_under, pattern_of
from .positions import Positions
from .templates import Template, template_of

_LONGEST_WINDOW = 8
#: Fewer iterations than these read better unrolled: of any loop, and of one that is not plain.
_FEWEST, _FEWEST_UNLESS_PLAIN = 2, 3


@dataclass(frozen=True)
class _Window:
    nodes: Sequence[Node]
    #: The modules that it calls, in order.
    modules: Sequence[Scope]


@dataclass(frozen=True)
class _Run:
    """Windows that can be the iterations of one loop."""

    windows: Sequence[_Window]
    patterns: Sequence[Pattern]
    #: The positions in `_Window.modules` of those that change from one iteration to the next.
    varying: Sequence[int]
    #: For each input, the number of the definition that it takes from the iteration before, if any.
    feedback: Sequence[int | None]

    def paths(self, position: int) -> list[Path]:
        return [path_of(window.modules[position].path) for window in self.windows]


class LoopRoller:
    def __init__(self, positions: Positions, weights: Sequence[Weight]) -> None:
        self._positions = positions
        self._weight_paths = WeightPaths(weight.path for weight in weights)
        #: The known indices of each container. An item with no weights is known only if it ran.
        self._indices: defaultdict[Path, set[int]] = defaultdict(set)
        modules = {scope.path for node in positions.nodes if node for scope in node.origin.scope}
        for path in (*(weight.path for weight in weights), *map(path_of, modules)):
            for end, step in enumerate(path):
                if isinstance(step, int):
                    self._indices[path[:end]].add(step)
        #: For each call, a number that stands for the types of all the weights that it reaches.
        self._weights: dict[Node, int] = {}
        self._weight_numbers: dict[Hashable, int] = {}

    def note_weights(self, call: Node, inside: Sequence[Node], pattern: Pattern) -> None:
        """A call hides its weights, yet a layer of another width must not vanish in a loop."""
        self._weights[call] = self._weight_number(inside, pattern)

    def _weight_number(self, nodes: Sequence[Node], pattern: Pattern) -> int:
        types = [each.type and (each.type.name, each.type.shape) for each in pattern.weights]
        key = *types, *map(self._weights.get, nodes)
        return self._weight_numbers.setdefault(key, len(self._weight_numbers))

    def rolled(self, nodes: Sequence[Node], outer: tuple[Scope, ...]) -> list[Node]:
        if len(set(map(_operation, nodes))) == len(nodes):
            return list(nodes)
        modules = [_module_of(node, len(outer)) for node in nodes]
        if not any(modules):
            return list(nodes)
        result: list[Node] = []
        start = 0
        while start < len(nodes):
            runs = (self._run(nodes, modules, start, n) for n in _periods(nodes, start))
            run = next(filter(None, runs), None)
            result += self._loop(run, outer) if run else [nodes[start]]
            start += len(run.windows) * len(run.windows[0].nodes) if run else 1
        return result

    def _run(
        self, nodes: Sequence[Node], modules: Sequence[Scope | None], start: int, size: int
    ) -> _Run | None:
        windows = _windows(nodes, modules, start, size)
        first, second = next(windows, None), next(windows, None)
        if not (first and second and first.modules) or len(first.modules) != len(second.modules):
            return None
        pairs = enumerate(zip(first.modules, second.modules, strict=True))
        varying = [position for position, (a, b) in pairs if a.path != b.path]
        kept, patterns = [first], [_pattern(first, varying)]
        signature, feedback = self._signature(first, patterns[0]), None
        window: _Window | None = second
        while window and _follows(window, kept[-1], varying):
            previous, pattern = patterns[-1], _pattern(window, varying)
            alike = self._signature(window, pattern) == signature and pattern.has_sizes_of(previous)
            links = _feedback(previous, pattern) if alike else None
            if links is None or feedback not in (None, links):
                break
            kept.append(window)
            patterns.append(pattern)
            feedback = links
            window = next(windows, None)
        run = _Run(kept, patterns, varying, feedback or [])
        return run if self._is_worth_rolling(run) else None

    def _signature(self, window: _Window, pattern: Pattern) -> Hashable:
        return pattern.key, self._weight_number(window.nodes, pattern)

    def _is_worth_rolling(self, run: _Run) -> bool:
        if len(run.windows) < _FEWEST:
            return False
        indexed = bool(run.varying) and all(_stride(run.paths(p)) == 1 for p in run.varying)
        plain = indexed and not self._collected(run)
        return plain or len(run.windows) >= _FEWEST_UNLESS_PLAIN

    def _collected(self, run: _Run) -> list[int]:
        """The numbers of the definitions whose values are read after the loop, carries aside."""
        stop = self._positions.span(run.windows[-1].nodes).stop
        collected = []
        for number, values in enumerate(zip(*(p.defined for p in run.patterns), strict=True)):
            *earlier, last = (self._positions.is_read_from(v, stop) for v in values)
            if any(earlier) or (last and number not in run.feedback):
                collected.append(number)
        return collected

    def _loop(self, run: _Run, outer: tuple[Scope, ...]) -> list[Node]:
        """The loop, and then an op for each collected value that is read later."""
        first, collected, targets = run.patterns[0], self._collected(run), self._targets(run)
        # The body needs values of its own, since those of the first window may be read later.
        columns = zip(*(pattern.defined for pattern in run.patterns), strict=True)
        own: dict[Expr, Expr] = {alike[0]: _common_value(alike) for alike in columns}
        self._note_copies([*own.values()], run.windows[-1])
        carries = _carries(run, own)
        own |= {carry.initial: carry.inner for carry in carries}
        for weight in first.weights:
            module = next(path for path in targets if is_under(weight.path, path))
            own[weight] = reduce(_step, weight.path[len(module) :], targets[module][0])
        stacks = {n: Stack(own[first.defined[n]], Value("outputs")) for n in collected}
        scope, renamed = (*outer, _scope_of(run)), _ranges(run)

        def origin(old: Origin) -> Origin:
            return replace(old, scope=(*scope, *_in_loop(old.scope[len(outer) :], renamed)))

        body = rewritten(run.windows[0].nodes, lambda atom: own.get(atom, atom), origin)
        variables = tuple(variable for variable, _ in targets.values())
        over = zipped([iterable for _, iterable in targets.values()], len(run.windows))
        loop = Loop(body, carries, over, variables, None, (*stacks.values(),), Origin("for", scope))
        span = self._positions.span([run.windows[0].nodes[0], run.windows[-1].nodes[-1]])
        picks = [
            Op((pattern.defined[number],), Subscript(stack.output, index), Origin("", outer))
            for index, pattern in enumerate(run.patterns)
            for number, stack in stacks.items()
            if self._positions.is_read_from(pattern.defined[number], span.stop)
            and not any(carry.output is pattern.defined[number] for carry in carries)
        ]
        self._positions.spans.update(dict.fromkeys([loop, *picks], span))
        self.note_weights(loop, run.windows[0].nodes, first)
        return [loop, *picks]

    def _note_copies(self, copies: Sequence[Value], last: _Window) -> None:
        """The source's names are those of the last iteration, whose results leave the line."""
        spans = self._positions.spans
        originals = [(value, spans[node]) for node in last.nodes for value in defined_by(node)]
        self._positions.copies.update(zip(copies, originals, strict=True))

    def _targets(self, run: _Run) -> dict[Path, tuple[Value, Expr]]:
        """A loop variable and its iterable for each varying module that has weights."""
        targets = {}
        for paths in map(run.paths, run.varying):
            if any(is_under(weight.path, paths[0]) for weight in run.patterns[0].weights):
                targets[paths[0]] = Value(item_name(paths[0])), self._iterable(paths)
        return targets

    def _iterable(self, paths: Sequence[Path]) -> Expr:
        """`self.layers`, a slice of it, or else a tuple of the modules."""
        container, start, last = paths[0][:-1], paths[0][-1], paths[-1][-1]
        # Inside an object that is the user's own, what else the container holds is unknown.
        opaque = self._weight_paths.covers(container)
        stride = _stride(paths)
        if opaque or not stride or not isinstance(last, int):
            return tuple(Weight(path, None, None, "attribute") for path in paths)
        whole = Weight(container, None, None, "attribute")
        stop = last + 1 if last + stride <= max(self._indices[container]) else None
        part = slice(start or None, stop, stride if stride > 1 else None)
        return whole if part == slice(None) else Subscript(whole, part)


def item_name(path: Path) -> str:
    """
    >>> [item_name(path) for path in [("blocks", 0), ("h", 0), ("conv1",), (0,)]]
    ['block', 'layer', 'conv', 'layer']
    """
    name = next((step for step in reversed(path) if isinstance(step, str)), "")
    name = name.rstrip("0123456789_")
    name = name[:-1] if name.endswith("s") and not name.endswith(("ss", "ches")) else name
    return name if len(name) > 1 else "layer"


def _module_of(node: Node, level: int) -> Scope | None:
    """The module that a node calls or belongs to, one level down."""
    if len(node.origin.scope) > level:
        return node.origin.scope[level]
    callee = _callee(node)
    if isinstance(callee, Weight):
        return Scope(".".join(map(str, callee.path)), node.origin.op)
    return None


def _periods(nodes: Sequence[Node], start: int) -> Iterator[int]:
    """The window sizes after which the op at `start` comes again."""
    op, following = _operation(nodes[start]), nodes[start + 1 : start + 1 + _LONGEST_WINDOW]
    return (size for size, node in enumerate(following, 1) if _operation(node) == op)


def _operation(node: Node) -> tuple[str, Template | None]:
    """Its op and the template that it calls, which are far cheaper to compare than its pattern."""
    return node.origin.op, template_of(node)


def _callee(node: Node) -> Expr:
    return node.expr.function if type(node) is Op and type(node.expr) is Apply else None


def _windows(
    nodes: Sequence[Node], modules: Sequence[Scope | None], start: int, size: int
) -> Iterator[_Window]:
    """Windows of plain ops, as long as none of them starts or ends inside a module."""

    def is_boundary(at: int) -> bool:
        inside = 0 < at < len(nodes) and modules[at] is not None and modules[at] == modules[at - 1]
        return not inside

    for at in range(start, len(nodes) - size + 1, size):
        members = nodes[at : at + size]
        plain = all(type(node) is Op for node in members)
        if not (plain and is_boundary(at) and is_boundary(at + size)):
            return
        yield _Window(members, [*dict.fromkeys(filter(None, modules[at : at + size]))])


def _pattern(window: _Window, varying: Sequence[int]) -> Pattern:
    return pattern_of(window.nodes, [path_of(window.modules[p].path) for p in varying])


def _follows(window: _Window, previous: _Window, varying: Sequence[int]) -> bool:
    """Whether its modules are the same ones again or, where they vary, the next siblings."""
    if len(window.modules) != len(previous.modules):
        return False
    for position, (old, new) in enumerate(zip(previous.modules, window.modules, strict=True)):
        before, after = path_of(old.path), path_of(new.path)
        if old.kind != new.kind or before[:-1] != after[:-1]:
            return False
        if (before != after) != (position in varying):
            return False
    return True


def _feedback(previous: Pattern, pattern: Pattern) -> list[int | None] | None:
    """As `_Run.feedback`. None if an input is neither unchanged nor a result of `previous`.

    None too if no input is such a result: the projections of an attention are alike, but no loop.
    """
    numbers: dict[Value | Weight, int] = {v: number for number, v in enumerate(previous.defined)}
    pairs = list(zip(previous.inputs, pattern.inputs, strict=True))
    if not all(new in numbers or _is_same(old, new) for old, new in pairs):
        return None
    return (
        [numbers.get(new) for _, new in pairs] if any(new in numbers for _, new in pairs) else None
    )


def _is_same(old: Value | Weight, new: Value | Weight) -> bool:
    return old is new or (type(old) is Weight and type(new) is Weight and old.path == new.path)


def _stride(paths: Sequence[Path]) -> int:
    """The step between these siblings, if they are a slice of a container, and else 0."""
    indices = [step for path in paths if isinstance(step := path[-1], int)]
    strides = {after - before for before, after in pairwise(indices)}
    return max(strides.pop(), 0) if len(indices) == len(paths) and len(strides) == 1 else 0


def _carries(run: _Run, own: Mapping[Expr, Expr]) -> tuple[Carry, ...]:
    """A carry ends as the last window's value, unless another carry does."""
    first, last = run.patterns[0], run.patterns[-1]
    carries: list[Carry] = []
    for given, number in zip(first.inputs, run.feedback, strict=True):
        if number is not None:
            final = last.defined[number]
            output = replace(final) if any(c.output is final for c in carries) else final
            following = own[first.defined[number]]
            carries.append(Carry(given, _common_value([following, given]), following, output))
    return tuple(carries)


def _common_value(alike: Sequence[Any]) -> Value:
    return Value(alike[0].hint, common_type([each.type for each in alike]), alike[0].named)


def _ranges(run: _Run) -> dict[str, str]:
    """For each varying module of the first window, all that it stands for: ``layers.1,3…9``."""
    ranges = {}
    for position in run.varying:
        paths, first = run.paths(position), run.windows[0].modules[position].path
        second = f",{paths[1][-1]}" if _stride(paths) > 1 else ""
        # Items that are no slice must not read as one.
        between = "…" if _stride(paths) or isinstance(paths[0][-1], str) else ", …, "
        ranges[first] = f"{first}{second}{between}{paths[-1][-1]}"
    return ranges


def _scope_of(run: _Run) -> Scope:
    """Of the loop itself. Its members are the first varying module of each iteration."""
    modules = [window.modules[next(iter(run.varying), 0)] for window in run.windows]
    name = _ranges(run).get(modules[0].path, modules[0].path)
    return Scope(name, modules[0].kind, members=tuple(module.path for module in modules))


def _in_loop(scope: tuple[Scope, ...], ranges: Mapping[str, str]) -> tuple[Scope, ...]:
    """The scope of a node of the first window, as it is true of every iteration."""
    first = scope[0].path if scope else ""
    name = ranges.get(first, first)
    return tuple(replace(each, path=name + each.path.removeprefix(first)) for each in scope)


def _step(owner: Expr, step: str | int) -> Expr:
    return Subscript(owner, step) if isinstance(step, int) else Attribute(owner, step)

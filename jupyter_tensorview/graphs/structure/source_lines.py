"""Finds the variable that the author's source assigned each value to.

A line names a value only where the evidence leaves one choice: a wrong name is worse than none.
"""

from __future__ import annotations

import keyword
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

from ...document.code import STRING
from ..model import Location, Node, Op, Scope, Value, path_of
from ..nodes import operands_of
from ..walk import values_in
from ..wrap import top_level_commas
from .positions import Positions

_NAME = r"[^\W\d]\w*"
_ASSIGNMENT = re.compile(
    rf"(?:(?:for|if|elif|with|while) [^:]*:\s*|else:\s*)?"
    rf"\(?(?P<targets>{_NAME}(?:\s*,\s*{_NAME})*),?\)?\s*(?::[^=]+)?(?P<update>[-+*/@])?=(?!=)"
)
#: A variable that is read: not an attribute, a called function, a keyword argument or a package.
_READ = re.compile(rf"(?<![\w.])(?!(?:self|torch|nn|F|math)\b){_NAME}\b(?!\(|\s*=[^=])")
#: `skips.pop()` and `skips[-1]` give a tensor that is not called `skips`.
_CONTAINER = re.compile(rf"({_NAME})(?:\.pop\(|\[[-\w]+\])")
_NOT_CODE = re.compile(rf"{STRING}|#.*")


@dataclass(frozen=True)
class ParsedLine:
    targets: tuple[str, ...]
    reads: frozenset[str]
    #: Whether it is `a, b = x, y`, whose results are computed in the order of its targets.
    is_parallel: bool
    #: Whether it is all of its statement, so that `reads` has every variable that is read.
    is_whole: bool


@dataclass(frozen=True)
class Assignment:
    """The nodes in `span` computed what the source calls `name`."""

    name: str
    span: range
    #: The position of its line in the stacks of those nodes.
    depth: int = 0


@lru_cache(maxsize=4096)
def parse_line(text: str) -> ParsedLine:
    """The text may be only the first row of its statement, so it is not parsed as Python.

    >>> line = parse_line("q, _ = self.split(x, dim=k)  # y = 1")
    >>> line.targets, sorted(line.reads)
    (('q', '_'), ['k', 'x'])
    """
    code = _NOT_CODE.sub("", text).strip()
    found = None if ";" in code or re.search(r"\blambda\b", code) else _ASSIGNMENT.match(code)
    targets = tuple(re.findall(_NAME, found["targets"])) if found else ()
    right = code[found.end() :] if found else code
    reads = {name for name in _READ.findall(right) if not keyword.iskeyword(name)}
    reads.update(targets if found and found["update"] else ())
    is_parallel = top_level_commas(right) + 1 == len(targets) > 1
    is_whole = sum(map(code.count, "([{")) == sum(map(code.count, ")]}"))
    return ParsedLine(targets, frozenset(reads), is_parallel, is_whole)


class SourceNames:
    def __init__(self, positions: Positions) -> None:
        self._positions = positions
        #: For each value, from the outermost frame inwards.
        self.assignments: defaultdict[Value, list[Assignment]] = defaultdict(list)
        self._read_frame([node for node in positions.nodes if node and node.origin.stack], 0)

    def _read_frame(self, nodes: Sequence[Node], depth: int) -> None:
        for frame, group in groupby(nodes, lambda node: node.origin.stack[depth : depth + 1]):
            if frame:
                members = list(group)
                self._read_line(parse_line(frame[0].text), members, depth)
                self._read_frame(members, depth + 1)

    def _read_line(self, line: ParsedLine, nodes: Sequence[Node], depth: int) -> None:
        if not line.targets:
            return
        spans = self._positions.spans
        span = range(spans[nodes[0]].start, max(spans[node].stop for node in nodes))
        for piece in (span, *map(self._positions.span, _layers_called(nodes, depth))):
            for value, name in self._named_results(line, piece, depth):
                if name != "_":
                    self.assignments[value].append(Assignment(name, piece, depth))

    def _named_results(
        self, line: ParsedLine, span: range, depth: int
    ) -> Iterator[tuple[Value, str]]:
        results = self._positions.results_of(span)
        if len(results) > 1:
            results = [v for v in results if not v.type or v.type.shape is not None] or results
        last, following = self._positions.nodes[span.stop - 1 : span.stop + 1]
        # The op that splits a line's result may have lost its source.
        is_split = len(results) == 1 and self._positions.reads[results[0]] == [span.stop]
        if is_split and isinstance(following, Op) and not following.origin.stack:
            last = following if len(following.outputs) == len(line.targets) else last
        named = [target for target in line.targets if target != "_"]
        if isinstance(last, Op) and len(last.outputs) == len(line.targets) > 1:
            yield from zip(last.outputs, line.targets, strict=True)
        elif len(results) == len(named) and (len(named) == 1 or line.is_parallel):
            yield from zip(results, named, strict=True)
        elif len(line.targets) >= max(len(results), 2):
            guesses = [self._target_of(value, set(named), span, depth) for value in results]
            # The other targets of `out, weights = self.attend(x)` are then None, or never read.
            guesses = [guesses[0] or named[0]] if len(results) == 1 and named else guesses
            pairs = zip(results, guesses, strict=True)
            yield from ((value, name) for value, name in pairs if name and guesses.count(name) == 1)

    def _target_of(self, value: Value, targets: set[str], span: range, depth: int) -> str:
        """The one target that every line reading the value mentions, or that it was made from."""
        readers = (
            self._positions.nodes[at] for at in self._positions.reads[value] if at not in span
        )
        frames = [
            frame for node in readers if node for frame in node.origin.stack[depth : depth + 1]
        ]
        mentioned = targets.intersection(*(parse_line(frame.text).reads for frame in frames))
        if frames and len(mentioned) == 1:
            return mentioned.pop()
        earlier = {
            a.name for source in self._sources(value, span) for a in self.assignments[source]
        }
        return (targets & earlier).pop() if len(targets & earlier) == 1 else ""

    def _sources(self, value: Value, span: range) -> list[Value]:
        """The values from before a span on which one of its results depends."""
        seen, pending, sources = {value}, [value], []
        for each in pending:
            definer = self._positions.definers.get(each)
            if definer is None or self._positions.spans[definer].start < span.start:
                sources.append(each)
                continue
            fresh = set(values_in(operands_of(definer))) - seen
            seen |= fresh
            pending += fresh
        return sources

    def later_names(self, value: Value, after: Assignment) -> frozenset[str]:
        """What the next line that reads a value, after another took its name, may be calling it."""
        later = (at for at in self._positions.reads[value] if at >= after.span.stop)
        reader = next((self._positions.nodes[at] for at in later), None)
        frames = reader.origin.stack[after.depth : after.depth + 1] if reader else ()
        if not (reader and frames):
            return frozenset()
        others = (each for each in values_in(operands_of(reader)) if each is not value)
        known = {line.name for other in others for line in self.assignments.get(other, ())}
        line = parse_line(frames[0].text)
        lists = set(_CONTAINER.findall(frames[0].text))
        return line.reads - known - lists if line.is_whole else frozenset()

    def names_of_input(self, value: Value, span: range) -> frozenset[str]:
        """What the first line in a module's span that reads a value may be calling it."""
        nodes = [n for n in self._positions.nodes[span.start : span.stop] if n and n.origin.stack]
        readers = (self._positions.nodes[at] for at in self._positions.reads[value] if at in span)
        reader = next((node for node in readers if node and node.origin.stack), None)
        if reader is None:
            return frozenset()
        depth = shared_depth([node.origin.stack for node in nodes])
        lines = [
            parse_line(node.origin.stack[: depth + 1][-1].text)
            for node in nodes[: nodes.index(reader) + 1]
        ]
        assigned = {target for line in lines if line is not lines[-1] for target in line.targets}
        return lines[-1].reads - assigned if lines[-1].is_whole else frozenset()


def shared_depth(stacks: Sequence[tuple[Location, ...]]) -> int:
    """How many frames all the stacks have in common."""
    columns = list(zip(*stacks, strict=False))
    return next((n for n, frames in enumerate(columns) if len(set(frames)) > 1), len(columns))


def _layers_called(nodes: Sequence[Node], depth: int) -> Iterator[Sequence[Node]]:
    """The nodes of each layer, if their line calls a Sequential, or `layer(x)` in a loop."""
    for layer in _iterations(nodes, depth):
        yield layer
        # A loop in each of several stages is one run of its line, whose layers all start alike.
        inner = _iterations(layer, depth)
        starts = {each[0].origin.stack[depth + 1 : depth + 2] for each in inner}
        yield from inner if len(starts) == 1 and () not in starts else ()


def _iterations(nodes: Sequence[Node], depth: int) -> list[Sequence[Node]]:
    # Of the lines that run exactly these nodes, the innermost is the one that calls the layers.
    callee, *others = (node.origin.stack[depth + 1 : depth + 2] for node in nodes)
    if not others or (callee and others.count(callee) == len(others)):
        return []
    first, last = nodes[0].origin.scope, nodes[-1].origin.scope
    level = next((n for n, (a, b) in enumerate(zip(first, last, strict=False)) if a != b), None)
    if level is None or not _are_iterations(first[level], last[level]):
        return []
    layers = groupby(nodes, lambda node: node.origin.scope[level : level + 1])
    return [list(members) for _, members in layers]


def _are_iterations(first: Scope, last: Scope) -> bool:
    """Whether two modules are items of one container, or one module that is called again."""
    a, b = path_of(first.path), path_of(last.path)
    return a == b or (a[:-1] == b[:-1] and all(isinstance(path[-1], int) for path in (a, b)))

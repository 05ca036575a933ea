"""Prints one function as lines, each with its ops and the variables that it defines and uses."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from ..document.words import printable
from . import model
from .dataflow import inlined_ops, separate_results
from .expressions import Speller
from .model import Apply, Constant, Expr, Operator, Origin, Store, Type, Value, Weight
from .passes.variables import Variable
from .steps import PythonStatement
from .walk import Inlined, bare, subexpressions, values_in
from .wrap import INDENT, wrap

_AUGMENTED = frozenset({"+", "-", "*", "/", "//", "%", "&", "|", "^", "<<", ">>"})
_IMMUTABLE = (model.INT, model.FLOAT, model.STR)
_OPERANDS = (Value, Weight, Constant)
_TRAILER_TYPES = 3


@dataclass(frozen=True, slots=True)
class CodeStyle:
    linewidth: int
    trailer: str


@dataclass(frozen=True, slots=True)
class CodeLine:
    """A statement or a clause's heading. `text` is indented, and has several rows if wrapped.

    `origins` holds its ops, each after the ops that were inlined into it.
    """

    text: str
    depth: int = 0
    origins: Sequence[Origin] = ()
    defines: Sequence[Variable] = ()
    uses: Sequence[Variable | Weight | Constant] = ()
    #: For each of `origins`, how many ops its result goes through before the line's.
    levels: Sequence[int] = ()
    #: If it has several results that are computed apart, a line for each.
    results: Sequence[CodeLine] = ()
    #: Of such a line, its place in what is returned: ``[0]``, ``.logits``. Empty in an assignment.
    label: str = ""
    #: The segment or method that it calls, if that call is all it does.
    callee: str = ""
    #: What each of the callee's parameters is given.
    arguments: Sequence[Sequence[Variable]] = ()
    #: The type of what `return f(x)` gives, which has no variable.
    returns: Type | None = None


@lru_cache(maxsize=1024)
def type_text(type: Type | None, trailer: str = "short") -> str:
    """
    >>> type_text(Type("float32", (2, "n", None)))
    'float32{2,n,?}'
    """
    if type is None or trailer == "off":
        return ""
    text = type.name
    if type.shape is not None:
        text += "{" + ",".join(["?" if size is None else str(size) for size in type.shape]) + "}"
    return printable(f"{text} {type.detail}" if trailer == "full" and type.detail else text)


def _usage(module: model.Scope) -> str:
    """``Block: layers.0 and others``. A count would make the source grow with the model."""
    others = " and others" if len(module.members) > 1 else ""
    return printable(f"{module.kind}: {module.path}{others}".removeprefix(": "))


class FunctionPrinter:
    """`callee_of` gives the printed name of what a call runs, and how many arguments are `self`."""

    def __init__(
        self,
        variables: Mapping[Value, Variable],
        name_of: Callable[[Any], str],
        callee_of: Callable[[Expr], tuple[str, int]],
        style: CodeStyle,
    ) -> None:
        self._variables, self._callee_of, self._style = variables, callee_of, style
        self._speller = Speller(lambda e: variables[e].name if type(e) is Value else name_of(e))

    def signature(self, name: str, function: model.Function, depth: int) -> CodeLine:
        entries = [("self", "")] if function.method else []
        starred = False
        for parameter in function.parameters:
            if parameter.kind == "keyword" and not starred:
                entries.append(("*", ""))
            starred |= parameter.kind in ("keyword", "*")
            entries.append((self._parameter(parameter), self._trailer([parameter.value])))
        indent, width = INDENT * depth, self._style.linewidth
        inside = ", ".join(text for text, _ in entries)
        trailers = [
            f"{self._variables[p.value].name}: {type_text(p.value.type, self._style.trailer)}"
            for p in function.parameters
            if self._trailer([p.value])
        ]
        comment = f"  # {', '.join(trailers)}" if trailers else ""
        rows = [f"{indent}def {name}({inside}):{comment}"]
        if trailers and len(rows[0]) > width:
            listed = [f"{indent}{INDENT}{text},{trailer}" for text, trailer in entries]
            rows = [f"{indent}def {name}(", *listed, f"{indent}):"]
        elif entries and len(rows[0]) > width:
            rows = wrap(f"def {name}", inside, ":", indent, width, parenthesise=True)
        if function.decorator:
            rows.insert(0, f"{indent}@{function.decorator}")
        if function.module:
            rows.append(f"{indent}{INDENT}# {_usage(function.module)}")
        if function.reordered:
            what = " and ".join(function.reordered)
            rows.append(f"{indent}{INDENT}# The order of the {what} is ours, not the module's.")
        inputs = [self._variables[parameter.value] for parameter in function.parameters]
        return CodeLine("\n".join(rows), depth, defines=inputs)

    def _parameter(self, parameter: model.Parameter) -> str:
        stars = parameter.kind if "*" in parameter.kind else ""
        text, equals = stars + self._variables[parameter.value].name, "="
        if parameter.annotation is not None:
            text, equals = f"{text}: {self._speller.spell(parameter.annotation)}", " = "
        return text + "".join(equals + self._speller.spell(d) for d in parameter.default)

    def block(self, steps: Sequence[PythonStatement], depth: int) -> Iterator[CodeLine]:
        for step in steps or [PythonStatement("pass")]:
            yield self._line(step, depth)
            if step.block is not None:
                yield from self.block(step.block, depth + 1)

    def _line(self, step: PythonStatement, depth: int) -> CodeLine:
        typed = step.targets
        if step.keyword == "return":
            typed = [e.value for e in step.exprs if type(e) is Inlined]
        text = self._fitted(*self._phrases(step), self._trailer(typed), INDENT * depth)
        ops = [*inlined_ops(step.exprs, 1 if step.origin.op else 0), (step.origin, 0)]
        callee, arguments = self._call(step)
        return CodeLine(
            text,
            depth,
            [origin for origin, _ in ops],
            [self._variables[target] for target in step.targets],
            self._uses(step.exprs),
            [level for _, level in ops],
            [self._result(label, expr) for label, expr in separate_results(step)],
            callee=callee,
            arguments=arguments,
            returns=typed[0].type if step.keyword == "return" and typed else None,
        )

    def _uses(self, exprs: Sequence[Expr]) -> list[Variable | Weight | Constant]:
        operands = [part for part in subexpressions(exprs) if type(part) in _OPERANDS]
        return [*dict.fromkeys(self._variables[e] if type(e) is Value else e for e in operands)]

    def _result(self, label: str, expr: Expr) -> CodeLine:
        line = self._line(PythonStatement("", [expr]), 0)
        type_ = expr.value.type if type(expr) is Inlined else None
        return replace(line, text=self._speller.spell(expr), label=label, returns=type_)

    def _call(self, step: PythonStatement) -> tuple[str, list[list[Variable]]]:
        is_simple = len(step.exprs) == 1 and step.keyword in ("", "return")
        call = bare(step.exprs[0]) if is_simple else None
        callee, skipped = self._callee_of(call.function) if type(call) is Apply else ("", 0)
        if not (call and callee) or any(origin.op for origin, _ in inlined_ops(call.args)):
            return "", []
        arguments = (values_in([argument]) for argument in call.args[skipped:])
        return callee, [[self._variables[value] for value in values] for values in arguments]

    def _phrases(self, step: PythonStatement) -> tuple[str, str, str]:
        """The line as what leads up to its expression, the expression, and what follows."""
        exprs = step.exprs
        first: Expr = bare(exprs[0]) if exprs else None
        if type(first) is tuple and len(first) > 1 and step.keyword == "return":
            exprs = first
        text = self._speller.items(exprs)
        names = [self._variables[target].name for target in step.targets]
        targets = ", ".join(names)
        match step.keyword:
            case "for":
                return f"for {targets or '_'} in ", text, ":"
            case "with":
                return "with ", text, f" as {targets}:" if targets else ":"
            case "assert" if len(exprs) > 1:
                return f"assert {self._speller.spell(first)}, ", self._speller.spell(exprs[1]), ""
            case "" if type(first) is Store:
                return self._store(first, text)
            case "" if step.unpack and len(names) < 2:
                return f"({targets}{',' if names else ''}) = ", text, ""
            case "" if self._updates(step, first):
                return f"{targets} {first.symbol}= ", self._speller.spell(first.operands[1]), ""
            case "":
                return f"{targets} = " if names else "", text, ""
        return (
            f"{step.keyword} " if exprs else step.keyword,
            text,
            "" if step.block is None else ":",
        )

    def _store(self, store: Store, text: str) -> tuple[str, str, str]:
        lead = f"{self._speller.spell(store.target)} = "
        return (lead, text[len(lead) :], "") if text.startswith(lead) else ("", text, "")

    def _updates(self, step: PythonStatement, expr: Expr) -> bool:
        """Whether `n = n + 1` may be `n += 1`, which would write into a tensor or a list."""
        if len(step.targets) != 1 or type(expr) is not Operator or len(expr.operands) != 2:
            return False
        old = expr.operands[0]
        return (
            expr.symbol in _AUGMENTED
            and type(old) is Value
            and any(old.type is scalar for scalar in _IMMUTABLE)
            and self._variables[old].name == self._variables[step.targets[0]].name
        )

    def _trailer(self, values: Sequence[Value]) -> str:
        trailer = self._style.trailer
        types = [value.type for value in values]
        if not any(t and (t.shape is not None or trailer == "full") for t in types):
            return ""
        texts = [type_text(type, trailer) or "?" for type in types]
        if len(texts) > 1 and len(set(texts)) == 1:
            texts = [f"{texts[0]} ×{len(texts)}"]
        elif len(texts) > _TRAILER_TYPES:
            texts[_TRAILER_TYPES:] = [f"{len(texts) - _TRAILER_TYPES} more"]
        return "" if trailer == "off" else f"  # {', '.join(texts)}"

    def _fitted(self, lead: str, text: str, end: str, trailer: str, indent: str) -> str:
        width = self._style.linewidth
        flat = indent + lead + text + end
        if len(flat) + len(trailer) <= width or not text:
            return flat + trailer
        rows = [flat]
        if (
            ", " in lead
            and lead.endswith(" = ")
            and "[" not in lead
            and len(indent + lead) > width * 0.8
        ):
            *rows, closing = wrap("", lead[:-3], " = ", indent, width, parenthesise=True)
            rest = self._fitted(closing.lstrip(), text, end, trailer, indent)
            return "\n".join([*rows, rest])
        if len(flat) > width or text.endswith(")"):
            rows = wrap(lead, text, end, indent, width)
        # Parentheses that only make room for a comment are worse than the comment on its own row.
        if len(flat) <= width and rows[0] == f"{indent}{lead}(":
            rows = [flat]
        if len(rows[-1]) + len(trailer) <= width or not trailer:
            return "\n".join(rows) + trailer
        # Above its line, the comment says what it is about, or it would read as the last line's.
        subject = f"{lead[:-3]}: " if lead.endswith(" = ") and lead[:-3].isidentifier() else ""
        return "\n".join([f"{indent}# {subject}{trailer.lstrip('# ')}", *rows])

"""Lays out an exception: the module that raised it, and the tensors in each frame."""

from __future__ import annotations

from collections.abc import Iterator

from ..document.code import source_code
from ..document.line import Line, Span, line_of
from ..document.report import Paragraph, Report, ReportBlock, Section
from ..document.table import plain_table
from ..document.words import format_count, format_shape
from ..options import Options
from ..runs.layers.places import format_layer
from .operands import OperandMaker
from .tracebacks import ErrorSnapshot, StackFrame


def lay_out_error(error: ErrorSnapshot, options: Options) -> Report:
    first, *rest = error.message or ("",)
    module = error.module
    blocks: list[ReportBlock] = [
        Paragraph(
            line_of(
                Span(error.class_name if module else f"{error.class_name}:", "nan"),
                Span(f"in {format_layer(module.path, module.kind)}:", "strong") if module else None,
                first,
            )
        ),
        *(Paragraph((line,)) for line in rest if line.strip()),
        *_operands(error),
        *map(_frame, error.frames),
    ]
    if error.frames_left_out:
        more = format_count(error.frames_left_out, "frame")
        blocks.insert(-1, Paragraph((Span(f"… {more} left out", "faint"),)))
    if not error.frames:
        blocks.append(
            Paragraph((Span("It has no traceback with your code or a tensor.", "faint"),))
        )
    return Report(tuple(blocks))


def _operands(error: ErrorSnapshot) -> Iterator[ReportBlock]:
    """Where the first frame's table would say as much, they are left to it."""
    operands = error.operands
    lost = [each.code for each in operands if not each.is_held]
    if not (lost or any(each.maker for each in operands)):
        return
    rows = tuple(
        ((Span(each.code, "strong"),), (each.shape or "?",), _maker(each.maker))
        for each in operands
    )
    blocks: list[ReportBlock] = [plain_table((), rows)]
    if lost:
        remedy = "to see it, probe the call" if len(lost) == 1 else "to see them, probe the call"
        said = f"A traceback does not hold {' or '.join(lost)}: {remedy}."
        blocks += [Paragraph((said,)), source_code([error.probe or "tv.probe(function, *args)"])]
    yield Section(("The operands of the op that failed",), tuple(blocks), open=True)


def _maker(maker: OperandMaker | None) -> Line:
    if maker is None:
        return ()
    layer = format_layer(maker.layer.path, maker.layer.kind)
    steps = f", through {', '.join(maker.steps)}" if maker.steps else ""
    return Span("from ", "faint"), layer, Span(steps, "faint")


def _frame(frame: StackFrame) -> Section:
    place, module = frame.location, frame.module
    function = "" if frame.function.startswith(("<module>", "<cell")) else f" in {frame.function}"
    summary = line_of(
        Span(format_layer(module.path, module.kind), "strong") if module else None,
        Span(f"{place}{function}", "faint" if module else "strong"),
    )
    rows: list[tuple[Line, ...]] = [
        tuple(
            (Span(text, "" if tensor.is_mentioned else "faint"),)
            for text in (tensor.name, format_shape(tensor.shape), tensor.dtype, tensor.device)
        )
        for tensor in frame.tensors
    ]
    blocks: list[ReportBlock] = []
    if place.text:
        blocks.append(source_code((">", line) for line in place.text.split("\n")))
    if rows:
        blocks.append(plain_table((), tuple(rows)))
    if frame.tensors_left_out:
        more = format_count(frame.tensors_left_out, "more tensor")
        blocks.append(Paragraph((Span(f"… and {more}", "faint"),)))
    return Section(summary, tuple(blocks), open=True)

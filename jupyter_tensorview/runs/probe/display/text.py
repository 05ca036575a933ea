"""A run as text: the findings, the strip, and the program with its values in comments."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from textwrap import indent

from ....document.words import printable, printable_lines
from ....tensors.display.tensor_text import to_text as tensor_text
from .document import CodeRow, FindingPanel, FoldRow, OperandPanel, ProbeDocument, ProgramRow

_INDENT = "  "
#: Comments line up after the longest statement that is no longer than this.
_CODE_COLUMN = 56
_ROLES = {"input": "in  ", "output": "out ", "": ""}


def to_text(document: ProbeDocument) -> str:
    program, strip = document.program, document.strip
    top = [document.verdict] if document.verdict else []
    top += [line for finding in document.findings for line in _finding(finding)]
    chart = [strip.blocks, f"{strip.caption}: {strip.blocks_key}"] if strip else []
    pairs = [*_program(document.rows, "")]
    width = max((len(c) for c, comment in pairs if comment and len(c) <= _CODE_COLUMN), default=0)
    code = [f"# {', '.join([program.title, *program.facts])}"]
    code += [f"{text:<{width}}  # {comment}" if comment else text for text, comment in pairs]
    code += [f"# {note}" for note in program.notes]
    return printable_lines("\n\n".join("\n".join(part) for part in (top, chart, code) if part))


def _finding(finding: FindingPanel) -> list[str]:
    heading = "; ".join(filter(None, [f"{finding.label}: {finding.culprit}", finding.explanation]))
    if not finding.consequence and finding.tone == "mask":
        return [heading]
    # The explanation of an error has listed its inputs.
    operands = map(_operand, finding.operands if finding.tone != "error" else ())
    details = [finding.source, *operands, finding.consequence]
    return [heading, *(indent(detail, _INDENT) for detail in details if detail)]


def _operand(operand: OperandPanel) -> str:
    lead = f"{_ROLES[operand.role]}{operand.name}: {operand.brief}"
    if operand.digits is None:
        return lead
    digits = tensor_text(operand.digits)
    return f"{lead}, {digits}" if "\n" not in digits else f"{lead}\n{indent(digits, '    ')}"


def _program(rows: Sequence[ProgramRow], margin: str) -> Iterator[tuple[str, str]]:
    """Each line as its code and its comment."""
    for row in rows:
        if isinstance(row, CodeRow):
            mark = row.mark and ": ".join(filter(None, [f"◀ {row.mark}", row.input_types]))
            yield margin + row.text, _INDENT.join(filter(None, [str(row.summary or ""), mark]))
        elif isinstance(row, FoldRow):
            name = ": ".join(filter(None, [printable(row.name), row.note]))
            if row.open_in_text:
                yield f"{margin}▾ {name}", ""
                yield from _program(row.rows, margin + _INDENT)
            else:
                yield f"{margin}▸ {name}", str(row.summary or "")
        else:
            yield f"{margin}# {row.text}", ""

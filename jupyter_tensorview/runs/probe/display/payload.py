"""A run as JSON: its program, a summary of each value, its findings and its strip."""

from __future__ import annotations

from ....document.payload import Json, present
from ....graphs.display.graph_payload import payload_that_fits, program_payload
from ....tensors.display.tensor_payload import to_payload as tensor_payload
from .document import FindingPanel, OperandPanel, ProbeDocument, RunStrip, StripBar, ValueSummary


def to_payload(document: ProbeDocument) -> Json | None:
    program, strip = document.program, document.strip
    run = {
        "readings": list(map(_value, document.values)),
        "findings": list(map(_finding, document.findings)),
        "headings": [heading for heading, _ in document.columns],
    } | present(
        verdict=document.verdict,
        strip=strip and _strip(strip),
        mark=document.mark and {"statement": document.mark[0], "label": document.mark[1]},
        opensValues=document.opens_values,
    )
    return payload_that_fits(
        lambda sources: {"graph": program_payload(program, sources=sources), **run},
        program.payload_room,
    )


def _value(value: ValueSummary) -> Json:
    return present(
        range=value.range,
        spread=value.spread,
        flaws=value.flaws,
        tone=value.tone,
        error=value.error,
        counterpart=value.counterpart,
        heat=value.heat and round(value.heat, 2),
    )


def _finding(finding: FindingPanel) -> Json:
    return {"tone": finding.tone, "label": finding.label, "culprit": finding.culprit} | present(
        explanation=finding.explanation,
        consequence=finding.consequence,
        source=finding.source,
        statement=finding.statement,
        exhibits=list(map(_operand, finding.operands)),
        open=finding.open,
    )


def _operand(operand: OperandPanel) -> Json:
    tensor = operand.tensor and tensor_payload(operand.tensor)
    summary = None if tensor else operand.summary
    return {"name": operand.name} | present(role=operand.role, tensor=tensor, summary=summary)


def _strip(strip: RunStrip) -> Json:
    chart = {"bars": list(map(_bar, strip.bars)), "bottom": strip.bottom, "top": strip.top}
    return chart | present(atCeiling=strip.at_ceiling, caption=strip.caption)


def _bar(bar: StripBar) -> Json:
    return {"ops": bar.ops, "height": round(bar.height, 2), "statement": bar.statement} | present(
        peak=bar.value, tone=bar.tone, backward=bar.backward, marked=bar.marked
    )

"""`watch.probe`: the step that made the first NaN, made again under a probe."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..document.line import Span, line_of
from ..document.report import Embedded, Headline, Paragraph, Report, ReportBlock, Section
from ..options import get_options
from ..training.findings import Incident
from ..training.phrases import format_incident
from ..view import Capture, View, view_of
from .probe import Probe, probe

if TYPE_CHECKING:
    from ..training.torch.calls import RecordedCall
    from ..training.torch.replay import StepReplay

_IN_LOSS = (
    "The fault is outside the model, in the loss.",
    "The model's output is finite. Probe the loss with it and that step's targets: "
    "tv.probe(loss_function, result.output, targets, backward=True)",
)
_IN_GRADIENTS = (
    "The fault is outside the model, in what else writes to the gradients.",
    "Its forward and backward passes stay finite when they are repeated. Look at a term of the "
    "loss that is computed from the weights, at hooks, and at clipping.",
)
_IN_OPTIMIZER = (
    "The fault is outside the model, in the optimizer.",
    "It was given finite gradients. Look at its learning rate, its state, and an eps that the "
    "weights' dtype rounds to 0.",
)
_NOT_REPEATED = (
    "The fault did not recur when the step was repeated.",
    "It was written outside the model's call, or it depends on something that is not restored, "
    "such as a Python attribute, a generator of its own or a kernel that is not deterministic.",
)


class UnplacedFault(View):
    """What `watch.probe` returns when no op of the model is to blame."""

    #: As in a probe.
    culprit = first_nan = first_inf = error = None

    def __init__(
        self, words: tuple[str, str], incident: Incident, call: RecordedCall | None, output: Any
    ) -> None:
        """`words` are the verdict and the advice."""
        gradients = call.output_gradients if call else {}
        #: The model's arguments and its output in that step.
        self.inputs, self.output = call.inputs if call else None, output
        #: What the loss sent back to the output, or a dict by path if it has several tensors.
        self.output_gradient = gradients.get("output", gradients or None)
        seen = f"At step {incident.step:,}, {format_incident(incident)}."
        place = call.spoiled_gradient() if call else ""
        blocks: list[ReportBlock] = [
            Headline(line_of(Span(words[0], "strong"), seen, place)),
            Paragraph((words[1],)),
        ]
        shown = {"output": output, "output_gradient": self.output_gradient}
        if tensors := view_of({key: each for key, each in shown.items() if each is not None}, {}):
            summary = (Span("result.output and result.output_gradient", "strong"),)
            blocks.append(Section(summary, (Embedded(tensors._document),)))
        super().__init__(Capture(Report(tuple(blocks)), lambda report, _: report), get_options())


def probe_step(
    replay: StepReplay, incident: Incident, blamed: RecordedCall | None
) -> Probe | UnplacedFault:
    """`blamed` is the call in which the incident was measured, or else the last before it."""
    from ..training.torch.calls import copied
    from ..training.torch.replay import has_finite_norms

    def run(call: RecordedCall, *, backward: bool) -> Probe:
        if call.args is None:
            raise RuntimeError("that step cannot be repeated: its inputs took more than 64 MiB")
        args, kwargs = copied(call.args), copied(call.kwargs)  # The call may write to them.
        program = replay.program(call, backward=backward)
        with replay.restored(call):
            return probe(program, *args, backward=backward, **kwargs)

    def unplaced(words: tuple[str, str], call: RecordedCall) -> UnplacedFault:
        return UnplacedFault(words, incident, call, run(call, backward=False).output)

    quantity = incident.series.quantity
    if quantity == "update":
        return UnplacedFault(_IN_OPTIMIZER, incident, blamed, None)
    if blamed is None:
        raise RuntimeError(
            "that step cannot be repeated: no call of the model was seen in it. Watch the model "
            "itself, without torch.compile"
        )
    is_logged = quantity in ("scalar", "array")
    if not is_logged and quantity not in ("gradient", "norm"):
        result = run(blamed, backward=False)
        if result.culprit or result.error:
            return result
        is_clean = not (result.first_nan or result.first_inf) and has_finite_norms(result.output)
        if quantity == "activation" and is_clean:
            return UnplacedFault(_NOT_REPEATED, incident, blamed, result.output)
    for call in reversed(replay.calls):
        # One output may feed another, so a spoiled gradient may yet have been made in the model.
        if call.sound_gradients() and (result := run(call, backward=True)).culprit:
            return result
        if call.spoiled_gradient():
            return unplaced(_IN_LOSS, call)
    if is_logged or quantity == "loss":
        return unplaced(_IN_LOSS, blamed)
    return unplaced(_IN_GRADIENTS if quantity in ("gradient", "norm") else _NOT_REPEATED, blamed)

"""Writes any document as text, as HTML or as the JSON payload."""

from __future__ import annotations

from markupsafe import Markup

from .collection import html as collection_html
from .collection import payload as collection_payload
from .collection import text as collection_text
from .collection.document import CollectionDocument
from .comparison import html as comparison_html
from .comparison import payload as comparison_payload
from .comparison import text as comparison_text
from .comparison.document import ComparisonDocument
from .graph import html as graph_html
from .graph import payload as graph_payload
from .graph import text as graph_text
from .graph.document import GraphDocument
from .payload import VERSION, Json, without_surrogates
from .probe import html as probe_html
from .probe import payload as probe_payload
from .probe import text as probe_text
from .probe.document import ProbeDocument
from .report import html as report_html
from .report import payload as report_payload
from .report import text as report_text
from .report.document import Report
from .tensor import html as tensor_html
from .tensor import payload as tensor_payload
from .tensor import text as tensor_text
from .tensor.document import TensorDocument

Document = (
    TensorDocument
    | CollectionDocument
    | ComparisonDocument
    | GraphDocument
    | ProbeDocument
    | Report
)


def write_text(document: Document) -> str:
    match document:
        case TensorDocument():
            return tensor_text.to_text(document)
        case CollectionDocument():
            return collection_text.to_text(document)
        case ComparisonDocument():
            return comparison_text.to_text(document)
        case GraphDocument():
            return graph_text.to_text(document)
        case ProbeDocument():
            return probe_text.to_text(document)
        case Report():
            return report_text.to_text(document, write_text)


def write_html(document: Document) -> Markup:
    match document:
        case TensorDocument():
            return tensor_html.to_html(document)
        case CollectionDocument():
            return collection_html.to_html(document)
        case ComparisonDocument():
            return comparison_html.to_html(document)
        case GraphDocument():
            return graph_html.to_html(document)
        case ProbeDocument():
            return probe_html.to_html(document)
        case Report():
            return report_html.to_html(document, write_html)


def write_payload(document: Document) -> Json | None:
    """``None`` where the static output is all there is to show."""
    content: Json | None
    match document:
        case TensorDocument():
            kind, content = "tensor", tensor_payload.to_payload(document)
        case CollectionDocument():
            kind, content = "collection", collection_payload.to_payload(document)
        case ComparisonDocument():
            kind, content = "comparison", comparison_payload.to_payload(document)
        case GraphDocument():
            kind, content = "graph", graph_payload.to_payload(document)
        case ProbeDocument():
            kind, content = "probe", probe_payload.to_payload(document)
        case Report():
            kind, content = "report", report_payload.to_payload(document, write_payload)
    if content is None:
        return None
    return without_surrogates({"version": VERSION, "kind": kind, "content": content})

"""Reads the payload of a view as a front end would: through strict JSON, against the schema."""

import base64
import json
import zlib
from importlib.resources import files

import numpy as np
from jsonschema import Draft7Validator
from referencing import Registry, Resource

from jupyter_tensorview.view import PAYLOAD_TYPE

SCHEMAS = {
    path.name: json.loads(path.read_text(encoding="utf-8"))
    for path in (files("jupyter_tensorview.document") / "schema").iterdir()
}
_REGISTRY = Registry().with_resources(
    (name, Resource.from_contents(schema)) for name, schema in SCHEMAS.items()
)


def checked(data, schema="payload.json"):
    assert json.loads(json.dumps(data, allow_nan=False, ensure_ascii=False).encode()) == data
    Draft7Validator({"$ref": schema}, registry=_REGISTRY).validate(data)
    return data


def bundle_of(view):
    bundle = view._repr_mimebundle_()
    return bundle[0] if isinstance(bundle, tuple) else bundle


def content_of(view):
    return checked(bundle_of(view)[PAYLOAD_TYPE])["content"]


def blocks_of(view, type_):
    """The blocks of one type in a report, at any depth."""

    def inside(block):
        yield block
        for each in (*block.get("blocks", ()), *block.get("behind", ())):
            yield from inside(each)
        if "payload" in block:
            yield from inside(block["payload"]["content"])

    return [block for block in inside(content_of(view)) if block.get("type") == type_]


def table_of(view):
    return blocks_of(view, "rows")[0]["table"]


def text_of(line):
    return "".join(piece if isinstance(piece, str) else piece["text"] for piece in line)


def plane_of(picture, name):
    packed = base64.b64decode(picture[name])
    codes = np.frombuffer(zlib.decompress(packed, -zlib.MAX_WBITS), np.int8)
    return codes.cumsum(dtype=np.int8) if picture.get("smooth") and name != "flags" else codes

"""Takes the snapshot of a collection, and reads its rows."""

import jupyter_tensorview as tv
from jupyter_tensorview.collections.capture import snapshot_collection
from jupyter_tensorview.collections.snapshot import PlainRow


def table(obj, explicit=True, **options):
    return snapshot_collection(obj, tv.Options(**options), explicit=explicit)[0]


def paths(obj):
    return [line.path for line in table(obj).lines]


def values(obj):
    lines = table(obj).lines
    return {line.path: line.text for line in lines if isinstance(line, PlainRow)}

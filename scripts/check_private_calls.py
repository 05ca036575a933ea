"""Fails if code outside the compat/ packages uses a private name of torch or jax.

ruff's rules cannot tell a framework's underscore names from our own, and do not look in strings.
"""

import ast
import re
import sys
from pathlib import Path

PACKAGE = Path(__file__).parent.parent / "jupyter_tensorview"
#: Documented, in spite of the underscore: named tuples, frames and IPython's display hooks.
PUBLIC = re.compile(r"_(asdict|field_defaults|fields|make|replace|getframe|\w+_)")
PRIVATE_PATH = re.compile(r"(torch|jax|jaxlib)([.:]\w+)*[.:]_[A-Za-z][\w.:]*")
#: These use private names of dask, xarray and IPython, and never see torch or jax.
EXEMPT = ("tensors/readers/dask.py", "tensors/readers/xarray.py", "notebook/", "view.py")


def own_members(tree):
    """The names that our classes define, as methods, fields or attributes of `self`."""
    for cls in (node for node in ast.walk(tree) if isinstance(node, ast.ClassDef)):
        for node in cls.body:
            match node:
                case ast.FunctionDef(name) | ast.AnnAssign(ast.Name(name)):
                    yield name
        for node in ast.walk(cls):
            match node:
                case ast.Attribute(ast.Name("self"), name, ast.Store()):
                    yield name


def private_uses(tree, own):
    """The line and name of each private attribute, import or dotted path that is not ours."""
    for node in ast.walk(tree):
        members, paths = [], []
        match node:
            case ast.Attribute(_, name):
                members = [name]
            case ast.Call(ast.Name("getattr" | "hasattr"), [_, ast.Constant(str(name)), *_]):
                members = [name]
            case ast.Import(aliases):
                paths = [alias.name for alias in aliases]
            case ast.ImportFrom(str(module), aliases, 0):
                paths = [f"{module}.{alias.name}" for alias in aliases]
            case ast.Constant(str(text)) if text != "torch._C":  # public classes' __module__
                paths = [text]
        for name in members:
            if name.startswith("_") and name not in own and not PUBLIC.fullmatch(name):
                yield node.lineno, name
        yield from ((node.lineno, path) for path in paths if PRIVATE_PATH.fullmatch(path))


def problems_in(package):
    trees = {path: ast.parse(path.read_text("utf-8")) for path in sorted(package.rglob("*.py"))}
    own = {name for tree in trees.values() for name in own_members(tree)}
    for path, tree in trees.items():
        relative = path.relative_to(package)
        if "compat" not in relative.parts and not relative.as_posix().startswith(EXEMPT):
            for line, name in sorted(set(private_uses(tree, own))):
                yield f"{relative.as_posix()}:{line}: {name} belongs in compat/"


if __name__ == "__main__":
    sys.exit("\n".join(problems_in(PACKAGE)) or 0)

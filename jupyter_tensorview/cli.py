"""The ``tensorview`` command."""

from __future__ import annotations

import codecs
import io
import os
import re
import shutil
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from pprint import pformat
from typing import Any

from . import __version__
from .api.compare import compare
from .api.load import listed_entry, load
from .document.report import Paragraph, Report
from .document.terminal import fitted_text
from .document.words import printable
from .flags import FLAGS, value_of
from .options import Options, options, validated
from .tensors.readers.registry import is_tensor_class
from .tensors.slicing import parse_slice
from .view import Capture, NotViewable, View, options_for, required_view

_SAME, _DIFFERENT, _ERROR, _INTERRUPTED = 0, 1, 2, 130
#: Digits and programs keep their usual line width in a terminal as wide as the second of these.
_NARROWEST, _WIDE = 20, 100
_FLAG_FOR_KEYWORD = {
    r'stats="exact"': "--stats exact",
    r"pass trust=True": "pass --trust",
    r"\b([ar]tol)=(\S+)(?=\s+gives)": r"--\1 \2",
}
_PLAIN_ERRORS = "tensorview.plain"
_PLAIN_SIGNS = dict(zip("·×−–—▸▾↔✓‖\xa0", "|x--->v=+| ", strict=True))
_PLAIN_SIGNS |= {"…": "...", "±": "+-", "≤": "<=", "≥": ">=", "→": "->"}


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs the command, and returns its exit status: 0 same, 1 different, 2 an error."""
    codecs.register_error(_PLAIN_ERRORS, _plain_sign)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=_PLAIN_ERRORS)
    given = _parser().parse_args(arguments)
    try:
        return _run(given)
    except KeyboardInterrupt:
        return _INTERRUPTED
    except Exception as error:  # noqa: BLE001 - status 1 means "different", so nothing may escape
        print(f"tensorview: {_with_flags(printable(_message(error)))}", file=sys.stderr)
        return _ERROR


def _parser() -> ArgumentParser:
    common = ArgumentParser(add_help=False)
    common.add_argument("--html", metavar="FILE", type=Path, help="write an interactive page")
    common.add_argument(
        "--trust", action="store_true", help="let the file run code: pickles, TorchScript, .pt2"
    )
    display = common.add_argument_group("display options, as in tv.view")
    for flag, choices in FLAGS.items():
        if flag != "slice":
            display.add_argument(f"--{flag}", metavar="|".join(choices) or None)
    parser = ArgumentParser(prog="tensorview", description="Shows and compares files of tensors.")
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    show = commands.add_parser("show", parents=[common], help="list a file, or show one entry")
    show.add_argument("path", metavar="PATH", help="a file, or a checkpoint's folder")
    show.add_argument("key", metavar="KEY", nargs="?", help="a listed path, or a prefix of some")
    show.add_argument("--slice", default="", help="a part of one tensor, such as '0, :8'")
    diff = commands.add_parser(
        "diff",
        parents=[common],
        help="compare two files",
        epilog="The exit status is 0 for a match, 2 after an error, and otherwise 1.",
    )
    diff.add_argument("actual", metavar="A")
    diff.add_argument("expected", metavar="B", help="the reference")
    diff.add_argument("--rtol", type=float, help="relative tolerance (default: 0 within one dtype)")
    diff.add_argument("--atol", type=float, help="absolute tolerance (default: 0 within one dtype)")
    return parser


def _run(given: Namespace) -> int:
    width = None if given.html else _terminal_width()
    with options(**_options(given, width)):
        if given.command == "show":
            shown, status = _show(given), _SAME
        else:
            shown = _diff(given)
            status = _SAME if shown else _DIFFERENT
    if given.html:
        shown.save(given.html)
        if given.command == "diff":
            _write(_with_flags(repr(shown).partition("\n")[0]))
    else:
        _write(_with_flags(fitted_text(shown._document, width) if width else repr(shown)))
    return status


def _options(given: Namespace, width: int | None) -> dict[str, Any]:
    names = (flag.replace("-", "_") for flag in FLAGS if flag != "slice")
    written = {name: getattr(given, name) for name in names}
    chosen = {name: value_of(name, text) for name, text in written.items() if text is not None}
    return validated({"linewidth": width if width and width < _WIDE else None, **chosen})


def _show(given: Namespace) -> View:
    loaded = load(given.path, given.trust)
    if given.key is not None:
        if is_tensor_class(type(loaded)):
            raise ValueError(f"{given.path} has no keys; --slice shows a part of a tensor")
        has_keys = hasattr(loaded, "keys")
        loaded = loaded[given.key] if has_keys else listed_entry(loaded, given.key, given.path)
    chosen = options_for(loaded, {})
    with suppress(NotViewable):
        return required_view(loaded, chosen, parse_slice(given.slice))
    return View(
        Capture(pformat(loaded, width=chosen.linewidth or 80, compact=True), _lay_out_plain), chosen
    )


def _diff(given: Namespace) -> Any:
    paths = given.actual, given.expected
    actual, expected = (load(path, given.trust) for path in paths)
    if is_tensor_class(type(actual)) != is_tensor_class(type(expected)):
        single, other = paths if is_tensor_class(type(actual)) else paths[::-1]
        raise ValueError(
            f"cannot compare {single}, which is one tensor, with {other}, which is not"
        )
    return compare(actual, expected, given.rtol, given.atol)


def _lay_out_plain(text: str, options: Options) -> Report:
    """For an entry that holds no tensor, such as a step count or a configuration."""
    return Report(tuple(Paragraph((line,)) for line in text.split("\n")))


def _with_flags(text: str) -> str:
    """The text with our advice in the words of the command line."""
    for keyword, flag in _FLAG_FOR_KEYWORD.items():
        text = re.sub(keyword, flag, text)
    return text


def _plain_sign(error: UnicodeError) -> tuple[str, int]:
    """What a console shows for a character that its encoding lacks."""
    assert isinstance(error, UnicodeEncodeError)
    sign = error.object[error.start]
    return _PLAIN_SIGNS.get(sign) or ascii(sign)[1:-1], error.start + 1


def _terminal_width() -> int | None:
    """``None`` for a pipe or a file, unless COLUMNS is set."""
    columns = shutil.get_terminal_size(fallback=(0, 0)).columns
    return max(columns, _NARROWEST) if columns else None


def _write(text: str) -> None:
    try:
        print(text, flush=True)
    except BrokenPipeError:  # as after `| head`. Python would complain again when it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _message(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, KeyError):
        return str(error.args[0])
    is_expected = isinstance(error, ValueError | TypeError | ImportError)
    return str(error) if is_expected else f"{type(error).__name__}: {error}"

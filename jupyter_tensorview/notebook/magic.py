"""The ``%tensorview`` and ``%%tensorview`` magics."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from inspect import cleandoc
from typing import TYPE_CHECKING, Any

from IPython.core.error import TryNext, UsageError
from IPython.core.magic import needs_local_scope, no_var_expand
from IPython.display import display

from ..flags import MagicLine, completions, parse_line
from ..options import options, set_options
from ..tensors.slicing import parse_slice
from ..view import NotViewable, view
from .formatters import Formatters

if TYPE_CHECKING:
    from .controls import DefaultsPanel

_NAME = "tensorview"
_COMPLETED = (f"%{_NAME}", f"%%{_NAME}")


@contextmanager
def _as_usage_error() -> Iterator[None]:
    """IPython shows a UsageError as one line, with no traceback."""
    try:
        yield
    except (ValueError, NotViewable) as error:
        raise UsageError(str(error)) from None


class Magic:
    def __init__(self, shell: Any, formatters: Formatters) -> None:
        self._shell, self._formatters = shell, formatters
        self._defaults: DefaultsPanel | None = None
        self._shell.register_magic_function(self.run, "line_cell", _NAME)
        for key in _COMPLETED:
            self._shell.set_hook("complete_command", _complete, str_key=key)

    def unregister(self) -> None:
        manager = self._shell.magics_manager
        for table in manager.magics.values():
            table.pop(_NAME, None)
        vars(manager.user_magics).pop(_NAME, None)
        for key in _COMPLETED:
            self._shell.strdispatchers["complete_command"].strs.pop(key, None)
        if self._defaults is not None:
            self._shell.events.unregister("post_execute", self._defaults.refresh)
            self._defaults.close()

    @no_var_expand
    @needs_local_scope
    def run(self, line: str, cell: str | None = None, local_ns: Any = None) -> None:
        """Show tensors and graphs, or change how they are shown.

        %tensorview                 show the defaults, with controls that change them
        %tensorview on | off        turn the automatic display on or off
        %tensorview FLAGS           change the defaults
        %tensorview [FLAGS] EXPR    show one value, with live controls
        %tensorview --error         show the modules and tensors behind the last exception
        %%tensorview FLAGS          use these options for one cell

        --precision N               digits after the point
        --threshold N               elide values beyond this many
        --edgeitems N               values kept at each end of an elided axis
        --linewidth N               characters in a line of text
        --sci-mode true|false       force or forbid scientific notation
        --trailer off|short|full    the metadata under the values
        --stats off|auto|exact      statistics and pictures of elided values
        --axes 2,3                  the axes that the overview draws
        --axis-names a,b,c          a name for each axis
        --image true|false|CHW|HWC  draw as a picture
        --scale NAME                auto, linear, log or classes: how values become colours
        --slice "0, :, 10:20"       show part of EXPR

        The value `none` hands an option back to the framework's own print options.
        """
        with _as_usage_error():
            parsed = parse_line(line)
            parse_slice(parsed.slice)
        names = self._names(local_ns)
        switch = parsed.rest.partition("#")[0].strip()
        if switch.lstrip("-") not in names:  # with a variable h, "-h" is its negative
            switch = switch.lower()
            parsed.help |= switch in ("-h", "help")
        if parsed.help:
            print(cleandoc(self.run.__doc__ or ""))
            return
        if parsed.error and (cell is not None or switch or parsed.slice):
            raise UsageError("--error takes no expression, slice or cell: %tensorview --error")
        if parsed.slice and (cell is not None or switch in ("", "on", "off")):
            raise UsageError("--slice needs an expression: %tensorview --slice 0 x")
        if cell is not None:
            self._run_cell(parsed, cell, local_ns)
        elif parsed.error:
            _show_last_error(parsed)
        elif switch in ("on", "off"):
            set_options(**parsed.options)
            (self._formatters.turn_on if switch == "on" else self._formatters.turn_off)()
        elif parsed.rest:
            self._show_value(parsed, names)
        elif parsed.options:
            set_options(**parsed.options)
        else:
            self._show_defaults()

    def _show_defaults(self) -> None:
        from .controls import DefaultsPanel

        if self._defaults is None:
            self._defaults = DefaultsPanel()
            self._shell.events.register("post_execute", self._defaults.refresh)
        self._defaults.refresh()
        display(self._defaults)

    def _names(self, local_ns: Any) -> dict[str, Any]:
        """One namespace, since a comprehension or a lambda under `eval` sees no locals."""
        names = self._shell.user_ns
        return names if local_ns is None or local_ns is names else {**names, **local_ns}

    def _show_value(self, line: MagicLine, names: dict[str, Any]) -> None:
        from .controls import Controls

        try:
            code = compile(line.rest.removesuffix(";"), "<%tensorview>", "eval")
        except SyntaxError as error:
            raise UsageError(
                f"{line.rest!r} is not an expression ({error.msg}); flags go before it"
            ) from None
        value = eval(code, names)
        with _as_usage_error():
            panel = Controls(value, line.options, line.slice)
        display(panel)

    def _run_cell(self, line: MagicLine, cell: str, local_ns: Any) -> None:
        if line.rest:
            raise UsageError(f"%%tensorview takes only flags, not {line.rest!r}")
        shell = self._shell
        source = shell.transform_cell(cell)
        name = shell.compile.cache(source)
        # Not shell.run_cell, which would report a failing cell as a success.
        body = shell.transform_ast(shell.compile.ast_parse(source, name)).body
        last = body.pop() if body and isinstance(body[-1], ast.Expr) else None
        with options(**line.options):
            exec(shell.compile(ast.Module(body, []), name, "exec"), shell.user_ns, local_ns)
            if last is not None:
                code = shell.compile(ast.Expression(last.value), name, "eval")
                value = eval(code, shell.user_ns, local_ns)
                if not _is_silenced(last, source):
                    shell.displayhook(value)


def _show_last_error(line: MagicLine) -> None:
    error = getattr(sys, "last_value", None)
    # Printed, since raising would itself become the last error.
    if error is None:
        print("No cell has failed, so there is no error to show.")
    elif isinstance(error, UsageError):
        print("The last error was a misused magic. Run the failing cell again to see its error.")
    else:
        with _as_usage_error():
            display(view(error, **line.options))


def _is_silenced(statement: ast.stmt, source: str) -> bool:
    last_line = source.encode().splitlines()[(statement.end_lineno or 1) - 1]
    return last_line[statement.end_col_offset :].lstrip().startswith(b";")


def _complete(shell: Any, event: Any) -> list[str]:
    offers = completions(event.text_until_cursor, event.symbol)
    if not offers:
        raise TryNext  # to Python's own completion of the expression
    return offers

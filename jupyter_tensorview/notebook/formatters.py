"""Installs and removes the automatic display of tensors, graphs and collections.

Registering by type would miss dataclasses, pytrees, subclasses with a repr of their own and
frameworks that are imported later. So the shell's `format` is wrapped, and asks about each object.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

from ..collections.snapshot import CollectionSnapshot
from ..document.words import printable
from ..options import get_options
from ..tensors.readers.registry import LIBRARIES, automatic_classes, is_automatic, is_tensor_class
from ..view import Bundle, View, capture, write_lines

_TEXT = "text/plain"
_RICH_FORMS = ("html", "mimebundle", "pretty", "markdown", "latex", "svg", "png", "jpeg", "json")
_OWN_DISPLAY = {"_ipython_display_", *(f"_repr_{form}_" for form in _RICH_FORMS)}
_FRAMEWORKS = (*LIBRARIES, "tensordict")


class _NestedPrinters(dict[type, Callable[..., None]]):
    """The plain formatter's printers by type, plus ours for a tensor inside another object."""

    #: A quick first test, since the pretty printer asks about every class of every item.
    bases: tuple[type, ...] = ()

    def __contains__(self, cls: object) -> bool:
        if super().__contains__(cls):
            return True
        return isinstance(cls, type) and issubclass(cls, self.bases) and is_automatic(cls)

    def __missing__(self, cls: type) -> Callable[..., None]:
        if cls not in self:
            raise KeyError(cls)
        return _print_nested


def _print_nested(tensor: object, printer: Any, cycle: bool) -> None:
    shown = _format_or_fall_back(tensor, {_TEXT}, None)
    write_lines(printer, shown[0][_TEXT] if shown else repr(tensor))


def _format_or_fall_back(
    obj: object, include: Collection[str] | None, exclude: Collection[str] | None
) -> tuple[Bundle, Bundle] | None:
    """The bundle for an object, or None if it is not viewable. A bug of ours gives its repr."""
    try:
        options = get_options()
        pictures = include is None or "text/html" in include
        captured = capture(obj, options, pictures=pictures, explicit=False)
        if captured is None:
            return None
        if isinstance(captured.snapshot, CollectionSnapshot) and captured.snapshot.is_small_builtin:
            exclude = {_TEXT, *(exclude or ())}  # left to IPython, which nests our digits
        # Text alone is never explored.
        captured = replace(captured, tensors=captured.tensors if pictures else {}, explicit=False)
        bundle = View(captured, options)._repr_mimebundle_(include, exclude)
        return bundle if isinstance(bundle, tuple) else (bundle, {})
    except Exception as error:  # noqa: BLE001 - a display must never be the thing that breaks
        reason = printable(f"{type(error).__name__}: {error}")[:300]
        return {_TEXT: f"{obj!r}\n[jupyter_tensorview could not show this: {reason}]"}, {}


class Formatters:
    """Wraps the display formatter of one shell."""

    def __init__(self, shell: Any) -> None:
        self._display = shell.display_formatter
        self._plain = self._display.formatters[_TEXT]
        self._wrapped: Callable[..., tuple[Bundle, Bundle]] | None = None
        self.active = False

    def turn_on(self) -> None:
        if self.active:
            return
        self.active = True
        if self._wrapped is None:
            self._wrapped = self._display.format
            self._display.format = self._format
        self._plain.type_printers = _NestedPrinters(self._plain.type_printers)
        self._plain.type_printers.bases = automatic_classes()

    def turn_off(self) -> None:
        if not self.active:
            return
        self.active = False
        self._plain.type_printers = dict(self._plain.type_printers)
        # If another extension has wrapped us since, we stay in its chain and pass everything on.
        if self._display.format == self._format:
            del self._display.format
            if self._display.format != self._wrapped:
                self._display.format = self._wrapped
            self._wrapped = None

    def _format(
        self, obj: object, include: Any = None, exclude: Any = None
    ) -> tuple[Bundle, Bundle]:
        assert self._wrapped is not None
        if not self.active:
            return self._wrapped(obj, include=include, exclude=exclude)
        if isinstance(self._plain.type_printers, _NestedPrinters):
            self._plain.type_printers.bases = automatic_classes()
        if self._has_own_display(type(obj)):
            return self._wrapped(obj, include=include, exclude=exclude)
        theirs = None
        if self._has_rich_printer(type(obj)):
            # It may decline, as Colab's printer for arrays does for all but images.
            theirs = self._wrapped(obj, include=include, exclude=exclude)
            if theirs[0].keys() - {_TEXT}:
                return theirs
        rich = self._display.formatters["text/html"].enabled
        shown = _format_or_fall_back(obj, (include or None) if rich else {_TEXT}, exclude)
        if shown is None:
            return theirs or self._wrapped(obj, include=include, exclude=exclude)
        data, metadata = shown
        if _TEXT not in data and (not include or _TEXT in include):
            data = {**self._wrapped(obj, include={_TEXT}, exclude=exclude)[0], **data}
        return data, metadata

    def _has_own_display(self, cls: type) -> bool:
        """Whether the class, or the user through IPython, has said how it should look."""
        if _has_printer(self._display.ipython_display_formatter, cls):
            return True
        if is_tensor_class(cls):
            return not is_automatic(cls) or _has_printer(self._plain, cls)
        # The plain formatter comes with printers for containers, which nobody chose.
        return _defines_display_method(cls)

    def _has_rich_printer(self, cls: type) -> bool:
        formatters = (*self._display.formatters.values(), self._display.mimebundle_formatter)
        return any(_has_printer(each, cls) for each in formatters if each is not self._plain)


def _has_printer(formatter: Any, cls: type) -> bool:
    return any(
        base in formatter.type_printers.keys()  # noqa: SIM118 - keys() leaves ours out
        or (base.__module__, base.__name__) in formatter.deferred_printers
        for base in cls.__mro__[:-1]
    )


def _defines_display_method(cls: type) -> bool:
    """Whether a class has a display method, other than a framework's own, as on a TensorDict."""
    # By the method's module: a decorator, such as `tensorclass`, puts it in the user's class.
    methods = (
        vars(base)[hook] for base in cls.__mro__ for hook in _OWN_DISPLAY & vars(base).keys()
    )
    modules = (str(getattr(method, "__module__", "")) for method in methods)
    return any(module.partition(".")[0] not in _FRAMEWORKS for module in modules)

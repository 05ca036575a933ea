"""Lets a test name the line that it expects to be blamed."""

import inspect


def source(owner, text):
    """`file:line` of the one line of a function or a class that holds this text."""
    owner = inspect.unwrap(owner)
    lines, start = inspect.getsourcelines(owner)
    found = [start + n for n, line in enumerate(lines) if text in line and "source(" not in line]
    assert len(found) == 1, found
    return f"{inspect.getsourcefile(owner)}:{found[0]}"


def named(culprit):
    return culprit.op, culprit.module, culprit.source


def headline(result):
    return str(result).partition("\n")[0]


def findings(result):
    """The text above the strip and the program."""
    return str(result).partition("\n\n")[0]


def line(owner, text):
    """As `source`, with the file as a display names it."""
    return source(owner, text).rpartition("/")[2]

"""The option flags of the magic and the command line, and the reading of a magic's line."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

from .options import IMAGE_LAYOUTS, SCALES, STATS, TRAILERS, validated

#: Each flag, and the values to offer as completions.
FLAGS: dict[str, tuple[str, ...]] = {
    "precision": (),
    "threshold": (),
    "edgeitems": (),
    "linewidth": (),
    "sci-mode": ("true", "false", "none"),
    "trailer": TRAILERS,
    "stats": STATS,
    "axes": (),
    "axis-names": (),
    "image": ("true", "false", "none", *IMAGE_LAYOUTS),
    "scale": SCALES,
    "slice": (),
}

# Word processors turn two hyphens into a dash, and straight quotes into curly ones.
_FLAG = re.compile(r"(?:--|[–—])([A-Za-z][\w-]*)(?:\s*=\s*|\s+|$)")
_VALUE = re.compile(
    r"""(?:"([^"]*)"|'([^']*)'|[“‘]([^”’]*)[”’]|\[([^\]]*)\]|\(([^)]*)\)|((?:,\s+|\S)+))\s*"""
)
_NUMBER = re.compile(r"[+-]?(\d[\d_]*\.?\d*(e\+?\d+)?|inf)")
_THOUSANDS = re.compile(r"\d{1,3}(,\d{3})+")
_WORDS = {"true": True, "on": True, "false": False, "off": False, "none": None, "auto": None}


def _letters(flag: str) -> str:
    return re.sub("[-_]", "", flag).lower()


_NAMES = {_letters(name): name for name in FLAGS}


@dataclass
class MagicLine:
    options: dict[str, Any] = field(default_factory=dict)
    slice: str = ""
    #: What follows the flags.
    rest: str = ""
    help: bool = False
    error: bool = False


def parse_line(text: str) -> MagicLine:
    """Reads the flags. A ValueError names the flag or value that is wrong."""
    line, rest = MagicLine(), text.strip()
    while flag := _FLAG.match(rest):
        if flag[1] == "help":
            return MagicLine(help=True)
        if _letters(flag[1]) == "error":
            line.error, rest = True, rest[flag.end() :]
            continue
        name = _NAMES.get(_letters(flag[1]))
        if name is None:
            known = ", ".join(f"--{each}" for each in (*FLAGS, "error"))
            raise ValueError(f"unknown flag --{flag[1]}; the flags are {known}")
        value = _VALUE.match(rest, flag.end())
        if value is None or _FLAG.match(rest, flag.end()):
            raise ValueError(f"--{name} needs a value")
        written, rest = value[value.lastindex or 0], rest[value.end() :]
        if name == "slice":
            line.slice = written
        else:
            option = name.replace("-", "_")
            line.options.update(validated({option: value_of(option, written)}))
    line.rest = "" if rest.startswith("#") else re.sub(r"^--(\s+|$)", "", rest)
    return line


def value_of(option: str, written: str) -> Any:
    """The value that an option takes from the text of its flag. It is not validated yet."""
    word = written.strip().lower()
    if option in ("trailer", "stats", "scale"):
        return written
    if word in _WORDS:
        return _WORDS[word]
    if option in ("axes", "axis_names"):
        items = [item.strip("'\"") for item in written.replace(",", " ").split()]
        return tuple(map(_number_or_text, items))
    return _number_or_text(word.replace(",", "") if _THOUSANDS.fullmatch(word) else written)


def _number_or_text(written: str) -> int | float | str:
    if not _NUMBER.fullmatch(written.lower()):
        return written
    number = float(written.replace("_", ""))
    return int(number) if number.is_integer() else number


def completions(line: str, word: str) -> list[str]:
    """The flags or values that could finish the word at the end of the line."""
    before = line[: len(line) - len(word)].replace("=", " ").split()
    if word.startswith("-"):
        offers = [f"--{name}" for name in (*FLAGS, "error", "help")]
    elif before and before[-1].startswith("--"):
        offers = list(FLAGS.get(_NAMES.get(_letters(before[-1]), ""), ()))
    else:
        offers = []
    return [offer for offer in offers if offer.startswith(word)]

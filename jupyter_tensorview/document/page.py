"""One HTML file that holds an output and the script that makes it interactive."""

from __future__ import annotations

import json
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

from markupsafe import Markup

from .words import printable, shortened

_LONGEST_TITLE = 80

# The policy forbids every request, so the page is the same offline and sends nothing anywhere.
_PAGE = Markup("""\
<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data: blob:; \
style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>{title}</title>
<style>
html {{ color-scheme: light dark; background: Canvas; }}
body {{ max-width: 1400px; margin: 20px auto; padding: 0 20px; }}
{style}
</style>
</head>
<body>
<main>{static}</main>
<script id="bundle" type="application/json">{data}</script>
<script type="module">{script}</script>
</body>
</html>
""")


def write_page(data: Mapping[str, Any], title: str) -> str:
    """The page for the entries of a MIME bundle. With scripts off it shows the static HTML."""
    for_script = {mime: entry for mime, entry in data.items() if mime != "text/html"}
    return str(
        _PAGE.format(
            title=shortened(printable(title), _LONGEST_TITLE),
            style=Markup(read_asset("style.css")),
            static=Markup(data["text/html"]),
            # With no "<" left, nothing in a user's text can end the element.
            data=Markup(json.dumps(for_script, separators=(",", ":")).replace("<", r"\u003c")),
            script=Markup(read_asset("page.js")),
        )
    )


def read_asset(name: str) -> str:
    """A script or style sheet that the build of labextension/ wrote into the package."""
    return (files("jupyter_tensorview") / "static" / name).read_text(encoding="utf-8")

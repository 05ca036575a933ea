"""Runs a notebook in a real JupyterLab and saves pictures of it, light and dark."""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.browser.lab import launch_browser, start_server

PAGE_HEIGHT = 1500


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("notebook", type=Path)
    parser.add_argument("prefix", help="pictures are saved as PREFIX-light-0.png and so on")
    parser.add_argument("--static", action="store_true", help="with the extension disabled")
    parser.add_argument("--saved", action="store_true", help="as saved: untrusted, no kernel")
    parser.add_argument("--width", type=int, default=1150, help="of the window, in pixels")
    arguments = parser.parse_args()
    width = arguments.width
    with start_server(extension=not arguments.static) as server, launch_browser() as browser:
        notebook = server.open(browser, arguments.notebook, kernel=not arguments.saved, width=width)
        page = notebook.page
        if not arguments.saved:
            notebook.run_all()
        page.wait_for_timeout(1500)
        height = page.locator(".jp-Notebook .jp-WindowedPanel-viewport").evaluate(
            "node => node.scrollHeight + 160"
        )
        page.set_viewport_size({"width": width, "height": height})
        for theme in ("Light", "Dark"):
            notebook.set_theme(theme)
            page.locator(".jp-Notebook .jp-WindowedPanel-outer").evaluate(
                "node => node.scrollTo(0, 0)"
            )
            page.wait_for_timeout(1000)
            for number, top in enumerate(range(0, height, PAGE_HEIGHT)):
                path = f"{arguments.prefix}-{theme.lower()}-{number}.png"
                page.screenshot(
                    path=path, clip={"x": 0, "y": top, "width": width, "height": PAGE_HEIGHT}
                )
                print(path)
        notebook.close()


if __name__ == "__main__":
    main()

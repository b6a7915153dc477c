"""The size of a large report's page, and what using it costs the browser: python -m benchmarks.page [--side 10]

The default is 1,000,000 runs in 10,000 cells on four axes. It needs Chromium.
"""

import argparse
import shutil
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import Page, sync_playwright

from analysis.report import tables, writing
from benchmarks.report import study
from tests.conftest import OFFLINE

ROUNDS = 5
PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def cost(page: Page, action: Callable[[], object]) -> tuple[float, float]:
    """Returns the milliseconds of the page's CPU time, and those on the clock, until the result is painted."""
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})
    began = time.perf_counter()
    action()
    page.evaluate(PAINTED)
    waited = time.perf_counter() - began
    (busy,) = (each for each in session.send("Performance.getMetrics")["metrics"] if each["name"] == "TaskDuration")
    session.detach()
    return 1000 * busy["value"], 1000 * waited


def measure(page: Page) -> None:
    tiles, up = page.locator("#map .chart"), page.locator("#map select").nth(1)

    def click_cell() -> None:
        tiles.click(position={"x": 450, "y": 100})
        page.wait_for_selector("#details[open] #runs table")

    actions = {
        "a cell of the map": click_cell,
        "another axis": lambda: up.select_option(index=1 if up.input_value() == "2" else 2),
        "sorting the table": page.get_by_role("button", name="converged").click,
    }
    for name, action in actions.items():
        costs = []
        for _ in range(ROUNDS):
            costs.append(cost(page, action))
            page.keyboard.press("Escape")
        cpu, clock = map(statistics.median, zip(*costs, strict=True))
        print(f"{name}: {cpu:.0f} ms of CPU ({costs[0][0]:.0f} the first time), {clock:.0f} ms on the clock")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=10, help="values on each of the four axes")
    parser.add_argument("--seeds", type=int, default=100)
    options = parser.parse_args()
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        writing.write(Path(folder), built := tables.build(*study(options.side, options.seeds)))
        file = Path(folder, "index.html")
        print(f"{len(built.runs):,} runs in {len(built.cells):,} cells: {file.stat().st_size / 1e6:.1f} MB")
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE).new_page()
        began = time.perf_counter()
        page.goto(file.as_uri())
        page.wait_for_selector("body[aria-busy=false]", timeout=120_000)
        print(f"opening: {time.perf_counter() - began:.1f} s on the clock")
        measure(page)


if __name__ == "__main__":
    main()

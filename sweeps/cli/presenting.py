"""What the subcommands print, and their exit codes."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sweeps.judging.results import Results

RUNS_FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130


def print_lines(lines: Iterable[str]) -> None:
    for line in lines:
        print(line, flush=True)


def present(results: "Results", figures: bool) -> None:
    print_lines(["", *results.summary, ""])
    if results.url:
        print(f"Stored in {results.url}, with a copy on this machine:")
    if figures:
        print(f"Report: {results.folder / 'report' / 'index.html'}")
    print(f"Tables: {results.folder / 'report'} (runs.parquet, cells.parquet, regions.parquet, ...)", flush=True)

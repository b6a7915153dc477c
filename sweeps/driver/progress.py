"""Shows how far a sweep is: as a bar on a terminal, and as plain lines elsewhere."""

import sys
import time
from typing import TYPE_CHECKING

from analysis.text import counted

if TYPE_CHECKING:
    from rich.progress import Progress as RichProgress

LINE_SECONDS = 10.0


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:,.1f} h"


def log_to_stderr(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


class Progress:
    """Shows nothing."""

    _first: tuple[float, int] | None = None  # when runs first came back, and how many

    def time_left(self, done: int, total: int) -> str:
        """Returns nothing until that can be told."""
        if done and not self._first:  # timed from here, so that start-up does not distort the estimate
            self._first = time.monotonic(), done
        if not (self._first and self._first[1] < done < total):
            return ""
        return duration((time.monotonic() - self._first[0]) * (total - done) / (done - self._first[1]))

    def log(self, message: str) -> None:
        pass

    def show(self, done: int, total: int, errors: int, workers: str) -> None:
        pass

    def close(self) -> None:
        pass


class Lines(Progress):
    def __init__(self) -> None:
        self._shown_at, self._workers = time.monotonic(), ""

    def log(self, message: str) -> None:
        log_to_stderr(message)

    def show(self, done: int, total: int, errors: int, workers: str) -> None:
        text = self._text(done, total, errors, workers)
        if time.monotonic() - self._shown_at > LINE_SECONDS or workers != self._workers:
            self._shown_at, self._workers = time.monotonic(), workers
            self.log(text)

    def _text(self, done: int, total: int, errors: int, workers: str) -> str:
        facts = [f"{done:,}/{total:,} runs on {workers}"]
        if errors:
            facts.append(counted(errors, "error"))
        if left := self.time_left(done, total):
            facts.append(f"{left} left")
        return ", ".join(facts)


class Bar(Lines):
    def __init__(self) -> None:
        super().__init__()
        self._bar: RichProgress | None = None

    def show(self, done: int, total: int, errors: int, workers: str) -> None:
        if self._bar is None:
            from rich import console, progress

            columns = (
                progress.BarColumn(),
                progress.TaskProgressColumn(),
                progress.TextColumn("{task.description}", markup=False),
            )
            self._bar = progress.Progress(
                *columns, console=console.Console(stderr=True), transient=True, refresh_per_second=4
            )
            self._bar.add_task("")
            self._bar.start()
        self._bar.update(
            self._bar.task_ids[0], completed=done, total=total, description=self._text(done, total, errors, workers)
        )

    def close(self) -> None:
        if self._bar:
            self._bar.stop()


def for_stderr() -> Progress:
    return Bar() if sys.stderr.isatty() else Lines()

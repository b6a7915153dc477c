"""Optuna announces each study and trial on the terminal, where a sweep has its own progress to show."""

from collections.abc import Iterator
from contextlib import contextmanager

from optuna import logging


@contextmanager
def quiet_optuna() -> Iterator[None]:
    before = logging.get_verbosity()
    logging.set_verbosity(logging.WARNING)
    try:
        yield
    finally:
        logging.set_verbosity(before)

"""The error for which the user, not the program, has the remedy."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A study, an option or a folder cannot be used. The message says which, and why."""


@contextmanager
def about(subject: object) -> Iterator[None]:
    """Names what an InputError is about. Nested, this gives "study.toml: space.gamma: ..."."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from error.__cause__

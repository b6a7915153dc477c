"""Lets one writer at a time into a folder, on any store, without a lock that a kill could leave behind.

A writer puts a claim, a small file, into the folder, and has the lease if it then finds no other. It renews the claim
every few seconds, and one that is no longer renewed expires. Claims are dated by the store's clock alone.
"""

import os
import random
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Event, Lock, Thread
from typing import Protocol

from sweeps.errors import InputError

RENEWAL_SECONDS, EXPIRY_SECONDS = 3.0, 30.0
CLAIM = ".rlsweep-writer-"  # begins a claim's name, which goes on with a random number and the host


class Claims(Protocol):
    def claims(self) -> dict[str, float]:
        """Returns the time at which each was last written."""

    def touch(self, name: str) -> None: ...

    def remove(self, name: str) -> None:
        """Does nothing if the file is gone."""


def host_of(claim: str) -> str:
    return claim.removeprefix(CLAIM).partition("-")[2]


def is_held(store: Claims) -> bool:
    """Tells a reader, by its own clock, whether a writer is at work."""
    return any(time.time() - written < EXPIRY_SECONDS for written in store.claims().values())


def refusal(address: object, where: str = "") -> InputError:
    return InputError(f"another `rlsweep run` is writing to {address}{where}; wait for it, or choose another folder")


class Lease:
    def __init__(self, store: Claims, address: object, log: Callable[[str], None]) -> None:
        self._store, self._address, self._log = store, address, log
        self._seen: dict[str, float] = {}  # the claims at the last look
        self._renewing, self._renewed_at, self._lost = Lock(), 0.0, False
        self.claim = ""
        self.leave_claim = False  # at the end, as a kill would

    @contextmanager
    def holding(self, is_inherited: Callable[[str], bool]) -> Iterator[None]:
        """A claim that `is_inherited` is known to be of a process that has ended, and is taken over at once."""
        self.claim = next(filter(is_inherited, self._store.claims()), "") or self._contend()
        ended = Event()
        (thread := Thread(target=self._renew_until, args=[ended], daemon=True)).start()
        try:
            self.confirm()
            yield
        finally:
            ended.set()
            thread.join()
            if not self.leave_claim:
                with suppress(OSError):  # it expires
                    self._store.remove(self.claim)

    def check(self) -> None:
        """Raises if the lease was found to be lost. It does not ask the store."""
        if self._lost:
            raise InputError(f"another `rlsweep run` has taken over {self._address}, or the folder was deleted")

    def confirm(self) -> None:
        """Raises unless the lease is certainly still held, as it may not be after an outage or a sleep."""
        if time.time() - self._renewed_at > EXPIRY_SECONDS / 2:
            self._renew()
        self.check()

    def _contend(self) -> str:
        """Waits until the other claims have expired, and raises as soon as one is renewed."""
        first_seen: dict[str, float] = {}
        told = False
        while True:
            self._store.touch(claim := f"{CLAIM}{os.urandom(6).hex()}-{socket.gethostname()}")
            rivals = self._store.claims()
            now = rivals.pop(claim, None)
            if now is not None and not rivals:
                self._renewed_at = time.time()
                return claim
            self._store.remove(claim)
            if alive := self._renewed(rivals):
                raise refusal(self._address, f" from {host_of(alive)}")
            for rival, written in rivals.items():
                watched = time.monotonic() - first_seen.setdefault(rival, time.monotonic())  # for a date in the future
                if max((now or written) - written, watched) > EXPIRY_SECONDS:
                    self._store.remove(rival)
                elif not told:
                    told, patience = True, f"up to {EXPIRY_SECONDS:g} s"
                    self._log(f"Waiting {patience} to see whether {host_of(rival)} still writes to {self._address}.")
            time.sleep(random.SystemRandom().uniform(0.1, 0.4) * RENEWAL_SECONDS)  # so that two contenders part ways

    def _renewed(self, claims: dict[str, float]) -> str | None:
        """Returns another writer's claim that has been renewed since the last look."""
        seen, self._seen = self._seen, claims
        return next((name for name, at in claims.items() if name != self.claim and seen.get(name, at) != at), None)

    def _renew(self) -> None:
        with self._renewing:
            began, claims = time.time(), self._store.claims()
            self._lost = self._lost or self.claim not in claims or bool(self._renewed(claims))
            if not self._lost:
                self._store.touch(self.claim)
                self._renewed_at = began

    def _renew_until(self, ended: Event) -> None:
        while not ended.wait(RENEWAL_SECONDS):
            with suppress(OSError):  # the next attempt shows whether the lease has outlasted the fault
                self._renew()

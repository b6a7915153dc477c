"""The journal file as a backend of Optuna's storage, which saves a whole update in one write.

An open dashboard remembers how far it has read, so the file is only appended to, unless it is damaged or all stale.
"""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import SoftFileLock, Timeout
from optuna.storages import BaseStorage
from optuna.storages.journal import BaseJournalBackend, JournalStorage
from optuna.trial import FrozenTrial
from pydantic_core import to_json

from analysis.files import atomic_write

MARK = "rlsweep"  # the system attribute with the digest of one of our studies or trials
METRIC_NAMES = "study:metric_names"  # what `set_metric_names` sets, with a warning that it is experimental
CREATE_TRIAL = 4  # Optuna's code for that operation
ABANDONED_SECONDS = 30  # after which Optuna too breaks a lock


def write_lock(journal: Path) -> AbstractContextManager[object]:
    """Takes the file that both of Optuna's locks create."""
    lock = SoftFileLock(f"{journal}.lock")
    with suppress(Timeout):
        return lock.acquire(ABANDONED_SECONDS)
    lock.break_lock()
    return lock.acquire()


def is_annotated(storage: BaseStorage, study: int) -> bool:
    return any(key.startswith("dashboard:") for key in storage.get_study_system_attrs(study))


def set_user_attrs(storage: BaseStorage, study: int, attrs: Mapping[str, Any]) -> None:
    """Writes only those that have changed."""
    for key, value in attrs.items():
        if value != storage.get_study_user_attrs(study).get(key):
            storage.set_study_user_attr(study, key, value)


class Storage(JournalStorage):
    def get_best_trial(self, study_id: int) -> FrozenTrial:
        """Returns the recommended cell, where there is one, since the best value among many is partly luck."""
        number = self.get_study_user_attrs(study_id).get("recommended_trial")
        return super().get_best_trial(study_id) if number is None else self.get_all_trials(study_id, False)[number]


class Journal(BaseJournalBackend):
    def __init__(self, path: Path, log: Callable[[str], None]) -> None:
        self.path, self._log, self._inode = path, log, 0
        self.clear()

    def clear(self) -> None:
        """Forgets everything. In mid-edit, this makes what follows replace the file."""
        self.size = self._replayed = 0  # bytes in the file, and those that the storage has seen
        self._tail, self._start = bytearray(), 0  # the end of the file and what is to follow it; where that begins
        self.storage = Storage(self)

    @property
    def study(self) -> int | None:
        """The id of the study that rlsweep keeps; users may have added others."""
        names = [each.study_name for each in self.storage.get_all_studies() if MARK in each.system_attrs]
        return self.storage.get_study_id_from_name(names[0]) if names else None

    def shown(self) -> dict[str, Any]:
        """Reads on in the file, and returns that study's user attributes."""
        with self.editing():
            return {} if (study := self.study) is None else self.storage.get_study_user_attrs(study)

    def read_logs(self, log_number_from: int) -> Iterator[dict[str, Any]]:
        while end := self._tail.find(b"\n", start := self._replayed - self._start) + 1:
            self._replayed += end - start
            yield json.loads(self._tail[start:end].decode())

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        self._tail += "".join(f"{json.dumps(each, separators=(',', ':'))}\n" for each in logs).encode()

    def add_trials(self, study: int, trials: Iterable[dict[str, Any]]) -> None:
        """Takes trials as the file has them, since `create_new_trial` takes longer than many a cell's runs."""
        operation = {"op_code": CREATE_TRIAL, "worker_id": MARK, "study_id": study}
        for trial in trials:
            self._tail += to_json(operation | trial, inf_nan_mode="null") + b"\n"

    @contextmanager
    def editing(self) -> Iterator[None]:
        """Holds the lock from reading to writing, so that nothing which a user saves falls in between."""
        with write_lock(self.path):
            try:
                self._catch_up()
                yield
                self._save()
            except BaseException:
                self.clear()
                raise

    def _catch_up(self) -> None:
        found = self.path.stat() if self.path.exists() else None
        if not found or found.st_ino != self._inode or found.st_size < self.size:
            self.clear()
        try:
            with suppress(FileNotFoundError), self.path.open("r+b") as file:
                self._start, self._tail = file.seek(self._replayed), bytearray(file.read())
                if self._tail and not self._tail.endswith(b"\n"):  # Its writer was killed, but all before it is good.
                    del self._tail[self._tail.rfind(b"\n") + 1 :]
                    file.truncate(self._start + len(self._tail))
                self.storage.get_all_studies()
                self.size, self._inode = self._replayed, os.fstat(file.fileno()).st_ino
        except (ValueError, LookupError, TypeError, AttributeError, AssertionError):
            kept = self.path.replace(self.path.with_suffix(".damaged"))
            self._log(f"{self.path} was damaged, and is rebuilt from the stored runs. The old one is {kept.name}.")
            self.clear()

    def _save(self) -> None:
        if (added := memoryview(self._tail)[self.size - self._start :]) and self.size:
            with self.path.open("ab") as file:
                file.write(added)
        elif added:
            atomic_write(self.path, added)
            self._inode = self.path.stat().st_ino
        self.size, self._tail = self.size + len(added), bytearray()

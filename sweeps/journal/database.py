"""Copies a journal's finished trials to a team's database, from a thread, so that a slow database delays no run."""

import hashlib
import itertools
import os
import platform
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import quote, quote_plus

from optuna import get_all_study_names
from optuna.storages import BaseStorage, RDBStorage
from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError

from analysis.files import atomic_write
from sweeps.errors import InputError
from sweeps.journal.file import MARK, METRIC_NAMES, Journal, is_annotated, set_user_attrs
from sweeps.samplers.quiet import quiet_optuna
from sweeps.store.folder import Folder

EVERY_SECONDS = 5.0


class Mirror:
    def __init__(self, folder: Folder, url: str) -> None:
        try:
            self._url = make_url(url)
        except (ArgumentError, ValueError):
            raise InputError("storage: is not a database URL, such as postgresql://user@host/database") from None
        self.place = self._url.set(query={}).render_as_string(hide_password=True)
        if "@" in f"{self._url.host}{self._url.database if self._url.username else ''}":
            raise InputError("storage: write an @ in the password as %40")
        try:
            self._database = RDBStorage(url)
        except Exception as error:
            raise InputError(f"storage: cannot use {self.place}: {self._cause(error)}") from None
        self._journal, self._owner = Journal(folder.journal, folder.log), _owner(folder)
        self.name: str | None = None

    def copy(self, stop: threading.Event | None = None) -> str | None:
        """Returns what went wrong, if anything did."""
        try:
            if (shown := self._journal.shown()) and (study := self._journal.study) is not None:
                trials = (journal := self._journal.storage).get_all_trials(study, deepcopy=False)
                if shown["sampler"] == "tpe":  # Its trials keep their order.
                    trials = list(itertools.takewhile(lambda each: each.state.is_finished(), trials))
                finished = {each.system_attrs[MARK]: each for each in trials if each.state.is_finished()}
                target, present = self._target(journal, study, set(finished))
                for digest, trial in finished.items():
                    if digest not in present and not (stop and stop.is_set()):
                        self._database.create_new_trial(target, trial)
                set_user_attrs(self._database, target, shown)
        except Exception as error:  # each driver has errors of its own
            return f"{self.place} is not up to date: {self._cause(error)}"
        return None

    def _target(self, journal: BaseStorage, study: int, wanted: set[int]) -> tuple[int, set[int]]:
        """The study to add to, and its trials' digests. Only this folder's own, and without notes, is ever replaced."""
        database, system = self._database, journal.get_study_system_attrs(study)
        stem, names = f"{journal.get_study_name_from_id(study)}-{self._owner}", get_all_study_names(database)
        for version in itertools.count(1):
            self.name = stem if version == 1 else f"{stem}-{version}"
            if self.name not in names:
                break
            digest = database.get_study_system_attrs(target := database.get_study_id_from_name(self.name)).get(MARK)
            present = {each.system_attrs.get(MARK, 0) for each in database.get_all_trials(target, deepcopy=False)}
            if digest == system[MARK] and present <= wanted:
                return target, present
            if digest and 0 not in present and not is_annotated(database, target):  # 0 is a user's trial
                database.delete_study(target)
                break
        with quiet_optuna():
            target = database.create_new_study(journal.get_study_directions(study), self.name)
        for key in (MARK, METRIC_NAMES):
            database.set_study_system_attr(target, key, system[key])
        return target, set()

    def _cause(self, error: BaseException) -> str:
        """Its first line, without whatever in the URL may be a secret."""
        text = str(error.__cause__ or error).strip().partition("\n")[0] or type(error).__name__
        for secret in filter(None, (self._url.password, *itertools.chain(*self._url.normalized_query.values()))):
            for spelling in (secret, quote(secret, safe=""), quote_plus(secret)):
                text = text.replace(spelling, "***")
        return text


def _owner(folder: Folder) -> str:
    """The same for no two folders, even if one is a copy of the other."""
    path = folder.path / ".optuna.id"
    if not path.exists():
        atomic_write(path, os.urandom(16).hex().encode())
    return hashlib.sha256(path.read_bytes() + os.fsencode(f"{platform.node()}:{folder.path.resolve()}")).hexdigest()[:8]


@contextmanager
def mirroring(folder: Folder, url: str) -> Iterator[None]:
    mirror, stop = Mirror(folder, url), threading.Event()

    def follow() -> None:
        while not stop.wait(EVERY_SECONDS):
            mirror.copy(stop)  # a failure that lasts is reported at the end

    (thread := threading.Thread(target=follow, daemon=True)).start()
    try:
        yield
    finally:
        stop.set()
    thread.join()
    folder.log(mirror.copy() or f'Optuna study "{mirror.name}" is in {mirror.place}.')

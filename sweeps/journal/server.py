"""Serves optuna-dashboard for a results folder, to this machine only."""

import json
import re
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from socketserver import ThreadingMixIn
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer
from wsgiref.types import StartResponse, WSGIEnvironment

import optuna_dashboard  # type: ignore[import-untyped]
import pyarrow as pa

from sweeps.journal import notes
from sweeps.journal.exporter import keeper_lock
from sweeps.journal.study import Study
from sweeps.judging.judge import Judge
from sweeps.judging.results import Results, analyse
from sweeps.store.folder import Folder
from sweeps.store.plan import Plan

HOST = "127.0.0.1"
FOLLOW_SECONDS, REST = 10.0, 5  # between looks at a bucket: at least this, and so many times the last one's length
FRAME = Path(__file__).with_name("frame.html")


class Dashboard:
    """A WSGI application that serves optuna-dashboard, in a frame under the progress, the answer and the map."""

    def __init__(self, folder: Folder, scratch: Path) -> None:
        folder.plan()  # says so, if this is no results folder
        self._folder, self._study, self._lock = folder, Study(folder.journal, folder.log), threading.Lock()
        # For each file, these are an application, a name, and the ids that the folder's study has had.
        self._serving = lru_cache(1)(lambda storage: (optuna_dashboard.wsgi(storage), time.time(), set[int | None]()))
        self._is_live_elsewhere, self._next_look = folder.is_copy and folder.storage.is_being_written(), 0.0
        try:
            self._mend()
        except OSError:
            folder.log(f"{folder.path} cannot be written to, so new trials will not show, and no note is kept.")
            self._study = Study(scratch / folder.journal.name, folder.log)
            self._mend()

    def __call__(self, request: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
        def reply(content: str, kind: str = "application/json", status: str = "200 OK") -> list[bytes]:
            respond(status, [("Content-Type", f"{kind}; charset=utf-8"), ("Cache-Control", "no-store")])
            return [content.encode()]

        # Another site's page can reach this port by pointing its own name at it.
        if request.get("HTTP_HOST", HOST).partition(":")[0] not in (HOST, "localhost"):
            return reply(f"Open this page as {HOST} or localhost.", "text/plain", "403 Forbidden")
        path, journal = request["PATH_INFO"], self._study.journal
        if path == "/" or (path.startswith("/dashboard") and request.get("HTTP_SEC_FETCH_DEST") == "document"):
            return reply(FRAME.read_text("utf-8"), "text/html")
        if path == "/rlsweep/figures":
            return reply(self._read()[2].preview(), "text/html")
        with self._lock:
            if self._folder.is_copy:
                self._follow()
            elif journal.shown().get("status", "running") == "running":
                self._mend()  # which does nothing, unless the sweep was killed or the journal is gone
            dashboard, file, ours = self._serving(storage := journal.storage)
            ours.add(journal.study)
            if path == "/rlsweep/current":
                studies = [storage.get_study_id_from_name(each.study_name) for each in storage.get_all_studies()]
                return reply(json.dumps(journal.shown() | {"study": journal.study, "studies": studies, "file": file}))
            if request["REQUEST_METHOD"] in ("GET", "HEAD"):
                return list(dashboard(request, respond))
            with journal.editing():
                note, statuses = re.fullmatch(r"/api/studies/(\d+)(?:/(\d+))?/note", path), list[str]()
                if note and (study := journal.study) is not None and int(note[1]) in ours - {study}:
                    # This note was begun before its study was replaced.
                    text = json.loads(request["wsgi.input"].read(int(request["CONTENT_LENGTH"])))["body"]
                    notes.place(journal.storage, study, [(storage.get_trial(int(note[2])) if note[2] else None, text)])
                    return reply("{}")
                content = b"".join(dashboard(request, lambda status, *_: statuses.append(status)))
        # The dashboard's page takes an empty reply for a failure, and would leave a saved note's editor open.
        return reply(content.decode(), status=statuses[0]) if content else reply("{}")

    def _read(self) -> tuple[Plan, pa.Table, Results]:
        folder = Folder(self._folder.path, self._folder.log)  # which has not yet passed over any shard
        judged = Judge(plan := folder.plan()).read(folder).runs
        return plan, judged, analyse(folder, plan, judged)

    def _mend(self) -> None:
        """Brings the journal up to date, unless a sweep is keeping it."""
        with suppress(BlockingIOError), keeper_lock(self._study.journal.path, wait=False) as locked:
            if self._is_live_elsewhere:
                self._study.update(*self._read()[:2], left="")
            elif locked or not self._folder.storage.is_being_written():
                self._study.update(*self._read())

    def _follow(self) -> None:
        """A bucket has no journal, so this keeps one in the copy, also for a sweep on another machine."""
        if (began := time.monotonic()) < self._next_look:
            return
        with suppress(OSError):  # while the bucket does not answer, the page stays as it is
            was_live, self._is_live_elsewhere = self._is_live_elsewhere, self._folder.storage.is_being_written()
            if self._folder.refresh() or was_live != self._is_live_elsewhere or not self._study.journal.shown():
                self._mend()
        self._next_look = time.monotonic() + max(FOLLOW_SECONDS, REST * (time.monotonic() - began))


class Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True


class Silent(WSGIRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        pass

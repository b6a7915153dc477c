"""Reads a results folder. Nothing here changes it, waits for its writer to end, or runs code from it."""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from analysis.arrays import Ints
from sweeps.errors import InputError
from sweeps.store import layout, shards
from sweeps.store.address import Url, address_of
from sweeps.store.bucket import Bucket
from sweeps.store.disk import Disk
from sweeps.store.plan import Plan
from sweeps.store.plan_file import decode_plan
from sweeps.store.record import Usage

LOCATION = "location"  # a column that says where a row is stored, for `Folder.take`
SHARD_SPAN = 2**32
CHUNK_BYTES = 16 * 2**20


def storage_at(given: str | PathLike[str] | Url, log: Callable[[str], None]) -> Disk:
    return Bucket(address, log) if isinstance(address := address_of(given), Url) else Disk(address, log)


class Folder:
    def __init__(self, address: str | PathLike[str] | Url, log: Callable[[str], None]) -> None:
        self.storage = storage_at(address, log)
        self.path, self.address = path, address = self.storage.path, self.storage.address
        self._log, self.is_copy = log, path != address
        self.marker, self.plan_file, self.study_file = path / layout.MARKER, path / layout.PLAN, path / layout.STUDY
        self.runs, self.ledger, self.journal = path / layout.RUNS, path / layout.LEDGER, path / layout.JOURNAL
        self.artifacts = path.resolve() / layout.ARTIFACTS  # which has a folder for each run that needs one
        self._skipped: set[Path] = set()
        self._numbers: dict[Path, int] = {}
        self.refresh()

    def log(self, message: str) -> None:
        """Names files as the user knows them, and not by this machine's copy."""
        self._log(message.replace(str(self.path), str(self.address)))

    def refresh(self) -> bool:
        """Catches up with a folder that is kept elsewhere, and returns whether it had changed."""
        self.storage.fetch([layout.MARKER])  # without which the other files may be anyone's, and of any size
        if not self.marker.exists():
            return False
        changed, stored_at = self.storage.fetch(layout.RECORD), cache(self._storing_times)

        def is_unfinished(name: str, written: float) -> bool:  # the curves of the other runs are in the shards
            return written > stored_at().get(Path(name).parent.name, 0)

        return self.storage.fetch([layout.LIVE_CURVES], is_unfinished) or changed

    def _storing_times(self) -> dict[str, float]:
        """Returns when each run was last stored, by its id."""
        times: dict[str, float] = {}
        for path in self.shard_files():
            with suppress(FileNotFoundError, shards.Damaged, shards.Foreign):
                shard, written = shards.read(path, curves=False), path.stat().st_mtime
                runs = zip(shard["cell_id"].to_pylist(), shard["seed"].to_pylist(), strict=True)
                times |= {f"{cell_id}-{seed}": written for cell_id, seed in runs}
        return times

    def format(self) -> int | None:
        """Returns None if this is no results folder, and raises if it is of a newer format."""
        if not self.marker.is_file():
            return None
        try:
            shards.check_format(version := json.loads(self.marker.read_bytes())["format"], self.address)
        except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError):
            marker = self.address / layout.MARKER
            raise InputError(f'{marker} is damaged; it should hold {{"format": {shards.FORMAT}}}') from None
        return int(version)

    def plan(self) -> Plan:
        if not self.format() or not self.plan_file.is_file():
            raise InputError(
                f"{self.address} holds no results of `rlsweep run`"
                if self.path.exists()
                else f"there is no folder {self.path}"
            )
        try:
            return decode_plan(self.plan_file.read_bytes())[0]
        except shards.Damaged as error:
            plan = self.address / layout.PLAN
            raise InputError(f"{plan} is damaged ({error}); running the study again rewrites it") from None

    def unknown_run(self, run_id: str) -> InputError:
        table = self.address / layout.REPORT / "runs.parquet"
        return InputError(f"{self.address} has no run {run_id}: see the column run_id of {table}")

    def earlier_plan(self) -> tuple[Plan | None, dict[str, Any]]:
        """Returns the plan of the study that was run last, and its provenance."""
        with suppress(OSError, shards.Damaged):
            return decode_plan(self.plan_file.read_bytes())
        return None, {}

    def has_format_1(self) -> bool:
        return any(shards.format_of(path) == 1 for path in self.shard_files())

    def usages(self) -> Counter[tuple[str, Usage | None]]:
        """Counts the stored runs by their config and by what they read and wrote. It is silent about faults."""
        counts: Counter[tuple[str, Usage | None]] = Counter()
        for table in Folder(self.path, lambda message: None).read(curves=False):
            configs, places = shards.distinct(table["config"])
            counts.update(zip((str(configs[place]) for place in places.tolist()), shards.usages(table), strict=True))
        return counts

    def shard_files(self) -> list[Path]:
        """Returns the shards, the oldest first."""
        return sorted(path for path in self.runs.glob("[!.]*.parquet") if path not in self._skipped)

    def read(self, curves: bool) -> Iterator[pa.Table]:
        """Yields every stored run, of any study, in chunks: all at once may not fit, and shard by shard is slow."""
        if lost := self.lost_shards():
            self.log(f"Missing from {self.runs}: {listing(lost)}. Running the study redoes those runs that it needs.")
        chunk, size = [], 0
        for path in self.shard_files():
            if (table := self._read(path, curves)) is not None:
                chunk.append(self.located(path, table))
                if (size := size + table.get_total_buffer_size()) > CHUNK_BYTES:
                    yield shards.joined(chunk)
                    chunk, size = [], 0
        if chunk:
            yield shards.joined(chunk)

    def located(self, path: Path, shard: pa.Table) -> pa.Table:
        number = self._numbers.setdefault(path, len(self._numbers))
        return shard.append_column(LOCATION, pa.array(number * SHARD_SPAN + np.arange(len(shard))))

    def take(self, locations: Ints) -> pa.Table:
        """Returns the whole rows at these locations, in the order in which they are stored."""
        (numbers, rows), paths = np.divmod(np.sort(locations), SHARD_SPAN), list(self._numbers)
        tables = []
        for number in np.unique(numbers):
            if (table := self._read(paths[number], True, own := rows[numbers == number])) is not None:
                tables.append(table.append_column(LOCATION, pa.array(number * SHARD_SPAN + own)))
        return shards.joined(tables)

    def stored_at(self, located: pa.Table, row: int) -> float:
        return list(self._numbers)[int(located[LOCATION][row].as_py()) // SHARD_SPAN].stat().st_mtime

    def _read(self, path: Path, curves: bool, rows: Ints | None = None) -> pa.Table | None:
        try:
            return shards.read(path, curves, rows)
        except FileNotFoundError:  # a driver has just set it aside
            pass
        except shards.Foreign:
            self._skipped.add(path)
            self.log(f"{path} was not written by rlsweep, and is left alone.")
        except shards.Damaged:
            self._skipped.add(path)
            self.on_damage(path)
        return None

    def on_damage(self, path: Path) -> None:
        self.log(f"{path} is damaged, so its runs are left out; running the study again redoes them.")

    def lost_shards(self) -> list[str]:
        """Returns the names of the shards that were written and are gone."""
        written = self.ledger.read_text(errors="replace").split() if self.ledger.is_file() else []
        present = {path.name for path in self.runs.glob("*.parquet")}
        return [name for name in written if name.endswith(".parquet") and name not in present]


def listing(names: list[str], most: int = 3) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")

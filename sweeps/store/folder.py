"""Reads a results folder. Nothing here writes, waits for a lock, or runs code from the folder."""

import json
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from analysis.design import Axis, Design
from sweeps.errors import InputError
from sweeps.plan import Plan
from sweeps.store import shards

PLAN_KEY = b"rlsweep.plan"


class Folder:
    def __init__(self, path: Path, say: Callable[[str], None]) -> None:
        self.path, self.say = path, say
        self.marker, self.lock = path / "rlsweep.json", path / ".rlsweep.lock"
        self.plan_file, self.study_file = path / "plan.parquet", path / "resolved.toml"
        self.runs, self.report, self.journal = path / "runs", path / "report", path / "optuna.log"
        self.ledger = self.runs / "_shards.txt"  # Parquet readers skip names that start with _
        self._skipped: set[Path] = set()
        self._summaries: pa.Table | None = None

    def is_ours(self) -> bool:
        """Raises if it is of a newer format."""
        if not self.marker.is_file():
            return False
        try:
            shards.check_format(json.loads(self.marker.read_bytes())["format"], self.path)
        except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError):
            raise InputError(f'{self.marker} is damaged; it should hold {{"format": {shards.FORMAT}}}') from None
        return True

    def plan(self) -> Plan:
        if not self.is_ours() or not self.plan_file.is_file():
            raise InputError(
                f"{self.path} holds no results of `rlsweep run`"
                if self.path.exists()
                else f"there is no folder {self.path}"
            )
        try:
            return decode_plan(self.plan_file.read_bytes())[0]
        except shards.Damaged as error:
            raise InputError(f"{self.plan_file} is damaged ({error}); running the study again rewrites it") from None

    def shard_files(self) -> list[Path]:
        """Oldest first."""
        return sorted(path for path in self.runs.glob("[!.]*.parquet") if path not in self._skipped)

    def tables(self, wanted: str) -> Iterator[pa.Table]:
        for path in self.shard_files():
            try:
                yield shards.read(path, wanted)
            except FileNotFoundError:  # a driver has just set it aside
                continue
            except shards.Foreign:
                self._skipped.add(path)
                self.say(f"{path} was not written by rlsweep, and is left alone.")
            except shards.Damaged as error:
                self._skipped.add(path)
                self.on_damage(path, error)

    def on_damage(self, path: Path, error: Exception) -> None:
        self.say(f"{path} is damaged, so its runs are left out; running the study again redoes them.")

    def lost_shards(self) -> list[str]:
        """Those that were written and are gone."""
        written = self.ledger.read_text(errors="replace").split() if self.ledger.is_file() else []
        present = {path.name for path in self.runs.glob("*.parquet")}
        return [name for name in written if name.endswith(".parquet") and name not in present]

    def summaries(self) -> pa.Table:
        """Every stored run, of any study, without its settings and curve."""
        if self._summaries is None:
            if lost := self.lost_shards():
                self.say(f"Missing from {self.runs}: {listing(lost)}. Running the study again redoes those runs.")
            self._summaries = shards.joined(list(self.tables("summary")))
        return self._summaries


def listing(names: list[str], most: int = 3) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def encode_plan(plan: Plan, provenance: dict[str, Any]) -> memoryview:
    table = pa.table({"cell": plan.cells.to_struct_array(), "turns": plan.turns, "confirmations": plan.confirmations})
    facts = {"design": asdict(plan.design), "seeds": plan.seeds.tolist(), "complete": plan.complete}
    stream = pa.BufferOutputStream()
    with pq.ParquetWriter(stream, table.schema, compression="zstd", write_page_checksum=True) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({PLAN_KEY: json.dumps(facts | {"provenance": provenance})})
    return memoryview(stream.getvalue())


def decode_plan(content: bytes) -> tuple[Plan, dict[str, Any]]:
    try:
        file = pq.ParquetFile(pa.py_buffer(content), page_checksum_verification=True)
        table, facts = file.read(use_threads=False), json.loads(file.metadata.metadata[PLAN_KEY])
        axes = [
            axis | {"values": axis["values"] and tuple(axis["values"]), "limits": tuple(axis["limits"])}
            for axis in facts["design"]["axes"]
        ]
        design = Design(**facts["design"] | {"axes": tuple(Axis(**axis) for axis in axes)})
        counts = table["turns"].to_numpy(), table["confirmations"].to_numpy()
        cells = pa.Table.from_struct_array(table["cell"])
        return Plan(design, cells, np.array(facts["seeds"]), *counts, facts["complete"]), facts["provenance"]
    except (pa.ArrowException, OSError, KeyError, TypeError, ValueError) as error:
        raise shards.Damaged(str(error)) from None

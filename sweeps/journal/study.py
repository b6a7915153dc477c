"""Keeps a folder's study in the journal true to its cells."""

import json
import zlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from optuna.study import StudyDirection, get_all_study_names
from optuna.trial import FrozenTrial, TrialState

from analysis.design import Design
from analysis.statistics import cells as cell_table
from sweeps.journal import overview
from sweeps.journal.file import MARK, METRIC_NAMES, Journal, is_annotated, set_user_attrs
from sweeps.journal.trials import ATTRIBUTES, as_logged, distribution, metric_name, still_true, trials
from sweeps.judging.frames import frames
from sweeps.judging.results import Results
from sweeps.samplers.quiet import quiet_optuna
from sweeps.store.plan import Plan

GROWTH = 1.25  # of a trial's runs between updates, which keeps the journal short
MOST_DEAD_BYTES = 16 * 2**20


class Study:
    def __init__(self, path: Path, log: Callable[[str], None]) -> None:
        self.journal, self._sweeping = Journal(path, log), False

    def update(self, plan: Plan, judged: pa.Table, results: Results | None = None, left: str | None = None) -> None:
        """A live sweep gives the time `left`, even if empty. One that has ended gives `results`, unless interrupted."""
        found, sweeping, journal = results or frames(plan, judged), left is not None, self.journal
        plan = replace(plan, design=(design := found.design))
        rows = trials(plan, found.cells if results else cell_table.table(design, found.cells, found.runs), sweeping)
        with journal.editing():
            # In mid-sweep a trial that no longer holds waits for the end, or an open page would keep losing its study.
            study, carried = self._kept_or_replaced(design, None if sweeping and self._sweeping else rows)
            old = (storage := journal.storage).get_all_trials(study, deepcopy=False)
            new = rows[~rows["cell_id"].isin(cells := [each.user_attrs.get("cell_id", "") for each in old])]
            if not design.guided:  # The dashboard's own contour misplaces all trials after one that is not complete.
                new = new.sort_values("state", key=lambda state: state != TrialState.COMPLETE, kind="stable")
            in_order = cells + new["cell_id"].tolist()
            set_user_attrs(storage, study, overview.attributes(plan, len(found.runs), left, results, in_order))
            running = {cell: each for cell, each in zip(cells, old, strict=True) if not each.state.is_finished()}
            for row in rows[rows["cell_id"].isin(running)].replace(float("nan"), None).to_dict("records"):
                self._advance(study, running[row["cell_id"]], row)
            journal.add_trials(study, as_logged(plan, new))  # last, since any use of the storage reads them back
            if carried:
                from sweeps.journal.notes import place

                place(storage, study, carried)
        self._sweeping = sweeping

    def _kept_or_replaced(self, design: Design, rows: pd.DataFrame | None) -> tuple[int, list[Any]]:
        """Returns a study that can be brought up to the rows, and the notes of one that could not."""
        axes, name, carried = sorted((axis.name, distribution(axis)) for axis in design.axes), design.name, []
        digest = zlib.crc32(json.dumps([name, metric_name(design), design.maximise, axes]).encode())
        storage, study = self.journal.storage, self.journal.study
        if study is not None:
            holds = rows is None or still_true(storage.get_all_trials(study, deepcopy=False), rows, design.guided)
            if holds and storage.get_study_system_attrs(study)[MARK] == digest:
                return study, []
            if is_annotated(storage, study):
                from sweeps.journal.notes import collected

                carried = collected(storage, study)
            storage.delete_study(study)
        with quiet_optuna():
            if study is not None and self.journal.size > MOST_DEAD_BYTES and not storage.get_all_studies():
                self.journal.clear()
                for _ in range(study + 1):  # An open page knows a study by its id, so no id may come back.
                    (storage := self.journal.storage).delete_study(storage.create_new_study([StudyDirection.MINIMIZE]))
            while name in get_all_study_names(storage):
                name += "+"
            study = storage.create_new_study([StudyDirection["MAXIMIZE" if design.maximise else "MINIMIZE"]], name)
        storage.set_study_system_attr(study, MARK, digest)
        storage.set_study_system_attr(study, METRIC_NAMES, [metric_name(design)])
        return study, carried

    def _advance(self, study: int, trial: FrozenTrial, row: dict[Any, Any]) -> None:
        """Brings a running trial up to its row."""
        storage, state, value = self.journal.storage, TrialState(row["state"]), row["value"]
        own = storage.get_trial_id_from_study_id_trial_number(study, trial.number)
        if state.is_finished() or row["runs"] > GROWTH * trial.user_attrs["runs"]:
            for name in (name for name in ATTRIBUTES if row.get(name) != trial.user_attrs.get(name)):
                storage.set_trial_user_attr(own, name, row.get(name))
            if value is not None:
                storage.set_trial_intermediate_value(own, row["runs"], value)
        if state.is_finished():
            storage.set_trial_system_attr(own, MARK, row["digest"])
            storage.set_trial_state_values(own, state, None if value is None else [value])

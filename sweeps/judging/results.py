"""The results of a study, as tables."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, overload

import pandas as pd
import pyarrow as pa

from analysis.comparison.methods import Comparison
from analysis.design import Design
from analysis.report import summary, tables, writing
from sweeps.errors import InputError
from sweeps.judging.description import description
from sweeps.judging.frames import curves_frame, frames, unfinished_frame
from sweeps.judging.live import unfinished
from sweeps.store.disk import Disk
from sweeps.store.folder import Folder
from sweeps.store.layout import REPORT
from sweeps.store.plan import Plan


@dataclass(frozen=True)
class Results:
    """The columns of each table are described in docs/tables.md."""

    folder: Path
    _tables: tables.Tables = field(repr=False)
    _storage: Disk = field(repr=False)

    @property
    def url(self) -> str | None:
        """Where the results are kept, if that is a bucket. `folder` is then this machine's copy."""
        return None if self._storage.address == self.folder else str(self._storage.address)

    @property
    def design(self) -> Design:
        return self._tables.design

    @property
    def runs(self) -> pd.DataFrame:
        return self._tables.runs

    @property
    def cells(self) -> pd.DataFrame:
        return self._tables.cells

    @property
    def regions(self) -> pd.DataFrame:
        return self._tables.regions

    @property
    def sensitivity(self) -> pd.DataFrame:
        return self._tables.sensitivity

    @property
    def recommendation(self) -> pd.DataFrame:
        return self._tables.recommendation

    @property
    def curves(self) -> pd.DataFrame:
        return self._tables.curves

    @property
    def methods(self) -> pd.DataFrame:
        return self._comparison.methods

    @property
    def differences(self) -> pd.DataFrame:
        return self._comparison.differences

    @property
    def tuning(self) -> pd.DataFrame:
        return self._comparison.tuning

    @property
    def _comparison(self) -> Comparison:
        if not self._tables.comparison:
            cause = "no method has runs on every task yet" if self.design.methods else "name an axis as compare.methods"
            raise AttributeError(f"these results compare no methods: {cause}")
        return self._tables.comparison

    @property
    def summary(self) -> list[str]:
        """The answer, in a few sentences."""
        return summary.sentences(self._tables)

    @property
    def advice(self) -> str:
        """The summary's line on which setting to use, if it has one."""
        return summary.advice(self._tables)

    def preview(self) -> str:
        """Returns the report's map, and the curves of unfinished runs, as a piece of HTML."""
        from analysis.report.web import page

        return page.preview(self._tables)

    @overload
    def predict(self, settings: pd.DataFrame) -> "pd.Series[float]": ...
    @overload
    def predict(self, settings: Mapping[str, Any]) -> float: ...
    def predict(self, settings: pd.DataFrame | Mapping[str, Any]) -> "pd.Series[float] | float":
        """Returns the objective that a surface fitted to the runs predicts: for one setting, or for each row."""
        frame = settings if isinstance(settings, pd.DataFrame) else pd.DataFrame([settings])
        try:
            predicted = self._tables.predict(frame)
        except ValueError as error:
            raise InputError(f"predict: {error}") from None
        return pd.Series(predicted, frame.index, name="predicted") if frame is settings else float(predicted[0])

    def write_report(self, figures: bool = True) -> Path:
        """Returns the page or, without figures, the folder of the tables."""
        with self._storage.publishing(REPORT):
            writing.write(self.folder / REPORT, self._tables, figures)
        return self.folder / REPORT / ("index.html" if figures else "")


def analyse(folder: Folder, plan: Plan, judged: pa.Table) -> Results:
    own = frames(plan, judged)
    design = replace(own.design, description=description(own.design, plan.rule, len(own.cells)))
    built = tables.build(design, own.cells, own.runs, curves_frame(folder, judged, own))
    if begun := unfinished(folder, plan, judged):
        built = tables.with_unfinished(built, unfinished_frame(begun))
    return Results(folder.path, built, folder.storage)

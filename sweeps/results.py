"""The results of a study, as tables."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from analysis import curves, report, summary, tables
from analysis.design import Design
from sweeps.plan import Plan
from sweeps.store.folder import Folder
from sweeps.store.frames import cells_frame, curves_frame, runs_frame


@dataclass(frozen=True)
class Results:
    """The columns of each table are described in docs/tables.md."""

    folder: Path
    _design: Design = field(repr=False)
    _tables: tables.Tables = field(repr=False)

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
    def curves(self) -> pd.DataFrame:
        return self._tables.curves

    @property
    def summary(self) -> list[str]:
        """The answer, in a few sentences."""
        return summary.sentences(self._design, self._tables)

    def write_report(self, figures: bool = True) -> Path:
        """Returns the page or, without figures, the folder of the tables."""
        report.write(self.folder / "report", self._design, self._tables, figures)
        return self.folder / "report" / ("index.html" if figures else "")


def analyse(folder: Folder, plan: Plan) -> Results:
    runs = runs_frame(plan, folder.summaries())
    sampled = curves_frame(folder, curves.sample(runs))
    design = replace(plan.design, outstanding=not plan.complete or len(runs) < len(plan.runs.seed))
    return Results(folder.path, design, tables.build(design, cells_frame(plan), runs, sampled))

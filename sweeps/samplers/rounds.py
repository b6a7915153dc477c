"""Chooses a study's sampler."""

from sweeps.cells import Cells
from sweeps.samplers.planning import Rounds, make_design, make_plan
from sweeps.samplers.points import planned_points


def rounds(cells: Cells, command: str) -> Rounds:
    study = cells.study
    for point in planned_points(study):
        cells.add(point)
    design = make_design(study, len(cells) + study.search.refined_points, command)
    if design.adaptive:
        from sweeps.samplers.adaptive import adaptive_rounds

        yield from adaptive_rounds(design, cells)
    else:
        yield make_plan(design, cells, design.seeds, complete=True)

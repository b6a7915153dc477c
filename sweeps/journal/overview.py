"""The study's user attributes, which tell the progress and the advice."""

from typing import Any

from analysis.text import counted
from sweeps.judging.results import Results
from sweeps.store.plan import Plan

CAUTION = 'The search selects for luck. Only trials whose phase is "confirm" show true performance.'


def attributes(plan: Plan, done: int, left: str | None, results: Results | None, cells: list[str]) -> dict[str, Any]:
    """Only a live sweep says how much time is `left`, which is empty until it can tell. `cells` are by trial."""
    design, planned = plan.design, counted(len(plan.runs.cell), "run")
    progress = [f"{done:,} of {planned} done{'' if plan.complete else ' (later rounds may add more)'}"]
    progress += [f"about {left} left{'' if plan.complete else ' in this round'}"] * bool(left)
    progress += [f"{len(plan.cells):,} of {design.planned_cells:,} cells proposed"] * design.guided
    number, advice = None, results.advice if results else ""
    if results and len(results.recommendation) and (best := results.recommendation["cell_id"].iloc[0]) in cells:
        number, verdicts = cells.index(best), results.cells[results.cells["cell_id"] == best].get("verdict", ())
        advice += f" That is trial {number}{''.join(f', whose verdict is {each}' for each in verdicts)}."
    return {
        "status": "running" if left is not None else "unfinished" if design.outstanding else "finished",
        "progress": ", ".join(progress),
        "recommendation": advice,
        "recommended_trial": number,
        "answer": "\n".join(each for each in results.summary if each != results.advice) if results else "",
        "sampler": design.sampler,
        "caution": CAUTION if design.guided else None,
    }

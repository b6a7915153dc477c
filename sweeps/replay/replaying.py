"""A replay from start to end."""

from dataclasses import dataclass
from importlib import import_module
from io import BytesIO
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from analysis.drawings import training as drawing
from analysis.figures.canvas import Chart, style
from analysis.text import counted, listed, number, percent
from rlcore import loop, training
from rlcore.contracts import Policy, Task
from sweeps.code.cache import use_disk_cache
from sweeps.errors import InputError
from sweeps.progress import say_on_stderr
from sweeps.replay import VIEWS, greedy, learned
from sweeps.replay.retraining import retrain
from sweeps.replay.saving import save
from sweeps.replay.stored import Stored, find
from sweeps.store.folder import Folder
from sweeps.study.resolve import Source, load_study

MOST_EPISODES = 1_000_000


@dataclass(frozen=True)
class Replay:
    folder: Path
    summary: list[str]
    learned: learned.Arrays
    training: pd.DataFrame
    evaluation: pd.DataFrame
    trails: list[greedy.Trail]


def replay(folder: str | PathLike[str], run_id: str, *, study: Source | None = None, episodes: int = 1000) -> Replay:
    """Writes folder/replays/run_id. `study` supplies code that is not built in; `episodes` are played greedily."""
    if not 1 <= episodes <= MOST_EPISODES:
        raise InputError(f"episodes must be between 1 and {MOST_EPISODES:,}, but is {episodes}")
    opened = Folder(Path(folder).expanduser(), say_on_stderr)
    use_disk_cache(say_on_stderr)
    stored = find(opened, run_id, None if study is None else load_study(study))
    row, program = stored
    setup = program.set_up(row["settings"])
    world, experiment = setup.setting.world, program.experiment()
    task = Task(experiment.env, world, setup.state, len(world.observe(world.params, setup.state)), 0)

    say_on_stderr(
        f"Retraining {counted(row['episodes'], 'episode')}, which took the sweep {number(row['seconds'], 2)} s."
    )
    results = retrain(stored, setup)
    arrays = {name: array.copy() for name, array in learned.arrays(program.agent.name, setup, results.memory).items()}
    curve = _curve(experiment, results)
    window = getattr(setup.setting.rule, "window", None) or drawing.window_for(row["episodes"])
    summary, evaluation = [_retrained(run_id, stored)], greedy.Evaluation(pd.DataFrame(), [])
    figures: dict[str, Figure] = {}
    with style():
        if len(curve):
            figures["training"] = drawing.curves(curve, window, row["converged_at"])
        if row["status"] != "diverged":
            policy = Policy(experiment.agent.greedy, setup.setting.agent, results.memory)
            evaluation = greedy.evaluate(task, policy, row["seed"], episodes)
            summary += _evaluated(evaluation.episodes, task.env.success)
            if module := VIEWS.get(program.env.name):
                lines, drawn = import_module(f"sweeps.replay.{module}").view(task, evaluation.trails)
                summary, figures = summary + lines, figures | drawn
        files = {
            f"{name}.{extension}": content
            for name, figure in figures.items()
            for extension, content in Chart(name, "", "", figure).render().items()
        }
    np.savez_compressed(archive := BytesIO(), allow_pickle=False, **arrays)
    files |= {
        "summary.txt": "".join(f"{line}\n" for line in summary).encode(),
        "settings.json": row["settings"].encode(),
        "learned.npz": archive.getvalue(),
        "training.parquet": curve.to_parquet(),
        "evaluation.parquet": evaluation.episodes.to_parquet(),
    }
    save(place := opened.path / "replays" / run_id, files, say_on_stderr)
    return Replay(place, summary, arrays, curve, *evaluation)


def _curve(experiment: training.Experiment, results: training.Results) -> pd.DataFrame:
    """The means of each bin that the run reached, by the bin's last episode."""
    sums = results.curves[0]
    sizes = sums[:, loop.ENDINGS :].sum(axis=1)
    curve = pd.DataFrame(sums[sizes > 0] / sizes[sizes > 0, None], columns=list(experiment.curves))
    curve.insert(0, "episode", sizes[sizes > 0].cumsum().astype(np.int64))
    return curve


def _retrained(run_id: str, stored: Stored) -> str:
    row, program = stored
    trained = f"{counted(row['episodes'], 'episode')} and {counted(row['steps'], 'step')}"
    fate = {
        "converged": f"converged at episode {row['converged_at'] or 0:,}",
        "exhausted": "did not converge",
        "diverged": "diverged, so it has no policy to evaluate",
    }[row["status"]]
    return f"Run {run_id} ({program.agent.name} on {program.env.name}) matches its record after {trained}: it {fate}."


def _evaluated(episodes: pd.DataFrame, success: str) -> list[str]:
    if len(episodes) == 1:
        ending, steps, total = episodes.iloc[0]
        return [f"The greedy policy ends in {ending} after {counted(steps, 'step')}, with a return of {number(total)}."]
    endings = [f"{times:,} in {ending}" for ending, times in episodes["ending"].value_counts().items()]
    won = episodes.loc[episodes["ending"] == success, "steps"]
    length = f", in {number(won.mean())} steps on average" if len(won) else ""
    return [
        f"Of {len(episodes):,} greedy episodes from new starts, {percent(len(won) / len(episodes))} succeed{length}.",
        f"They end: {listed(endings)}. The mean return is {number(episodes['return'].mean())}.",
    ]

"""A replay from start to end."""

from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from analysis.design import CLOCKS, stage_metric
from analysis.report.figures import training as drawing
from analysis.report.figures.canvas import rendered, style
from analysis.text import counted, listed, number, percent
from rlcore.contracts import Policy, Task, Trajectory
from rlcore.native.calls import CompiledCodeError, CompileError
from rlcore.training import curves
from rlcore.training.batches import Tallies
from rlcore.training.evaluation import evaluate
from sweeps.code.cache import use_disk_cache
from sweeps.driver.progress import log_to_stderr
from sweeps.errors import InputError
from sweeps.replay import learned
from sweeps.replay.retraining import retrain
from sweeps.replay.saving import save
from sweeps.replay.stored import StoredRun, find
from sweeps.store.columns import METRIC
from sweeps.store.folder import Folder
from sweeps.store.layout import REPLAYS
from sweeps.study.resolve import Source, load_study

MOST_EPISODES = 1_000_000


@dataclass(frozen=True)
class Replay:
    folder: Path
    summary: list[str]
    learned: learned.Arrays
    training: pd.DataFrame
    evaluation: pd.DataFrame
    trails: list[Trajectory]


def replay(folder: str | PathLike[str], run_id: str, *, study: Source | None = None, episodes: int = 1000) -> Replay:
    """Writes folder/replays/run_id. `study` supplies code that is not built in; `episodes` are played greedily."""
    if not 1 <= episodes <= MOST_EPISODES:
        raise InputError(f"episodes must be between 1 and {MOST_EPISODES:,}, but is {episodes}")
    opened = Folder(folder, log_to_stderr)
    use_disk_cache(log_to_stderr)
    stored = find(opened, run_id, None if study is None else load_study(study))
    row, spec, trainer = stored.row, stored.spec, stored.trainer
    prepared, agent = trainer.prepare(spec.config), trainer.experiment.agent
    task = prepared.task

    log_to_stderr(
        f"Retraining {counted(row['episodes'], 'episode')}, which took the sweep {number(row['seconds'], 2)} s."
    )
    trained, tallies = retrain(stored)
    arrays, curve = learned.arrays(agent, prepared, trained.memory), _curve(task, agent.curves, tallies)
    window = getattr(prepared.params.rule, "window", None) if "episode" in curve else None
    summary, evaluation, trajectories = [_retrained(stored), *_stages(stored)], pd.DataFrame(), list[Trajectory]()
    figures: dict[str, Figure] = {}
    with style():
        if len(curve):
            figures["training"] = drawing.curves(
                curve, window, row["converged_at"], stored.ends(f"{curve.columns[0]}s")[:-1]
            )
        if row["status"] != "diverged" and agent.greedy:
            params, state = trained.ending
            task = task._replace(world=params.world, state=state)
            policy = Policy(agent.greedy, params.agent, trained.memory)
            evaluation, trajectories = _played(task, policy, spec.seed, episodes)
            summary += _evaluated(evaluation, task.env.success)
            if task.env.view:
                view = task.env.view(task, trajectories)
                summary, figures = summary + view.lines, view.figures | figures
        files = {
            f"{name}.{extension}": content
            for name, figure in figures.items()
            for extension, content in rendered(figure).items()
        }
    np.savez_compressed(archive := BytesIO(), allow_pickle=False, **arrays)
    files |= {
        "summary.txt": "".join(f"{line}\n" for line in summary).encode(),
        "settings.json": stored.spec.config.text.encode(),
        "learned.npz": archive.getvalue(),
        "training.parquet": curve.to_parquet(),
        "evaluation.parquet": evaluation.to_parquet(),
    }
    with opened.storage.publishing(name := f"{REPLAYS}/{run_id}"):
        save(place := opened.path / name, files, opened.log)
    return Replay(place, summary, arrays, curve, evaluation, trajectories)


def _curve(task: Task, reported: tuple[str, ...], trained: Tallies) -> pd.DataFrame:
    """Returns a row for each bin in which an episode finished or, if none ever did, for each bin."""
    points = curves.means(task.env, reported, trained.sums, trained.reported)
    left_out = "success", *curves.EVALUATION_CURVES
    values = {"steps" if key == "length" else key: each for key, each in points.values.items() if key not in left_out}
    curve = pd.DataFrame({"episode": points.episode, "step": points.step} | values)
    if not points.episode.any():
        return curve.dropna(axis="columns").drop(columns="episode")
    return curve.drop(columns="reward").dropna(subset="return", ignore_index=True)


def _played(task: Task, policy: Policy, seed: int, episodes: int) -> tuple[pd.DataFrame, list[Trajectory]]:
    try:
        evaluation = evaluate(task, policy, seed, episodes)
    except (CompileError, CompiledCodeError) as error:  # a rule may never have called the agent's `greedy`
        raise InputError(f"the greedy policy cannot be played: {error}") from None
    return pd.DataFrame(evaluation.episodes, columns=["ending", "steps", "return"]), evaluation.trajectories


def _retrained(stored: StoredRun) -> str:
    row, spec, trainer = stored.row, stored.spec, stored.trainer
    trained = f"{counted(row['episodes'], 'episode')} and {counted(row['steps'], 'step')}"
    fate = {
        "converged": f": it converged at episode {row['converged_at'] or 0:,}",
        "relapsed": f": it passed its rule at episode {row['converged_at'] or 0:,}, but fell back",
        "not converged": ": it did not converge",
        None: ": it diverged, so it has no policy to evaluate" * (row["status"] == "diverged"),
    }[row["verdict"]]
    return f"Run {spec.id} ({trainer.agent.name} on {trainer.env.name}) matches its record after {trained}{fate}."


def _stages(stored: StoredRun) -> Iterator[str]:
    for place in range(1, len(stored.stages)):
        episodes, steps, met = (stored.row.get(METRIC + stage_metric(place, what)) for what in (*CLOCKS, "converged"))
        rule = "" if met is None else ", and met its rule" if met else ", and did not meet its rule"
        took = f"{counted(int(episodes or 0), 'episode')} and {counted(int(steps or 0), 'step')}"
        yield f"Stage {place} took {took}{rule}."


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

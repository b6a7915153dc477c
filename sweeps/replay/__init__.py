"""Retrains one stored run, plays its greedy policy, and saves and draws what it learned: see `replaying.replay`.

Every replay has training curves and a count of how the greedy episodes ended. An environment adds a view of its own
by an entry in VIEWS, which names a module of this package. That module is imported only for such a run, and has

    def view(task: rlcore.contracts.Task, episodes: Sequence[greedy.Trail]) -> tuple[list[str], dict[str, Figure]]

`task.world.params` are the environment's prepared parameters. `episodes` are the first few greedy episodes, or the
only one of a deterministic environment. Each has `states` (the environment's own type, from the start to the last,
so one more than it has `actions`), `actions`, and an `ending` such as "goal" or "timeout": a policy may have failed.
The lines are printed, and saved in summary.txt. Each Matplotlib figure is saved as NAME.png and NAME.pdf; "training"
is taken. `view` is called within `analysis.figures.canvas.style()`.
"""

VIEWS = {"truck": "truck", "jeep": "jeep", "jeep2d": "jeep"}

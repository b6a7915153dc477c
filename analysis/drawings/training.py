"""One run's training, as moving averages: Figure 2 of the truck paper, for any environment."""

from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from analysis.figures.canvas import BLUE, PALETTE, brief, panels
from analysis.figures.learning import SHARE
from analysis.text import counted

MOST_POINTS = 4000


def window_for(episodes: int) -> int:
    """Where the convergence rule has no window of its own."""
    return max(1, episodes // 50)


def moving_means(curve: pd.DataFrame, window: int) -> pd.DataFrame:
    """Over the last `window` episodes, or all so far. A row of `curve` has the means of a bin, up to its `episode`."""
    ends = np.append(0, curve["episode"])
    starts = np.maximum(ends[1:] - window, 0)
    means = {}
    for name in curve.columns.drop("episode"):
        sums = np.append(0, np.cumsum(curve[name].to_numpy() * np.diff(ends)))
        means[name] = (sums[1:] - np.interp(starts, ends, sums)) / (ends[1:] - starts)
    return pd.DataFrame(means, index=ends[1:])


def curves(curve: pd.DataFrame, window: int, converged_at: int | None) -> Figure:
    means = moving_means(curve, window).iloc[:: -(1 + len(curve) // MOST_POINTS)].iloc[::-1]  # thinned from the end
    marker = "o" if len(means) == 1 else ""
    figure, (steps, returns, endings) = panels(3, 1, 6.4, 1.7)
    for panel, name in ((steps, "steps"), (returns, "return")):
        panel.plot(means[name], color=BLUE, linewidth=1, marker=marker)
        panel.set_ylabel(f"{name} per episode")
        panel.sharex(endings)
        panel.tick_params(labelbottom=False)
    steps.set_ylim(bottom=0)

    possible = sorted(means.columns.drop(["steps", "return"]), key=lambda name: name != f"{SHARE}goal")
    colours = dict(zip(possible, cycle(PALETTE)))  # the same for every run of an environment
    shares = [name for name in possible if curve[name].any()]
    lines = [endings.plot(means[name], color=colours[name], linewidth=1, marker=marker)[0] for name in shares]
    names = [brief(name.removeprefix(SHARE).replace("_", " ")) for name in shares]
    figure.legend(lines, names, loc="outside lower center", ncols=min(len(names), 6))
    endings.set(xlabel="episode", ylabel="how episodes ended", xlim=(0, None), ylim=(-0.02, 1.02))
    endings.yaxis.set_major_formatter(PercentFormatter(1))
    endings.xaxis.set_major_locator(MaxNLocator(7, integer=True, steps=(1, 2, 5, 10)))
    endings.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.0f}"))

    title = f"Moving averages over {counted(window, 'episode')}"
    if converged_at:
        title += f"; converged at episode {converged_at:,} (dashed)"
        for panel in (steps, returns, endings):
            panel.axvline(converged_at, color="0.4", linestyle="--", linewidth=0.8)
    steps.set_title(title)
    return figure

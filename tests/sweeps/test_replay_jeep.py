import pytest

import sweeps
from rlcore import Trajectory
from rlcore.envs.jeep import discrete, drawings, journeys, line, notation, surface
from rlcore.envs.jeep.policies import drawing
from tests.sweeps.support import rlsweep


@pytest.mark.parametrize(
    ("study", "overrides", "task", "length"),
    [
        ("jeep-far", {}, ["--distance", 7], 241),
        ("jeep-2d-size", {"map": [".../.../S.."]}, ["--width", 3, "--height", 3], 17),
    ],
)
def test_the_learned_policy_replays_as_a_shortest_one(study, overrides, task, length, tmp_path):
    runs = sweeps.run(study, tmp_path, workers=1, overrides={"seeds": 10, **overrides}, figures=False).runs
    assert (runs["policy_length"] == length).sum() >= 9
    lines = rlsweep("replay", tmp_path, runs[runs["status"] == "converged"]["run_id"].iloc[0]).splitlines()
    policy = lines[lines.index(f"The greedy policy reaches the goal in {length} actions:") + 1]
    assert "No policy is shorter" in rlsweep("solve", *task, "--check", policy)
    assert {path.suffix for path in tmp_path.rglob("policy.*")} >= {".png", ".pdf"}


@pytest.mark.parametrize("params", [line.Params(), surface.Params(tank=3)])
@pytest.mark.parametrize(
    ("actions", "ending", "heading", "shown"),
    [
        ([0], "timeout", "has not finished after 1 action:", 1),
        ([0, 0, 0], "stranded", "is stranded after 3 actions:", 3),
        (
            [0, -1, 0, -1, 0],
            "timeout",
            "never ends: it repeats the last 2 of these 4 actions:",
            4,
        ),  # -1 leaves all fuel
    ],
)
def test_a_policy_that_fails_is_shown_too(params, actions, ending, heading, shown):
    task = discrete.task_of(params)
    world, states = task.world, [task.state]
    for action in actions:
        states.append(world.step(world.params, states[-1], action % world.available(world.params, states[-1]), 0)[0])
    lines, figures = task.env.view(task, [Trajectory(states, actions, ending)])
    assert lines[0].endswith(heading)
    assert len(notation.read(lines[1])) == shown
    figures["policy"].draw_without_rendering()


def test_the_line_shows_each_place_and_each_depot():
    problem = discrete.problem(line.prepare(line.Params(6, 3, (0, 0, 2))))
    (axes,) = drawing(problem, notation.read("M1 T-1 M0 T3 M1 T1 M3 T2 M6"), "").axes
    assert list(axes.lines[0].get_ydata()) == [0, 1, 1, 0, 0, 1, 1, 3, 3, 6]
    first, second = (path.get_extents() for path in axes.collections[0].get_paths())
    assert (first.x0, first.x1, second.x0, second.x1) == (2, 6, 0, 8)
    assert (first.y0 + first.y1, second.y0 + second.y1, second.height / first.height) == pytest.approx((2, 6, 2))


def test_the_surface_has_a_panel_for_each_trip_up_to_a_limit():
    problem = discrete.problem(surface.prepare(surface.Params()))
    policy = notation.read("M(1,0) T-2 M(0,0) T4 " * 30)
    assert drawings.trips_of(journeys.follow(problem, policy[:9])) == [(0, 4), (4, 8), (8, 9)]
    figure = drawing(problem, policy, "Hoarding")
    assert [axes.texts[0].get_text() for axes in figure.axes] == [str(2 * n) for n in (*range(1, 13), *range(19, 31))]
    assert figure.get_suptitle() == "Hoarding (the first and last 12 of 30 trips)"

from collections import Counter

import numpy as np
import pytest

from rlcore import DIVERGED
from rlcore.agents import neural_td
from rlcore.envs import truck
from rlcore.randomness import split
from rlcore.tasks import make_task
from tests.rlcore import papers
from tests.rlcore.harness import Learner, compiled, compiled_step

TASK = make_task(truck.truck, truck.Params())


def test_each_step_is_the_papers():
    rng, endings = np.random.default_rng(0), Counter()
    anywhere = rng.uniform([0, -100, -13, -1.6], [200, 100, 13, 1.6], (1500, 4))
    near_the_dock = rng.uniform([0, -4, -0.3, -1], [8, 4, 0.3, 1], (300, 4))
    for values in np.concatenate([anywhere, near_the_dock]).tolist():
        state, action = truck.State(*values), int(rng.integers(3))
        following, reward, outcome = compiled_step(TASK.world, state, action)
        expected_state, expected_reward, ending = papers.truck_step(state, action)
        assert following == pytest.approx(expected_state, abs=1e-8)
        assert reward == pytest.approx(expected_reward, abs=1e-8)
        assert (truck.truck.endings[outcome] if outcome else None) == ending
        assert following == pytest.approx(truck.step(truck.Params(), state, action, 0)[0], abs=1e-12), "in plain Python"
        endings[ending] += 1
    assert set(endings) == {None, *truck.truck.outcomes}


def test_starts_fill_the_papers_ranges():
    starts = np.array([truck.reset(truck.Params(), key) for key in range(2000)])
    assert starts.min(axis=0) == pytest.approx([160, -10, -1.5, 0], abs=0.05)
    assert starts.max(axis=0) == pytest.approx([160, 10, 1.5, 0], abs=0.05)
    assert abs(np.corrcoef(starts[:, 1], starts[:, 2])[0, 1]) < 0.06


def test_the_recipe_gives_the_papers_rates():
    learner = neural_td.prepare(neural_td.Params(learning_rates="recipe"), TASK)
    assert (round(learner.inner_rate, 4), round(learner.outer_rate, 7)) == (0.0031, 0.0005)


def layers(learner):
    return learner.memory.networks[0].inner, learner.memory.networks[0].outer


def matrices(learner, hidden):
    """With the update that is owed, which the learner itself still owes afterwards."""
    settled = neural_td.Memory(learner.memory.networks.copy())
    compiled(neural_td.greedy, learner.params, settled, TASK.world, TASK.state)
    weights = settled.networks[0].inner, settled.networks[0].outer
    inner, outer = (layer.transpose(1, 0, 2).reshape(layer.shape[1], -1) for layer in weights)
    assert not inner[:, hidden + 1 :].any() and not outer[:, hidden + 1 :].any(), "filler units stay unconnected"
    return inner[:, :hidden], outer[:, : hidden + 1].T


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"trace": "momentum"},
        {"lambda_": 0.0, "hidden": 16},
        {"lambda_": 0.3, "trace": "momentum", "bootstrap_failures": True, "hidden": 11},
        {"target": "q-learning", "bootstrap_failures": True, "hidden": 128},
        {"lambda_": 1.0, "bias": False},
    ],
    ids=str,
)
def test_the_network_learns_as_the_paper_writes(changes):
    params = neural_td.Params(epsilon=0.3, gamma=0.975, alpha=0.001, alpha_ratio=6.0)._replace(**changes)
    learner = Learner(neural_td.neural_td, params, TASK)
    reference = papers.Network(*matrices(learner, params.hidden), params)
    first, explored, steps = reference.inner.copy(), 0, 0
    starts = [truck.reset(truck.Params(), key) for key in range(25)]
    for episode, state in enumerate([*starts, truck.State(4.0, 0.0, 0.0, 0.0)]):
        action, outcome = learner.start(state, split(1, episode)), 0
        reference.forget()
        while not outcome:
            following, reward, outcome = truck.step(truck.Params(), state, action, 0)
            next_action = learner.step(state, action, reward, following, outcome, split(2, steps := steps + 1))
            values = reference.forward(following)[2]
            explored += values[next_action] < values.max() - 1e-4
            before = np.append(reference.inner, reference.outer)
            reference.learn(state, action, reward, following, next_action, outcome and truck.truck.endings[outcome])
            inner, outer = matrices(learner, params.hidden)
            expected = np.append(reference.inner, reference.outer)
            tolerance = 1e-6 + 3e-3 * np.abs(expected - before).max()  # float32, and tanh's error where it is flat
            np.testing.assert_allclose(np.append(inner, outer), expected, atol=tolerance, rtol=0)
            reference.inner[:], reference.outer[:] = inner, outer  # rounding must not add up; the traces stay its own
            state, action = following, next_action
    assert outcome == truck.GOAL
    assert np.abs(reference.inner - first).max() > 0.01
    assert explored / steps == pytest.approx(0.3 * 2 / 3, abs=0.06)


def test_a_time_out_is_not_terminal():
    params = neural_td.Params(epsilon=0.0, alpha=0.1, weight_spread=1.0)
    state, following = truck.State(100.0, 0.0, 0.0, 0.0), truck.State(97.0, 0.0, 0.0, 0.0)
    weights = []
    for outcome, last in ((0, False), (0, True), (truck.JACK_KNIFE, True)):
        learner = Learner(neural_td.neural_td, params, TASK)
        learner.step(state, learner.start(state, 0), 0.0, following, outcome, 0, last)
        weights.append(matrices(learner, 51)[1])
    assert np.array_equal(weights[0], weights[1]) and not np.array_equal(weights[0], weights[2])


@pytest.mark.parametrize("layer", [0, 1])
def test_one_weight_that_is_not_finite_is_divergence(layer):
    learner = Learner(neural_td.neural_td, neural_td.Params(), TASK)
    layers(learner)[layer][0, 1, 3] = np.nan
    assert learner.step(TASK.state, 1, 0.0, TASK.state, 0, 0) == DIVERGED

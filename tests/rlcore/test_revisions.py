"""Stored runs are reused for as long as the revisions stay the same, so results and defaults must stay the same too.

If this fails after a deliberate change, raise the revision of what changed, and pin the new line.
"""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from rlcore.catalogue import BUILT_INS, built_in
from rlcore.native.calls import target
from rlcore.training import loop
from tests.rlcore.harness import run

# Environment, agent, rule, and changes to their defaults.
CASES = {
    "truck": ("truck", "neural-td", "plateau", {"window": 20, "span": 10, "goal_radius": 150.0, "goal_angle": 1.0}),
    "truck, the other way": (
        *("truck", "neural-td", "plateau"),
        {"trace": "momentum", "target": "q-learning", "hidden": 128, "bootstrap_failures": True, "start_cab": 0.5},
    ),
    "jeep": ("jeep", "td-value", "greedy-optimal", {}),
    "jeep2d": ("jeep2d", "td-value", "greedy-goal", {}),
    "cliff": ("cliff-walking", "q-learning", "greedy-optimal", {}),
    "cliff, expected": ("cliff-walking", "expected-sarsa", "greedy-optimal", {"lambda_": 0.5}),
    "car": ("mountain-car", "sarsa", "threshold", {}),
    "pole": ("cart-pole", "q-learning", "threshold", {"metric": "return", "level": 30.0, "window": 10, "hold": 5}),
    "acrobot": ("acrobot", "sarsa", "threshold", {"max_steps": 100, "goal_height": -1.0}),
    "dqn": ("catch", "dqn", "threshold", {"net_arch": (20, 7), "batch_size": 11}),
    "ppo": ("pendulum", "ppo", "threshold", {"max_steps": 10, "n_steps": 500, "level": 2.0, "metric": "return"}),
}
# Revisions (loop, environment, agent, rule); results; defaults. A new parameter may change the last alone.
PINNED = {
    "truck": ((1, 1, 1, 1), "790512b5e9", "1771eaed03"),
    "truck, the other way": ((1, 1, 1, 1), "353cd352a6", "1771eaed03"),
    "jeep": ((1, 1, 1, 1), "6bc7349d2d", "527c10a5fc"),
    "jeep2d": ((1, 1, 1, 1), "385f0edce1", "56a015223b"),
    "cliff": ((1, 1, 1, 1), "c3c9986efc", "009e248c46"),
    "cliff, expected": ((1, 1, 1, 1), "9afe5240d3", "009e248c46"),
    "car": ((1, 1, 1, 1), "99b97e27ad", "62735fba8a"),
    "pole": ((1, 1, 1, 1), "83d9aa13ad", "d1f1221ccc"),
    "acrobot": ((1, 1, 1, 1), "6ed32ad0f6", "ab64f991ba"),
    "dqn": ((1, 1, 1, 1), "4a906e2b3a", "85bf44deb3"),
    "ppo": ((1, 1, 1, 1), "2d5a1d4f6a", "d7468f3eec"),
}


def fingerprint(*case):
    *names, changes = case
    parts = [built_in(role, name) for role, name in zip(BUILT_INS, names, strict=True)]
    params = [part.params(**{key: changes[key] for key in changes if key in part.params._fields}) for part in parts]
    results = run(*parts, [params], [0, 0, 0], [0, 1, 2], episodes=400)
    pinned = results.totals[:, : loop.RELAPSED], results.metrics, results.sums[:, :, loop.LENGTH :]
    pinned += (results.reported,) if results.reported.size else ()
    numbers = [np.nan_to_num(each, nan=-1).tolist() for each in pinned]
    defaults = [sorted(part.params._field_defaults.items()) for part in parts]
    digests = [hashlib.sha256(repr(each).encode()).hexdigest()[:10] for each in (numbers, defaults)]
    return (loop.REVISION, *(part.revision for part in parts)), *digests


@pytest.mark.parametrize("name", CASES)
def test_revisions_results_and_defaults_are_as_pinned(name):
    assert fingerprint(*CASES[name]) == PINNED[name]


def test_every_built_in_is_pinned():
    assert {name for case in CASES.values() for name in case[:3]} == {
        name for names in BUILT_INS.values() for name in names
    } - {"final", "truck-continuous"}  # which has the truck's revision


@pytest.mark.hardware
@pytest.mark.skipif("+avx512f" not in target()[1], reason="the test above has already run without AVX-512")
def test_the_other_shape_of_tiles_gives_the_pinned_bits():
    script = "from tests.rlcore.test_revisions import *; assert fingerprint(*CASES['dqn']) == PINNED['dqn']"
    environment = os.environ | {"NUMBA_CPU_NAME": "haswell"}
    subprocess.run([sys.executable, "-c", script], env=environment, cwd=Path(__file__).parents[2], check=True)

"""Sobol and Latin-hypercube points, the [search] table, and what all samplers owe to a resumed sweep."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sweeps
from sweeps.errors import InputError
from sweeps.samplers.cells import Cells
from sweeps.samplers.points import values_at
from sweeps.samplers.rounds import rounds
from sweeps.study.ranges import Interval
from sweeps.study.resolve import load_study
from tests.sweeps import searches
from tests.sweeps.processes import environment
from tests.sweeps.searches import ADAPTIVE, GUIDED, REFINED, UNIT, study_file
from tests.sweeps.support import assert_same_record, record, rlsweep

MIXED = {
    "seeds": 1,
    "episodes": 1,
    "env": {"name": "truck"},
    "agent": {"name": "neural-td"},
    "space": {
        "epsilon": {"from": 0, "to": 0.5},
        "alpha": {"from": 1e-4, "to": 1, "log": True},
        "max_steps": {"from": 101, "to": 108},
        "trace": ["momentum", "eligibility"],
        "gamma": [0.5, 0.9, 0.99, 1],
    },
}


def first_plan(study):
    return next(rounds(Cells(load_study(study)), ""))


def run(folder, study, out="out", **options):
    return sweeps.run(study_file(folder, study), folder / out, **{"workers": 1} | options, figures=False, quiet=True)


@pytest.mark.parametrize("sampler", ["sobol", "lhs"])
def test_every_kind_of_axis_is_covered_evenly(sampler):
    cells = first_plan(MIXED | {"search": {"sampler": sampler, "points": 64}}).cells.to_pandas()
    assert np.histogram(cells["epsilon"], 64, (0, 0.5))[0].tolist() == [1] * 64
    assert np.histogram(np.log10(cells["alpha"]), 4, (-4, 0))[0].tolist() == [16] * 4
    assert cells["max_steps"].value_counts().to_dict() == dict.fromkeys(range(101, 109), 8)
    assert cells["trace"].value_counts().to_dict() == {"momentum": 32, "eligibility": 32}
    assert cells["gamma"].value_counts().to_dict() == dict.fromkeys([0.5, 0.9, 0.99, 1], 16)


@pytest.mark.parametrize("sampler", ["sobol", "lhs", "tpe"])
def test_points_depend_on_the_samplers_seed_and_not_on_the_order_of_lines(sampler):
    search = {"sampler": sampler, "points": 20}
    turned = dict(reversed(MIXED["space"].items())) | {"trace": ["eligibility", "momentum"]}
    plan = first_plan(MIXED | {"search": search})
    assert first_plan(MIXED | {"search": search, "space": turned}).cells["cell_id"] == plan.cells["cell_id"]
    other = first_plan(MIXED | {"search": search | {"seed": 1}})
    assert not set(other.cells["cell_id"].to_pylist()) & set(plan.cells["cell_id"].to_pylist())


@given(st.floats(1e-9, 1e6), st.floats(1.001, 1e6), st.booleans(), st.booleans(), st.floats(0, 1, exclude_max=True))
def test_a_value_lies_on_its_axis_where_its_share_says(low, ratio, log, whole, share):
    extent = Interval(int(low) + 1, int(low * ratio) + 2, log) if whole else Interval(low, low * ratio, log)
    (value,) = values_at(extent, [share])
    ends = np.array([extent.low, value, value + whole, extent.high + whole], dtype=float)
    start, *stretch, end = np.log(ends) if log else ends
    least, most = (np.array(stretch) - start) / (end - start)
    assert extent.low <= value <= extent.high and type(value) is type(extent.low)
    assert least - 1e-4 <= share <= most + 1e-4


def test_scattered_points_have_seeds_of_their_own_that_any_library_takes():
    for seeds in (8, [20240101, 20240102]):
        drawn = first_plan(MIXED | {"seeds": seeds, "search": {"sampler": "sobol", "points": 50}}).runs.seed
        assert len(set(drawn)) == len(drawn) and drawn.max() < 2**32


def test_more_sobol_points_more_seeds_and_reordered_axes_retrain_nothing(tmp_path):
    study = {"seeds": 2, "space": {"x": UNIT, "y": ["a", "b"]}, "search": {"sampler": "sobol", "points": 10}}
    run(tmp_path, study)
    study = {"seeds": 3, "space": {"y": ["b", "a"], "x": UNIT}, "search": {"sampler": "sobol", "points": 25}}
    assert len(run(tmp_path, study).runs) == len(record(tmp_path / "out")) == 75


def test_points_that_coincide_are_one_cell():
    study = MIXED | {"space": {"gamma": [0.5, 0.9]}, "search": {"sampler": "lhs", "points": 9}}
    assert len((plan := first_plan(study)).cells) == plan.design.planned_cells == 2


@pytest.mark.parametrize(
    ("search", "says"),
    [
        ({"points": 5}, "search.points: has no effect on a grid"),
        ({"adaptive": True, "refine": 5}, "search.refine: has no effect on a grid"),
        ({"sampler": "sobol"}, "needs points = N"),
        ({"sampler": "sobol", "points": 5, "refine": 5}, "without adaptive = true"),
        ({"sampler": "lhs", "points": 5, "batch": 4}, 'without sampler = "tpe"'),
        ({"sampler": "tpe", "points": 5, "adaptive": True}, "search.adaptive: has no effect"),
        ({"sampler": "tpe", "points": 5, "confirm_seeds": 0}, "search.confirm_seeds"),
        ({"sampler": "tpe", "points": 5, "confirm_seeds": 10**8}, "past the limits"),
        ({"objective": "x"}, "search.objective"),
        ({"objective": "converged_at"}, '"episodes" or "steps"'),
    ],
)
def test_keys_that_cannot_work_are_refused(search, says):
    with pytest.raises(InputError, match=says):
        searches.checked(searches.GRID | {"search": search})


HALVING = searches.GRID | {"steps": 10, "search": {"early_stopping": True, "objective": "score"}}
HALVING |= {"space": {"x": UNIT | {"count": 16}}}
# With a threshold of one half, few seeds decide a cell, and the rounds still differ from cell to cell.
FEW_REFINED = REFINED | {"seeds": 24, "region": {"probability": 0.5}}
FEW_REFINED |= {"search": REFINED["search"] | {"points": 8, "refine": 4}}


@pytest.mark.parametrize(
    "study", [ADAPTIVE, FEW_REFINED, GUIDED, HALVING], ids=["adaptive", "refined", "guided", "halving"]
)
def test_results_do_not_depend_on_workers_interruptions_or_retries(tmp_path, study):
    whole = run(tmp_path, study, "whole")
    shards = sorted(tmp_path.glob("whole/runs/*.parquet"))
    assert len(shards) > 3
    turned = study | {"space": dict(reversed(study["space"].items()))}
    run(tmp_path, turned, "two", workers=2)
    assert_same_record(tmp_path / "whole", tmp_path / "two")

    for shard in shards[1::2]:
        shard.unlink()
    assert "Later rounds depend" in rlsweep("plan", study_file(tmp_path, study), "--out", tmp_path / "whole")
    run(tmp_path, study, "whole")
    assert_same_record(tmp_path / "whole", tmp_path / "two")
    pd.testing.assert_frame_equal(sweeps.load(tmp_path / "whole").cells, whole.cells)

    (tmp_path / "broken").touch()
    assert run(tmp_path, study, "retried").cells["errors"].sum() > 0
    (tmp_path / "broken").unlink()
    pd.testing.assert_frame_equal(run(tmp_path, study, "retried", retry_failed=True).cells, whole.cells)


def test_a_guided_search_is_the_same_on_ray(tmp_path):
    run(tmp_path, GUIDED, "local")
    on_ray = ("--backend", "ray", "--workers", 2, "--no-figures", "--out", "ray")
    rlsweep("run", "study.toml", *on_ray, cwd=tmp_path, env=environment(tmp_path))
    assert_same_record(tmp_path / "local", tmp_path / "ray")

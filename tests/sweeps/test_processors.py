"""Machines of a mixed cluster agree, and share a cache without harm."""

import os
import subprocess
from pathlib import Path

import pytest
import tomli_w

from rlcore.native.calls import target
from tests.sweeps.studies import JEEP, TRUCK
from tests.sweeps.support import RLSWEEP, assert_same_record, rlsweep

AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma,-avx512f"}
GENERIC = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}


def study_in(folder, study):
    (folder / "study.toml").write_text(tomli_w.dumps(study))
    return folder / "study.toml"


@pytest.mark.hardware
@pytest.mark.parametrize("processor", [AVX2, GENERIC], ids=["AVX2", "no extensions"])
def test_other_instructions_give_the_same_bits(tmp_path, processor):
    if processor is AVX2 and "+avx2" not in target()[1]:
        pytest.skip("this processor cannot run AVX2")
    arguments = "run", study_in(tmp_path, TRUCK), "--no-figures", "--out"
    rlsweep(*arguments, tmp_path / "host")
    rlsweep(*arguments, tmp_path / "other", env=os.environ | processor | {"RLSWEEP_CACHE": str(tmp_path / "cache")})
    assert_same_record(tmp_path / "host", tmp_path / "other")
    (other,) = tmp_path.glob("cache/*.code")
    assert other.read_bytes() not in [path.read_bytes() for path in Path(os.environ["RLSWEEP_CACHE"]).glob("*.code")]


def test_cold_starts_at_once_and_a_damaged_cache_do_no_harm(tmp_path):
    study = study_in(tmp_path, JEEP | {"convergence": "greedy-goal"})
    environment = os.environ | {"RLSWEEP_CACHE": str(tmp_path / "cache")}
    commands = [[RLSWEEP, "run", study, "--no-figures", "--out", tmp_path / name] for name in "abc"]
    drivers = [subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) for command in commands]
    assert [driver.wait(300) for driver in drivers] == [0, 0, 0]
    assert "Compiling" not in rlsweep(*commands[0][1:-1], tmp_path / "warm", env=environment)
    for path in tmp_path.glob("cache/*.code"):
        os.truncate(path, 5000)
    assert "Compiling" in rlsweep(*commands[0][1:-1], tmp_path / "d", env=environment)
    for name in "bcd":
        assert_same_record(tmp_path / "a", tmp_path / name)

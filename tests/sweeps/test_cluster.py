"""What can be checked of clusters without one."""

import re
import shutil
import sys
from pathlib import Path

import pytest
import yaml
from ray.autoscaler import tags
from ray.autoscaler._private.util import prepare_config, validate_config

from sweeps import submit
from sweeps.backends.ray.task import tasks_fitting
from sweeps.store.placement import lasting
from tests.sweeps.processes import running

CHECKOUT = Path(__file__).parents[2]


@pytest.fixture
def config():
    return yaml.safe_load((CHECKOUT / "cluster.yaml").read_text())


def test_ray_accepts_the_cluster_file_and_adds_none_of_its_unsafe_defaults(config):
    validate_config(prepared := prepare_config(config))
    assert prepared["auth_mode"] == "token"
    assert not re.search(r"0\.0\.0\.0|ray-wheels|dev0", str(prepared))
    for role in ("head", "worker"):
        assert "--disable-usage-stats" in prepared[f"{role}_start_ray_commands"][-1]


def test_ray_is_left_no_firewall_or_role_to_make_and_no_disk_to_delete(config):
    nodes = {name: each["node_config"] for name, each in config["available_node_types"].items()}
    head = nodes[config["head_node_type"]]
    assert all(each["SecurityGroupIds"] for each in nodes.values())
    assert [name for name, each in nodes.items() if "IamInstanceProfile" in each] == [config["head_node_type"]]
    assert config["provider"]["cache_stopped_nodes"] and "InstanceMarketOptions" not in head  # spot ones cannot stop
    assert head["BlockDeviceMappings"][0]["Ebs"]["DeleteOnTermination"] is False


def test_the_heads_rights_go_by_the_names_and_tags_that_ray_uses(config):
    setup = yaml.load((CHECKOUT / "cluster-setup.yaml").read_text(), yaml.BaseLoader)
    name, resources = setup["Parameters"]["ClusterName"]["Default"], setup["Resources"]
    profile = resources["HeadProfile"]["Properties"]["InstanceProfileName"].replace("${ClusterName}", name)
    assert name == config["cluster_name"]
    assert config["available_node_types"]["head"]["node_config"]["IamInstanceProfile"] == {"Name": profile}
    conditions = set(re.findall(r"Tag/([\w-]+)': '(\w+)", str(resources["Head"])))
    assert conditions == {(tags.TAG_RAY_CLUSTER_NAME, "ClusterName"), (tags.TAG_RAY_NODE_KIND, tags.NODE_KIND_WORKER)}


def test_the_files_that_the_cluster_gets_exist(config):
    assert [path for path in config["file_mounts"].values() if not (CHECKOUT / path).exists()] == []


def test_the_manuals_lines_make_it_a_list_of_machines(config):
    (lines,) = re.findall(r"```yaml\n(.*?)```", (CHECKOUT / "docs/clusters.md").read_text(), re.DOTALL)
    del config["head_node_type"], config["available_node_types"], config["max_workers"]
    validate_config(prepared := prepare_config(config | yaml.safe_load(lines)))
    assert prepared["max_workers"] == 2


def test_the_submitted_script_runs_nothing_without_a_cluster(tmp_path):
    shutil.copy(submit.__file__, tmp_path)
    (tmp_path / "analysis.py").write_text("raise RuntimeError('not ours')")
    with running(tmp_path, sys.executable, "submit.py", "--set", "seeds=1", "demo") as process:
        assert process.wait(120) == 2
    log = (tmp_path / "log").read_text()
    assert f"Results go to {tmp_path}/results/demo" in log and "meant for a running cluster" in log
    assert not any(tmp_path.glob("results/demo/runs/*.parquet"))


def test_results_leave_a_jobs_temporary_copy(tmp_path, monkeypatch):
    (copy := tmp_path / "runtime_resources/working_dir_files/_ray_pkg_1").mkdir(parents=True)
    monkeypatch.chdir(copy)
    assert lasting(Path("results/a")) == lasting(copy / "results/a") == Path.home() / "results/a"
    assert lasting(tmp_path / "a") == tmp_path / "a"


@pytest.mark.parametrize(
    ("shape", "count"),
    [
        ({"CPU": 3}, 5),
        ({"CPU": 17}, 0),
        ({"CPU": 1, "GPU": 2}, 1),
        ({"CPU": 1, "GPU": 0.4}, 6),
        ({"CPU": 8, "GPU": 1}, 2),
    ],
)
def test_a_share_of_a_gpu_does_not_span_two(shape, count):
    assert tasks_fitting({"CPU": 16.0, "GPU": 3.0}, shape) == count

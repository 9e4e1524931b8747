"""Ray's real autoscaler. Its GPUs are only declared, so this checks scheduling and not CUDA."""

import json
import subprocess
import sys
from pathlib import Path

import yaml

from tests.builders import DEMO, gopray, read_table
from tests.pipeline.clusters import SMALL, autoscaling_cluster


def test_a_job_starts_its_gpu_worker_and_refuses_more_than_may_start(tmp_path, default_spec):
    score = ["score", DEMO / "manifest.csv", "--simulate-errors", "--error-rate", 1, "--gpus"]
    gpu = {"resources": {"CPU": 2, "GPU": 1} | SMALL, "min_workers": 0, "max_workers": 1}
    with autoscaling_cluster(tmp_path / "home", gpu=gpu) as cluster:
        where = ["--address", cluster.address, "--out"]
        result = gopray(*score, 1, *where, tmp_path / "run", timeout=120, **cluster.environment)
        too_many = gopray(*score, 2, *where, tmp_path / "more", **cluster.environment)

    assert result.returncode == 0, result.stderr
    assert "Waiting for the cluster to start a GPU worker" in result.stderr
    pools = json.loads((tmp_path / "run/run.json").read_text())["pools"]
    assert (pools["gpus"], pools["scorers"], pools["writers"]) == (1, 1, 1)
    assert len(read_table(tmp_path / "run", "utterances")) == 12
    edited = read_table(tmp_path / "run", "phones")["simulated_from"].to_pylist()
    assert set(edited) == {"DH", "TH", "AE", "EY", None}
    assert "--gpus asks for 2, and the cluster has 1" in too_many.stderr


def test_cluster_yaml_is_valid_and_closed():
    script = Path(__file__).parents[2] / "cluster.yaml"
    config = validated(yaml.safe_load(script.read_text()))

    assert config["auth_mode"] == "token"
    assert "--dashboard-host=127.0.0.1" in config["head_start_ray_commands"][-1]
    assert "ray-wheels" not in json.dumps(config)
    for name, kind in config["available_node_types"].items():
        assert kind["node_config"]["SecurityGroupIds"]
        if name != config["head_node_type"]:
            assert kind["min_workers"] == 0
            assert kind["node_config"]["InstanceMarketOptions"] == {"MarketType": "spot"}


def validated(config):
    """In another process, since Ray must not be imported into this one."""
    script = """
import json, sys
from ray.autoscaler._private.util import prepare_config, validate_config
validate_config(config := prepare_config(json.load(sys.stdin)))
json.dump(config, sys.stdout)
"""
    command = [sys.executable, "-c", script]
    return json.loads(subprocess.check_output(command, input=json.dumps(config), text=True))

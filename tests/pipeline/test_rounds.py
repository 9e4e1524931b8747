"""Planted faults that a job must outlast, or stop for. Its GPU is only declared."""

import json

import pytest

from tests.builders import gopray, read_table, write_corpus
from tests.pipeline.clusters import loopback_cluster

ROWS = 12
PLANTED = f"""
import sys
from gopray.cli.main import main
from gopray.errors import OutOfGpuMemory
from gopray.pipeline import pools
from gopray.pipeline.cluster import RayFault
from gopray.stages import Stages

class Crowded(Stages):
    def acoustic(self, device):
        import ray
        if ray.get_runtime_context().get_assigned_resources()["GPU"] < 1:
            open(out + ".crowded", "w").close()
            raise OutOfGpuMemory("planted")
        return Stages.acoustic(self, device)

class Broken(Stages):
    def acoustic(self, device):
        stage = Stages.acoustic(self, device)
        return lambda rows: 1 / 0 if rows["reason"].null_count else stage(rows)

class Lost(Stages):
    def acoustic(self, device):
        raise RayFault("planted")

real, kind, out = Stages.resolve, globals()[sys.argv[1]], sys.argv[-1]
Stages.resolve = lambda *given: kind(**vars(real(*given)))
if kind is Crowded:
    pools.ROWS_PER_ACTOR["gpu"] = {ROWS // 2}
sys.exit(main(sys.argv[2:]))
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with loopback_cluster(tmp_path_factory.mktemp("home"), include_dashboard=False) as running:
        running.add_node(num_cpus=4, num_gpus=1, memory=4e9)
        yield running


@pytest.fixture
def score(cluster, tiny_xlsr, tmp_path):
    def score(fault, rows=ROWS):
        job = ["score", write_corpus(tmp_path, rows), "--model", tiny_xlsr]
        where = ["--address", cluster.address, "--out", tmp_path / "run"]
        entry = "-c", PLANTED, fault
        return gopray(*job, *where, timeout=200, entry=entry, **cluster.environment)

    return score


def test_a_gpu_too_small_for_two_actors_gets_one(score, tmp_path):
    result = score("Crowded")

    assert result.returncode == 0, result.stderr
    assert json.loads((tmp_path / "run/run.json").read_text())["pools"]["acoustic_actors"] == 1
    assert (tmp_path / "run.crowded").exists()
    assert len(read_table(tmp_path / "run", "utterances")) == ROWS - 1


def test_a_stage_that_fails_on_every_row_stops_the_job(score):
    result = score("Broken", rows=24)

    assert result.returncode == 1
    assert "the acoustic stage failed on row after row" in result.stderr


def test_rays_own_fault_is_tried_three_times(score):
    result = score("Lost")

    assert result.returncode == 1
    assert result.stderr.count("Trying again, since planted") == 2

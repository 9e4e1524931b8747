"""A job on a cluster of three nodes, which loses nothing whatever breaks."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from gopray.models.spec import DEFAULT_MODEL, HEAD_SETTINGS
from gopray.schemas import TABLES
from tests.builders import CLIP, CLIP_TEXT, assert_same_run, gopray, read_table, write_corpus
from tests.pipeline.clusters import free_port, loopback_cluster, wait_until

ROWS = 72
ROOT = Path(__file__).parents[2]
DASHBOARD_PORT = free_port()
POISONED = """
import os, sys
from gopray.cli.main import main
from gopray.stages import Stages
from gopray.text.reference import Pronouncer

class Poisoned(Stages):
    def acoustic(self, device):
        stage = Stages.acoustic(self, device)
        def poisoned(rows):
            live = rows.filter(rows["reason"].is_null())["utt_id"].to_pylist()
            if "u3" in live:
                os._exit(1)
            if "u9" in live:
                raise ZeroDivisionError("planted")
            return stage(rows)
        return poisoned

class Fatal(Pronouncer):
    def reference(self, text, *others):
        return os._exit(1) if text == "Poison." else Pronouncer.reference(self, text, *others)

real = Stages.resolve
Stages.resolve = lambda *given: Poisoned(**vars(real(*given)) | {"pronouncer": Fatal()})
sys.exit(main(sys.argv[1:]))
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, default_spec):
    head = {"include_dashboard": True, "dashboard_port": DASHBOARD_PORT}
    # Another Ray on this machine may hold the usual one.
    head["dashboard_agent_listen_port"] = free_port()
    with loopback_cluster(tmp_path_factory.mktemp("home"), **head) as running:
        running.add_node(num_cpus=1)
        running.add_node(num_cpus=1)
        running.model = paced_model(tmp_path_factory.mktemp("model"))
        yield running


def paced_model(folder):
    """Without VNNI, the default on fewer layers, so that a job lasts about as long anywhere."""
    if torch.cpu._is_vnni_supported():
        return "default"
    settings = shutil.copytree(DEFAULT_MODEL, folder / "shallow") / HEAD_SETTINGS
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"layers": [1, 2, 3]}))
    return settings.parent


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("corpus"), ROWS)


@pytest.fixture(scope="module")
def undisturbed(cluster, corpus, tmp_path_factory):
    """Scored as on a real cluster, through `ray job submit`."""
    run = tmp_path_factory.mktemp("undisturbed")
    ray = Path(sys.executable).with_name("ray")
    submit = [ray, "job", "submit", "--address", f"http://127.0.0.1:{DASHBOARD_PORT}"]
    job = [sys.executable, "score.py", corpus, "--out", run, "--model", cluster.model]
    # On a busy machine, the agent that starts jobs comes up late.
    for _ in range(6):
        result = subprocess.run(
            [*submit, "--working-dir", ROOT / "jobs", "--", *job],
            env=os.environ | cluster.environment,
            capture_output=True,
            text=True,
            timeout=300,
        )
        if "No available agent" not in result.stderr:
            break
    assert "The bottleneck was acoustic" in result.stdout, result.stdout + result.stderr
    return run


@pytest.fixture
def start(cluster, corpus):
    """Start the job, and wait for its first part."""
    jobs = []

    def begin(run, corpus=corpus):
        command = [sys.executable, "-m", "gopray", *map(str, arguments(cluster, corpus, run))]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        # A shell's background jobs inherit a deaf ear for Ctrl-C.
        pipes["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
        jobs.append(job := subprocess.Popen(command, env=os.environ | cluster.environment, **pipes))
        wait_until(lambda: job.poll() is not None or any(run.glob("rejects/*.parquet")))
        assert job.poll() is None, job.stderr.read()
        return job

    yield begin
    for job in jobs:
        job.kill()
        job.communicate()


def arguments(cluster, corpus, run):
    return ["score", corpus, "--out", run, "--address", cluster.address, "--model", cluster.model]


def score(cluster, corpus, run, *more):
    return gopray(*arguments(cluster, corpus, run), *more, **cluster.environment)


def files(run, pattern="**/*"):
    return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in run.glob(pattern)}


def test_the_record_accounts_for_every_row_and_stage(undisturbed):
    record = json.loads((undisturbed / "run.json").read_text())
    counts = [record[f"{kind}_rows"] for kind in ("input", "scored", "rejected")]
    assert counts == [ROWS, ROWS - 1, 1]
    seconds = sum(read_table(undisturbed, "utterances")["duration_s"].to_pylist())
    assert record["audio_hours"] == pytest.approx(seconds / 3600, abs=1e-6)
    assert list(record["stage_seconds"]) == ["read", "prepare", "acoustic", "score", "write"]
    assert record["pools"]["acoustic_actors"] == 2
    assert {path.name for path in undisturbed.iterdir()} == {"run.json", *TABLES}


def test_a_finished_run_is_left_as_it_is(cluster, corpus, undisturbed):
    before = files(undisturbed)
    result = score(cluster, corpus, undisturbed)
    assert (result.returncode, files(undisturbed)) == (0, before)
    assert "already finished" in result.stderr


def test_a_killed_actor_loses_nothing(cluster, start, undisturbed, tmp_path):
    job = start(tmp_path)
    cluster.processes("AcousticActor")[0].kill()
    assert len(read_table(tmp_path, "utterances")) < ROWS / 2

    assert job.wait(300) == 0, job.stderr.read()
    assert_same_run(tmp_path, undisturbed)


def test_a_killed_driver_is_resumed_at_once(cluster, corpus, start, undisturbed, tmp_path):
    job = start(tmp_path)
    job.kill()
    job.wait()
    saved = files(tmp_path, "utterances/*.parquet")
    assert "unfinished" in gopray("evaluate", tmp_path).stdout

    result = score(cluster, corpus, tmp_path)

    assert result.returncode == 0, result.stderr
    assert 0 < int(result.stderr.split()[0]) < ROWS
    assert saved.items() < files(tmp_path).items()
    assert_same_run(tmp_path, undisturbed)


def test_a_full_disk_stops_the_job_and_loses_nothing(cluster, corpus, start, undisturbed, tmp_path):
    mount = ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", tmp_path]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("needs the right to mount a small disk")
    try:
        job = start(run := tmp_path / "run")
        with open(tmp_path / "ballast", "wb", 0) as ballast:
            while job.poll() is None:
                with pytest.raises(OSError, match="No space"):  # noqa: PT012
                    while True:
                        ballast.write(bytes(1 << 16))
                wait_until(lambda: job.poll() is not None or shutil.disk_usage(run).free)
        assert job.returncode == 1
        assert "No space left on device" in (errors := job.stderr.read())
        assert "repeat the command" in errors
        assert 0 < len(read_table(run, "phones")) < len(read_table(undisturbed, "phones"))

        (tmp_path / "ballast").unlink()
        assert score(cluster, corpus, run).returncode == 0
        assert_same_run(run, undisturbed)
    finally:
        subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_ctrl_c_says_how_to_go_on(start, tmp_path):
    job = start(tmp_path)
    job.send_signal(signal.SIGINT)

    assert job.wait(60) == 130
    *_, stopped, advice = job.stderr.read().splitlines()
    assert stopped == "gopray: interrupted"
    assert advice.endswith("repeat the command to go on")
    assert not (tmp_path / ".unfinished/lock-1").exists()


def test_rows_that_crash_their_workers_are_rejected(cluster, undisturbed, tmp_path):
    corpus = write_corpus(tmp_path, 12)
    corpus.write_text(corpus.read_text() + f"fatal,{CLIP},Poison.\n")
    job = arguments(cluster, corpus, tmp_path / "run")

    result = gopray(*job, entry=("-c", POISONED), **cluster.environment)

    assert result.returncode == 0, result.stderr
    rejects = {row["utt_id"]: row for row in read_table(tmp_path / "run", "rejects").to_pylist()}
    assert [name for name in rejects if rejects[name]["reason"] == "crashed"] == [
        "u3",
        "u9",
        "fatal",
    ]
    assert "ZeroDivisionError: planted" in rejects["u9"]["detail"]
    found = read_table(tmp_path / "run", "utterances")
    expected = read_table(undisturbed, "utterances").to_pydict()
    scores = dict(zip(expected["utt_id"], expected["score"], strict=True))
    assert len(found) + len(rejects) == 13
    assert found["score"].to_pylist() == pytest.approx(
        [scores[name] for name in found["utt_id"].to_pylist()], abs=1e-4
    )


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_files_that_other_nodes_cannot_see_are_no_rejects(cluster, tmp_path, monkeypatch):
    """Each process has its own /proc/self/cwd, as each machine has its own disk."""
    shutil.copy(CLIP, tmp_path / "clip.flac")
    (tmp_path / "list.csv").write_text(f"audio,text\n/proc/self/cwd/clip.flac,{CLIP_TEXT}\n")
    monkeypatch.chdir(tmp_path)

    result = score(cluster, "list.csv", tmp_path / "run")

    assert result.returncode == 1
    assert "cannot see /proc/self/cwd/clip.flac" in result.stderr
    assert not any((tmp_path / "run").iterdir())


def test_gpus_that_will_never_come_are_refused(cluster, corpus, tmp_path):
    result = score(cluster, corpus, tmp_path, "--gpus", 1)
    assert result.returncode == 1
    assert "--gpus asks for 1, and the cluster has 0" in result.stderr


def test_a_lost_node_loses_nothing(cluster, start, undisturbed, tmp_path):
    """No other node has room for its actor. It leaves the cluster with one worker."""
    job = start(tmp_path)
    wait_until(lambda: len(list(tmp_path.glob("utterances/*.parquet"))) >= 3)
    cluster.kill_last_node()
    assert len(read_table(tmp_path, "utterances")) < ROWS - 1

    assert job.wait(300) == 0, job.stderr.read()
    assert_same_run(tmp_path, undisturbed)


def test_the_pools_grow_when_a_node_joins(cluster, start, tmp_path):
    job = start(tmp_path / "run", write_corpus(tmp_path, 240))
    cluster.add_node(num_cpus=2)

    assert job.wait(300) == 0, job.stderr.read()
    assert "The cluster has changed" in job.stderr.read()
    assert json.loads((tmp_path / "run/run.json").read_text())["pools"]["acoustic_actors"] >= 3
    rows = [read_table(tmp_path / "run", name)["input_row"] for name in ("utterances", "rejects")]
    assert sorted(row for own in rows for row in own.to_pylist()) == list(range(240))

"""The Ray that a job starts for itself."""

import json
import os
import re
import subprocess
import sys
from contextlib import suppress

import psutil

from tests.builders import write_corpus
from tests.pipeline.clusters import wait_until


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def test_it_starts_no_helpers_and_ends_with_a_killed_job(default_spec, tmp_path):
    corpus, run = write_corpus(tmp_path, 240), tmp_path / "run"
    command = [sys.executable, "-m", "gopray", "score", corpus, "--out", run, "--cpus", "1"]
    # As under `ray job submit`. This Ray has no agent that could set it up.
    outer = {"RAY_JOB_CONFIG_JSON_ENV_VAR": json.dumps({"runtime_env": {"env_vars": {"A": "1"}}})}
    job = psutil.Popen(command, env=os.environ | outer, stderr=subprocess.DEVNULL)
    try:
        wait_until(lambda: job.poll() is not None or any(run.glob("utterances/*.parquet")))
        family = job.children(recursive=True)
        programs = [" ".join(process.cmdline()[:3]) for process in family]
    finally:
        job.kill()
        job.wait()

    assert any("AcousticActor" in program for program in programs)
    helpers = "(?i)dashboard|monitor|agent|stats|coordinator|tracker"
    assert not [program for program in programs if re.search(helpers, program.split(" --")[0])]
    wait_until(lambda: not any(map(is_running, family)))

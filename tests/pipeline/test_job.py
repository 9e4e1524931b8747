"""The whole job through real Ray, run as users run it."""

import csv
import json
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

from gopray.measures import GOP_COLUMNS
from gopray.schemas import TABLES
from tests.builders import CLIP, CLIP_TEXT, DEMO, gopray, read_rows, read_table, score_rows


def test_learner_speech_goes_from_parquet_to_figures(data, default_model, default_spec, tmp_path):
    run, corpus = tmp_path / "run", data / "speechocean762"

    result = gopray("score", corpus, "--split", "test", "--limit", 100, "--gpus", 0, "--out", run)

    assert result.returncode == 0, result.stderr
    assert result.stdout.startswith("Scored 100 of 100 utterances")
    assert all("of 100 utterances" in line for line in result.stderr.splitlines())
    record = json.loads((run / "run.json").read_text())
    assert (record["format_version"], record["finished"]) == (1, True)
    assert record["model"]["revision"] == default_spec.checkpoint.revision
    assert len(list(run.glob("phones/*.parquet"))) >= record["pools"]["acoustic_actors"]
    assert read_table(run, "utterances")["input_row"].to_pylist() == list(range(100))
    assert read_table(run, "rejects").schema == TABLES["rejects"]

    alone = score_rows(read_rows(corpus, splits=("test",), limit=5), default_model, default_spec)
    phones = read_table(run, "phones").slice(0, len(alone["phones"]))
    assert phones.select(["phone", "heard"]) == alone["phones"].select(["phone", "heard"])
    for name in GOP_COLUMNS:
        np.testing.assert_allclose(phones[name], alone["phones"][name], atol=2e-3, rtol=1e-4)

    figures = json.loads(gopray("evaluate", run, "--json").stdout)["tables"]["agreement"]["rows"]
    gop_af = next(row for row in figures if row["measure"] == "gop_af")
    assert gop_af["pcc"] > 0.5
    assert gop_af["roc_auc"] > 0.9


def test_one_cpu_loses_no_row_of_an_awkward_manifest(tmp_path):
    for folder in ("a", "b"):
        (tmp_path / folder).mkdir()
        shutil.copy(CLIP, tmp_path / folder / "clip.flac")
    (tmp_path / "cut.flac").write_bytes(CLIP.read_bytes()[:5000])
    rows = [
        ["id", "audio", "text", "note"],
        ["", "a/clip.flac", CLIP_TEXT, "=1+1"],
        ["", "b/clip.flac", CLIP_TEXT.upper(), ""],
        ["../'<script>", "a/clip.flac", CLIP_TEXT, ""],
        ["", "cut.flac", CLIP_TEXT, ""],
        *([f"absent{number}", "absent.wav", CLIP_TEXT, ""] for number in range(70)),
    ]
    with (tmp_path / "manifest.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    run = tmp_path / "run [1]"

    result = gopray("score", tmp_path / "manifest.csv", "--out", run, "--cpus", 1)

    assert result.returncode == 0, result.stderr
    assert "Rejected 70 as missing_audio" in result.stdout
    utterances = read_table(run, "utterances").to_pydict()
    assert utterances["utt_id"] == ["clip", "clip#1", "../'<script>"]
    assert utterances["note"] == ["=1+1", None, None]
    assert utterances["score"] == pytest.approx([utterances["score"][0]] * 3, abs=1e-3)
    assert read_table(run, "rejects")["input_row"].to_pylist() == list(range(3, 74))


def test_a_checkpoint_is_scored_then_calibrated(data, tiny_xlsr, tmp_path):
    score = ["score", data / "speechocean762", "--split", "train", "--model", tiny_xlsr, "--out"]
    calibration = tmp_path / "calibration.json"

    assert "gopray calibrate" in gopray(*score, tmp_path / "raw", "--alpha", 1).stdout
    assert gopray("calibrate", tmp_path / "raw", "--out", calibration).returncode == 0
    assert gopray(*score, tmp_path / "scored", "--calibration", calibration).returncode == 0
    again = ["--calibration", calibration, "--out", tmp_path / "again"]
    assert gopray("recalibrate", tmp_path / "raw", *again).returncode == 0

    raw, scored = (read_table(tmp_path / name, "phones") for name in ("raw", "scored"))
    assert raw["score"].null_count == len(raw) == len(scored)
    assert raw["gop_combined"] == raw["gop_margin"]
    assert scored["score"].null_count == scored["mispronounced"].null_count == 0
    for name in ("phones", "words", "utterances"):
        found, expected = (read_table(tmp_path / run, name)["score"] for run in ("again", "scored"))
        np.testing.assert_allclose(found, expected, atol=0.02)


def test_an_actors_error_is_one_line_and_leaves_no_run(tiny_xlsr, tmp_path):
    model = shutil.copytree(tiny_xlsr, tmp_path / "model")
    (model / "model.safetensors").write_bytes(b"damaged")

    result = gopray("score", DEMO / "manifest.csv", "--model", model, "--out", tmp_path / "run")

    assert result.returncode == 1
    progress, error = result.stderr.splitlines()
    assert progress == "0 of 12 utterances"
    assert error.startswith("gopray: cannot load the model")
    assert not any((tmp_path / "run").iterdir())


@pytest.mark.usefixtures("default_spec")
def test_the_demo_finds_its_errors_and_stays_on_loopback(tmp_path):
    """strace sees every address that any of the job's processes listens on or calls."""
    if not shutil.which("strace"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs strace")
    calls = "trace=bind,connect,sendto,sendmsg,sendmmsg"
    strace = ["strace", "-f", "--seccomp-bpf", "-s0", "-e", calls, "-o", tmp_path / "calls"]
    demo = [sys.executable, "-m", "gopray", "demo", "--out", tmp_path / "run"]

    # strace waits for every descendant, so one that is left behind fails the test too.
    result = subprocess.run([*strace, *demo], capture_output=True, text=True, timeout=300)

    assert "Of 6 planted errors" in result.stdout, result.stderr
    pattern = r'(\w+)\(\d+, .*?port=htons\((\d+)\).*?(?:inet_addr\(|AF_INET6, )"(.+?)"'
    used = set(re.findall(pattern, (tmp_path / "calls").read_text()))
    assert {"bind", "connect"} <= {call for call, _, _ in used}
    assert not [own for own in used if own[2].removeprefix("::ffff:") not in ("127.0.0.1", "::1")]
    assert "53" not in {port for _, port, _ in used}
    assert (tmp_path / "run/report.html").read_text().count("<audio") == 12
    assert sum(path.stat().st_size for path in DEMO.glob("*.flac")) < 2_000_000

"""Inputs for the tests, and the stages run without Ray."""

import csv
import io
import logging
import os
import subprocess
import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas
import pyarrow as pa
import pyarrow.parquet as pq
import soundfile

from gopray import demo
from gopray.acoustic import AcousticStage
from gopray.database import fetch, open_tables
from gopray.files import read_bytes
from gopray.prepare import prepare_all
from gopray.run import Run
from gopray.schemas import SOURCE, TABLES
from gopray.simulation import edit_phones
from gopray.sources.corpus import plan_reads
from gopray.sources.shard import Selection
from gopray.stages import Options, Stages
from gopray.text.reference import Pronouncer

DEMO = Path(demo.__file__).parent
# Synthetic speech.
CLIP, CLIP_TEXT = DEMO / "synthetic-01.flac", "The children walked to the park after lunch."
SPEECH = soundfile.read(CLIP, dtype="float32")[0]


def encode(samples, rate=16_000, format="WAV", subtype=None):
    stream = io.BytesIO()
    soundfile.write(stream, samples, rate, subtype, format=format)
    return stream.getvalue()


def noise(count, seed=0):
    return np.random.default_rng(seed).uniform(-0.3, 0.3, count).astype(np.float32)


def source_rows(*rows):
    """Each row is the synthetic clip and its text, unless it says otherwise."""
    usual = {"audio_path": str(CLIP), "text": CLIP_TEXT}
    numbered = [{"input_row": n, "utt_id": f"u{n}"} | usual | row for n, row in enumerate(rows)]
    return pa.Table.from_pylist(numbered, SOURCE)


def read_rows(*sources, **selection):
    reads = plan_reads([str(source) for source in sources], Selection(**selection))
    return pa.concat_tables(batch for read in reads for batch in read)


def prepare(rows, tokens=()):
    return pa.concat_tables(prepare_all([rows], Pronouncer(tokens=tokens)))


def score_rows(rows, model, spec, simulation=None, align_model=None):
    editor = simulation and partial(edit_phones, simulation, spec.inventory)
    acoustic = AcousticStage(model, spec.inventory, align_model, editor)
    score = Stages(Options(), spec, None, None, simulation).score()
    return score(acoustic(prepare(rows, spec.inventory.tokens)))


def write_files(folder, files):
    """From paths within the folder to text, bytes, or a file to copy."""
    for name, content in files.items():
        content = content.read_bytes() if isinstance(content, Path) else content
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def run_tables(**rows):
    """The four tables from lists of rows. Columns that are left out are null."""
    return {name: pa.Table.from_pylist(rows.get(name, []), TABLES[name]) for name in TABLES}


def rated_tables(seed=0, speakers=10, splits=("train", "test"), words=5):
    """A made-up run in which the scores follow the ratings noisily, gop_dnn in reverse."""
    random = np.random.default_rng(seed)
    rows = {"phones": [], "words": [], "utterances": []}
    for number in range(speakers * 4):
        speaker = number % speakers
        own = {"utt_id": f"u{number}", "speaker": f"s{speaker}", "input_row": number}
        own["split"] = splits[speaker % len(splits)]
        own |= {"omitted": False, "mismatch": False}
        ratings = random.choice([0, 0.4, 1, 1.6, 2], (words, 3), p=[0.1, 0.1, 0.1, 0.2, 0.5])
        rows["utterances"].append(own | {"duration_s": 3.0, "human_score": 5 * ratings.mean()})
        for word, phones in enumerate(ratings):
            own["word_index"] = word
            rows["words"].append(own | {"human_score": 5 * phones.min()})
            for place, rating in enumerate(phones):
                noisy = (np.array([3, -1, 1]) * rating + random.normal(0, 2, 3)).round(1)
                phone = str(random.choice(["AA", "K", "TH"]))
                rows["phones"].append(
                    own
                    | {"phone_index": 3 * word + place, "start_s": 0.0, "end_s": 0.1}
                    | {"phone": phone, "heard": "S" if noisy[0] < 0 else phone}
                    | {"gop_af": noisy[0] - 12, "gop_dnn": noisy[1], "gop_margin": noisy[2]}
                    | {"human_score": rating}
                )
    tables = run_tables(**rows)
    ages = [8 + 4 * (number % speakers) for number in range(speakers * 4)]
    return tables | {"utterances": tables["utterances"].append_column("age", [ages])}


def write_run(folder, tables, **changes):
    record = {
        "finished": True,
        "model": {"name": "test", "id": "test-model"},
        "calibration": None,
        "sources": ["made up"],
        "selection": {"columns": {}},
        "settings": {"alpha": 0.5},
    }
    run = Run(folder)
    run.write_record(record | changes)
    run.write_part(tables, "part-0")
    return run


def ask(tables, query):
    with open_tables(tables) as connection:
        return fetch(connection, query)


def read_table(run, name):
    files = (Run(run).part_path(name, part) for part in Run(run).parts([name]))
    table = pa.concat_tables(pq.read_table(pa.BufferReader(read_bytes(file))) for file in files)
    order = [key for key in ("input_row", "word_index", "phone_index") if key in table.column_names]
    return table.sort_by([(key, "ascending") for key in order])


def write_corpus(folder, rows):
    """A manifest of the synthetic clips over and over, in which the eighth row has no file."""
    with (DEMO / "manifest.csv").open() as file:
        clips = [(DEMO / row["audio"], row["text"]) for row in csv.DictReader(file)]
    lines = [(f"u{number}", *clips[number % len(clips)]) for number in range(rows)]
    lines[7] = ("u7", "absent.wav", CLIP_TEXT)
    with (folder / "corpus.csv").open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([("id", "audio", "text"), *lines])
    return folder / "corpus.csv"


def assert_same_run(run, other):
    """Row for row. Float32 sums may differ in their last digits with a clip's neighbours."""
    for name in TABLES:
        found, expected = (read_table(own, name).to_pandas() for own in (run, other))
        pandas.testing.assert_frame_equal(found, expected, rtol=1e-4, atol=1e-4)


@contextmanager
def s3_server():
    """A bucket on loopback, and the environment that leads to it."""
    import s3fs
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    environment = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
        "AWS_ACCESS_KEY_ID": "made-up",
        "AWS_SECRET_ACCESS_KEY": "made-up",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    try:
        with patch.dict(os.environ, environment):
            s3fs.S3FileSystem.clear_instance_cache()
            s3fs.S3FileSystem().mkdir(bucket := f"speech-{os.urandom(4).hex()}")
            yield f"s3://{bucket}"
    finally:
        server.stop()


def gopray(*arguments, timeout=300, entry=("-m", "gopray"), **environment):
    """The command as a user runs it. The time limit turns a hang into a failure."""
    return subprocess.run(
        [sys.executable, *entry, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=timeout,
        env=os.environ | environment,
    )

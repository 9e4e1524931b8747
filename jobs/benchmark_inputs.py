"""The benchmarks' corpus and checkpoint."""

import csv
import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from gopray.columns import replace_columns
from gopray.phones import SYMBOLS
from gopray.prepare import prepare
from gopray.sources.corpus import plan_reads
from gopray.sources.shard import Selection
from gopray.text.reference import Pronouncer

Rows = list[dict[str, Any]]

XLSR_53: dict[str, Any] = {
    "hidden_size": 1024,
    "intermediate_size": 4096,
    "num_hidden_layers": 24,
    "num_attention_heads": 16,
    "conv_bias": True,
    "feat_extract_norm": "layer",
    "do_stable_layer_norm": True,
    "vocab_size": 392,
}
TINY = XLSR_53 | {
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 1,
    "conv_dim": [16] * 7,
    "num_conv_pos_embeddings": 16,
    "num_conv_pos_embedding_groups": 1,
    "vocab_size": len(SYMBOLS),
}


def choose_clips(sources: Sequence[str], seconds: float) -> Rows:
    """An equal share from each source, repeated if it has too little. They must be 16 kHz files."""
    clips: Rows = []
    total = 0.0
    for share, source in enumerate(sources, start=1):
        for row in _endless(source):
            if total >= seconds * share / len(sources):
                break
            clips.append(row | {"id": len(clips)})
            total += row["seconds"]
    return clips


def _endless(source: str) -> Iterator[dict[str, Any]]:
    """Rows that gopray scores from their text alone. The peers are handed the phones ready-made."""
    found = []
    for batch in (batch for read in plan_reads([source], Selection()) for batch in read):
        nothing = pa.nulls(len(batch))
        text_alone = replace_columns(batch, phones=nothing, labelled_words=nothing)
        for part in prepare(text_alone, Pronouncer()):
            for row in part.drop_columns("samples").to_pylist():
                if row["reason"] is None and row["audio_row"] is None:
                    own = {"audio": row["audio_path"], "text": row["text"]}
                    found.append(own | {"tokens": _tokens(row), "seconds": row["duration_s"]})
                    yield found[-1]
    if not found:
        sys.exit(f"{source} has no audio files that can be scored")
    while True:
        yield from found


def _tokens(row: dict[str, Any]) -> str:
    """The first pronunciation of each word of the usual reading."""
    tokens, starts = [], [0] * len(row["words"])
    for phone in row["phones"]:
        starts[word := phone["word_index"]] += phone["is_first"]
        if starts[word] == 1 and row["words"][word]["reading"] == 0:
            tokens.append(str(phone["id"]))
    return " ".join(tokens)


def write_manifest(clips: Rows, path: str) -> str:
    with open(path, "w", newline="", encoding="utf-8") as file:
        manifest = csv.DictWriter(file, clips[0])
        manifest.writeheader()
        manifest.writerows(clips)
    return path


def write_random_checkpoint(folder: str, shape: dict[str, Any] = XLSR_53) -> str:
    """Random weights cost the same time as trained ones."""
    import torch
    from transformers import Wav2Vec2Config, Wav2Vec2FeatureExtractor, Wav2Vec2ForCTC, logging

    logging.disable_progress_bar()
    torch.manual_seed(0)
    Wav2Vec2ForCTC(Wav2Vec2Config(**shape)).save_pretrained(folder)
    Wav2Vec2FeatureExtractor().save_pretrained(folder)
    tokens = {token: index for index, token in enumerate(["<pad>", *SYMBOLS[1:]])}
    Path(folder, "vocab.json").write_text(json.dumps(tokens))
    return folder

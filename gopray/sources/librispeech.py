"""LibriSpeech folders: SPLIT/SPEAKER/CHAPTER/, with FLAC files and a transcript."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from os.path import basename, dirname

import pyarrow as pa

from gopray.sources.names import stem
from gopray.sources.shard import Selection, Shard, table_shards
from gopray.sources.text_files import read_keyed_lines

TRANSCRIPT = ".trans.txt"


def librispeech_shards(files: list[str], selection: Selection) -> Iterator[Shard]:
    """`files` are all those under a chapter, a speaker, a split or the whole corpus."""
    recorded = defaultdict(set)
    for file in files:
        if file.endswith(".flac"):
            recorded[dirname(file)].add(stem(file))
    transcripts = [file for file in files if file.endswith(TRANSCRIPT)]
    for split, own in groupby(transcripts, key=lambda file: dirname(dirname(dirname(file)))):
        if rows := [row for file in own for row in _chapter_rows(file, recorded[dirname(file)])]:
            table = pa.Table.from_pylist(rows)
            yield from table_shards(table, split, split, selection.columns, basename(split))


def _chapter_rows(transcript: str, recorded: set[str]) -> list[dict[str, str]]:
    prefix = basename(transcript).removesuffix(TRANSCRIPT)
    speaker, _, chapter = prefix.partition("-")
    lines = read_keyed_lines(transcript)
    # A recording with no line becomes a reject, rather than going unmentioned.
    unlisted = sorted(recorded - dict(lines).keys())
    lines += [(name, "") for name in unlisted if name.startswith(f"{prefix}-")]
    return [
        {
            "id": name,
            "audio": f"{dirname(transcript)}/{name}.flac",
            "text": text,
            "speaker": speaker,
            "chapter": chapter,
        }
        for name, text in lines
    ]

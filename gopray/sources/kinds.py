"""Recognise a source's kind from what is there."""

import os
from collections.abc import Iterator
from itertools import chain

from gopray.errors import GoprayError
from gopray.files import exists, is_url, list_files, read_bytes
from gopray.run import RECORD
from gopray.sources.arrow import STATE, arrow_shards, saved_dataset_shards
from gopray.sources.hub import HUB_NAME, dataset_files, has_dataset_card, repository_of
from gopray.sources.kaldi import kaldi_shards
from gopray.sources.librispeech import TRANSCRIPT, librispeech_shards
from gopray.sources.manifest import MANIFEST_SUFFIXES, manifest_shards
from gopray.sources.names import AUDIO_SUFFIXES, split_in_name, stem, suffix
from gopray.sources.parquet import parquet_shards
from gopray.sources.recordings import recording_shards
from gopray.sources.shard import Selection, Shard

TABLE_SUFFIXES = (".parquet", ".arrow", *MANIFEST_SUFFIXES)
METADATA = ("metadata.csv", "metadata.jsonl", "metadata.parquet")
COMMON_VOICE_SPLITS = ("train.tsv", "dev.tsv", "test.tsv")
KINDS = (
    "a Hub dataset (owner/name), a manifest (CSV, TSV or JSON Lines), a Parquet file, or a folder: "
    "of recordings with a .txt, .lab or TextGrid beside each, of Parquet files, from save_to_disk, "
    "an audiofolder, Kaldi's, Common Voice, LibriSpeech or TIMIT"
)


def find_shards(
    source: str, selection: Selection, splits_found: set[str | None]
) -> Iterator[Shard]:
    """`splits_found` gains the splits that are passed over without being opened."""
    # Not resolved: a manifest's audio lies beside it as named, even if that is a link.
    place = source.rstrip("/") if is_url(source) else os.path.abspath(source)
    is_file = suffix(place) in TABLE_SUFFIXES and not os.path.isdir(place)
    is_hub_name = HUB_NAME.fullmatch(source) and not is_file and not exists(place)
    if is_hub_name or (not is_url(place) and has_dataset_card(place)):
        files = dataset_files(source if is_hub_name else place, selection)
        if all(suffix(file) == ".parquet" for file, _ in files):
            splits_found.update(split for _, split in files)
            wanted = [own for own in files if not selection.splits or own[1] in selection.splits]
            return parquet_shards(wanted, selection)
        root = repository_of(files[0][0]) if is_hub_name else place
        return _folder_shards(root, sorted(file[len(root) + 1 :] for file, _ in files), selection)
    if not exists(place):
        raise GoprayError(f"{source} does not exist; a source is {KINDS}")
    if selection.config or selection.revision:
        raise GoprayError(f"--config and --revision are for Hub datasets, and {source} is not one")
    if is_file:
        return file_shards(place, split_in_name(os.path.basename(place)), selection)
    if suffix(place) in AUDIO_SUFFIXES and not os.path.isdir(place):
        raise GoprayError(
            f'{source} is one recording; use gopray check AUDIO "TEXT", or its folder'
        )
    if suffix(place) in (".xlsx", ".xls", ".ods", ".numbers"):
        raise GoprayError(f"{source} is a spreadsheet; save it as CSV UTF-8")
    if exists(f"{place}/wav.scp"):
        return kaldi_shards([place], selection)
    names = [] if os.path.isfile(place) else list_files(place)
    # A run that is kept among the recordings is no part of them.
    runs = tuple(name.removesuffix(RECORD) for name in names if name.endswith(f"/{RECORD}"))
    runs = tuple(run for run in runs if b'"gopray-run"' in read_bytes(f"{place}/{run}{RECORD}"))
    return _folder_shards(place, [name for name in names if not name.startswith(runs)], selection)


def file_shards(file: str, split: str | None, selection: Selection) -> Iterator[Shard]:
    if suffix(file) == ".parquet":
        return parquet_shards([(file, split)], selection)
    if suffix(file) == ".arrow":
        return arrow_shards(file, split, selection)
    return manifest_shards(file, selection, split)


def _folder_shards(folder: str, names: list[str], selection: Selection) -> Iterator[Shard]:
    def tables(own: list[str]) -> Iterator[Shard]:
        found = (file_shards(f"{folder}/{name}", split_in_name(name), selection) for name in own)
        return chain.from_iterable(found)

    def named(*wanted: str, depth: int = 99) -> list[str]:
        return [own for own in names if os.path.basename(own) in wanted and own.count("/") <= depth]

    if named(STATE, depth=1) and any(suffix(name) == ".arrow" for name in names):
        return saved_dataset_shards(folder, names, selection)
    if lists := named("wav.scp", depth=1):
        return kaldi_shards([f"{folder}/{os.path.dirname(name)}" for name in lists], selection)
    if any(name.endswith(TRANSCRIPT) for name in names):
        return librispeech_shards([f"{folder}/{name}" for name in names], selection)
    # Common Voice's validated.tsv repeats the rows of its splits.
    if lists := named(*METADATA) or named(*COMMON_VOICE_SPLITS, depth=0) or named("validated.tsv"):
        return tables(lists)
    lists = [name for name in names if "/" not in name and suffix(name) in MANIFEST_SUFFIXES]
    if lists := [name for name in lists if stem(name).lower() == "manifest"]:
        return tables(lists[:1])
    if shards := recording_shards(folder, names, selection):
        return shards
    if files := [name for name in names if suffix(name) == ".parquet"]:
        return parquet_shards([(f"{folder}/{own}", split_in_name(own)) for own in files], selection)
    raise GoprayError(f"cannot tell what {folder} holds; a source is {KINDS}")

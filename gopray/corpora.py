"""Corpora and runs, from Python."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from gopray.database import Connection, connect_to_run
from gopray.errors import GoprayError
from gopray.files import is_url
from gopray.pipeline.job import Job, score_corpus
from gopray.run import Run
from gopray.sources.shard import Selection
from gopray.stages import Options, Stages

if TYPE_CHECKING:
    from ray.data import Dataset


def score(
    sources: str | Path | Sequence[str | Path],
    out: str | Path,
    options: Options | None = None,
    *,
    split: str | Sequence[str] = (),
    limit: int | None = None,
    config: str | None = None,
    revision: str | None = None,
    columns: Mapping[str, str] | None = None,
    address: str | None = None,
    cpus: int | None = None,
    gpus: int | None = None,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Path | str:
    """`gopray score`. Returns the run's folder or URL. If Ray is already connected, it is used."""
    if limit is not None and limit < 1:
        raise GoprayError(f"limit must be at least 1, not {limit}")
    places = [sources] if isinstance(sources, str | Path) else sources
    splits = (split,) if isinstance(split, str) else tuple(split)
    selection = Selection(splits, limit, config, revision, dict(columns or {}))
    job = Job(
        [*map(str, places)], str(out), selection, options or Options(), None, address, cpus, gpus
    )
    folder = score_corpus(job, on_progress).folder
    return folder if is_url(folder) else Path(folder)


def score_dataset(
    dataset: "Dataset", options: Options | None = None, *, columns: Mapping[str, str] | None = None
) -> "Dataset":
    """Add the scoring stages to a Ray dataset, whose columns are recognised as a manifest's are.

    Each row gives one row: the columns of `utterances`, `words` with their `phones`, and for a
    reject its `reason` and `detail`.
    """
    from gopray.pipeline.datasets import add_stages

    return add_stages(dataset, Stages.resolve(options or Options()), columns or {})


def open_run(run: str | Path) -> Connection:
    """A DuckDB connection with the run's tables and the evaluation macros."""
    return connect_to_run(Run(run))

"""The files of a Hugging Face dataset, found by the rules of the `datasets` library."""

import re
from pathlib import Path

from gopray.errors import GoprayError, first_line
from gopray.files import read_text
from gopray.sources.shard import Selection

HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
GATED_ADVICE = " If it is gated or private, ask for access on the Hub, and set HF_TOKEN."


def has_dataset_card(folder: str) -> bool:
    """Whether a README says which files make up each config and split."""
    card = Path(folder, "README.md")
    return card.is_file() and bool(re.search(r"^configs:", read_text(card), re.MULTILINE))


def dataset_files(name: str, selection: Selection) -> list[tuple[str, str | None]]:
    """Each file with its split. A Hub address names the commit, so it cannot change."""
    import datasets

    datasets.logging.set_verbosity_error()
    datasets.disable_progress_bars()
    # Neither is needed to read the data, and each would call another host.
    datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False
    datasets.config.USE_PARQUET_EXPORT = False
    try:
        builder = datasets.load_dataset_builder(name, selection.config, revision=selection.revision)
    except Exception as error:
        place = "" if Path(name).exists() else " is not a file or folder, and as a Hub dataset it"
        cause = " ".join(str(error).split("Example of usage")[0].split()) or first_line(error)
        advice = GATED_ADVICE if re.search("gated|401|authenticat", cause, re.IGNORECASE) else ""
        raise GoprayError(f"{name}{place} cannot be read: {cause[:400]}{advice}") from error
    files: list[tuple[str, str | None]] = [
        (str(file), str(split))
        for split, split_files in (builder.config.data_files or {}).items()
        for file in split_files
    ]
    if not files:
        raise GoprayError(f"{name} has no data files")
    return files


def repository_of(file: str) -> str:
    """hf://datasets/OWNER/NAME@COMMIT, from the address of a file in it."""
    return "/".join(file.split("/")[:5])

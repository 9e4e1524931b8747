"""A Transformers checkpoint's files, in a local folder or on the Hugging Face Hub."""

import hashlib
import re
import sys
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

# It loads its parts when they are first used, which most workers never do.
import huggingface_hub as hub

from gopray.errors import GoprayError, first_line

# In order of preference. The second kind is read without running its pickle.
WEIGHT_PATTERNS = ("model*.safetensors", "pytorch_model*.bin")
ENCODER_FILES = ("model.safetensors", "config.json", "preprocessor_config.json")
COMMIT = re.compile("[0-9a-f]{40}")


@dataclass(frozen=True)
class Checkpoint:
    name: str
    revision: str | None = None

    @property
    def is_local(self) -> bool:
        return self.revision is None and Path(self.name).is_dir()

    def pinned(self) -> "Checkpoint":
        """The same files for every worker, whatever its directory or the Hub's next commit."""
        if self.is_local:
            return replace(self, name=str(Path(self.name).resolve()))
        if COMMIT.fullmatch(self.revision or ""):
            return self
        return replace(self, revision=self.settings_folder().name)

    def settings_folder(self) -> Path:
        """A folder with the JSON files, which are enough to refuse an unfit model."""
        return self._fetch(["*.json"], show_progress=False)

    def weight_files(self) -> list[Path]:
        # A commit cannot change, so once it is downloaded the Hub need not be asked again.
        if COMMIT.fullmatch(self.revision or ""):
            cached = [
                hub.try_to_load_from_cache(self.name, file, revision=self.revision)
                for file in ENCODER_FILES
            ]
            if all(isinstance(path, str) for path in cached):
                return [Path(str(cached[0]))]
        for pattern in WEIGHT_PATTERNS:
            folder = self._fetch(["*.json", pattern], show_progress=sys.stderr.isatty())
            if files := sorted(folder.glob(pattern)):
                return files
        raise GoprayError(f"{self.name} has no weights ({' or '.join(WEIGHT_PATTERNS)})")

    def _fetch(self, patterns: list[str], show_progress: bool) -> Path:
        if self.is_local:
            return Path(self.name)
        from huggingface_hub.utils.tqdm import disable_progress_bars

        try:
            with nullcontext() if show_progress else disable_progress_bars():
                folder = hub.snapshot_download(
                    self.name, revision=self.revision, allow_patterns=patterns
                )
        except Exception as error:
            raise GoprayError(
                f"the model {self.name} is not a folder, and the Hub did not give it: "
                f"{first_line(error)}"
            ) from error
        return Path(folder)


def digest(files: list[Path]) -> str:
    total = hashlib.sha256()
    for path in files:
        with path.open("rb") as stream:
            total.update(hashlib.file_digest(stream, "sha256").digest())
    return total.hexdigest()[:16]

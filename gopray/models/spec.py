"""Find and check a model without loading it, so that a bad one fails before any work."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gopray.audio import SAMPLE_RATE
from gopray.calibration import Calibration
from gopray.documents import read_document, read_json
from gopray.errors import GoprayError
from gopray.models.hub import Checkpoint, digest
from gopray.models.vocabulary import Vocabulary, map_vocabulary
from gopray.phones import Inventory

FORMAT_VERSION = 1
DEFAULT_NAME = "default"
DEFAULT_MODEL = Path(__file__).parent / DEFAULT_NAME
HEAD_SETTINGS, HEAD_WEIGHTS, CALIBRATION = "model.json", "head.safetensors", "calibration.json"
SCORER_WEIGHTS, TUNED_ENCODER = "scorer.safetensors", "encoder"


@dataclass(frozen=True)
class Head:
    """A phone head over some layers of an encoder, and perhaps a scorer."""

    layers: list[int]
    shape: dict[str, int]
    scorer_shape: dict[str, int] | None
    heard_margin: float
    # None for the default model, which each machine has in its own copy of the package.
    folder: Path | None

    @property
    def weights(self) -> Path:
        return (self.folder or DEFAULT_MODEL) / HEAD_WEIGHTS

    @property
    def scorer_weights(self) -> Path:
        return self.weights.with_name(SCORER_WEIGHTS)


@dataclass(frozen=True)
class ModelSpec:
    name: str
    # Differs between any two sets of weights; a calibration names the id that it was fitted for.
    id: str
    checkpoint: Checkpoint
    # Where the checkpoint lies on the machine that resolved it, its files, and its weights' size.
    folder: Path
    files: list[Path]
    weight_bytes: int
    output: Head | Vocabulary
    calibration: Calibration | None

    @property
    def inventory(self) -> Inventory:
        if isinstance(self.output, Head):
            return Inventory(heard_margin=self.output.heard_margin)
        return Inventory(self.output.phone_classes, self.output.tokens)

    @property
    def local_files(self) -> list[Path]:
        head = [self.output.weights] if isinstance(self.output, Head) and self.output.folder else []
        return head + ([self.folder] if self.checkpoint.revision is None else [])

    def fetch(self) -> Path:
        """The checkpoint's folder on this machine. The Hub's cache lets one worker download it,
        while the node's others wait."""
        is_here = all(file.exists() for file in self.files)
        return self.folder if is_here else self.checkpoint.weight_files()[0].parent

    def describe(self) -> dict[str, Any]:
        checkpoint = {"checkpoint": self.checkpoint.name, "revision": self.checkpoint.revision}
        return {"name": self.name, "id": self.id, **checkpoint}


def resolve_model(name: str | Path | None, calibration: str | Path | None = None) -> ModelSpec:
    """The default, a folder from `gopray train`, or a Transformers checkpoint (NAME[@REVISION])."""
    name = str(name or DEFAULT_NAME)
    folder = DEFAULT_MODEL if name == DEFAULT_NAME else Path(name)
    output: Head | Vocabulary
    if (folder / HEAD_SETTINGS).is_file():
        checkpoint, output = _read_head(folder)
        files = checkpoint.weight_files()
        model_id = head_id(folder)
    else:
        checkpoint = parse_checkpoint(name)
        output = _read_vocabulary(checkpoint)
        files = checkpoint.weight_files()
        model_id = digest(files)
    if calibration is None and (folder / CALIBRATION).is_file():
        calibration = folder / CALIBRATION
    return ModelSpec(
        name=name,
        id=model_id,
        checkpoint=checkpoint,
        folder=files[0].parent,
        files=[*files, *files[0].parent.glob("*.json")],
        weight_bytes=_weight_bytes(files),
        output=output,
        calibration=Calibration.load(Path(calibration), model_id) if calibration else None,
    )


def _weight_bytes(files: list[Path]) -> int:
    """Whisper's decoder, over half of its file, is never loaded."""
    size = sum(path.stat().st_size for path in files)
    return size // 2 if "decoder_layers" in read_json(files[0].with_name("config.json")) else size


def head_id(folder: Path) -> str:
    return digest(sorted(folder.glob("*.safetensors")))


def parse_checkpoint(name: str) -> Checkpoint:
    repository, _, revision = (name, "", "") if Path(name).is_dir() else name.partition("@")
    return Checkpoint(repository, revision or None).pinned()


def _read_head(folder: Path) -> tuple[Checkpoint, Head]:
    settings = read_document(folder / HEAD_SETTINGS, "model", FORMAT_VERSION)
    try:
        place = None if folder == DEFAULT_MODEL else folder.resolve()
        head = Head(
            settings["layers"],
            settings["head"],
            settings["scorer"],
            settings["heard_margin"],
            place,
        )
        if settings["is_encoder_tuned"]:
            return Checkpoint(str((folder / TUNED_ENCODER).resolve())), head
        return Checkpoint(**settings["encoder"]), head
    except (KeyError, TypeError) as error:
        raise GoprayError(f"the model in {folder} is damaged: {error}") from error


def _read_vocabulary(checkpoint: Checkpoint) -> Vocabulary:
    folder = checkpoint.settings_folder()
    if missing := [
        name
        for name in ("config.json", "vocab.json", "preprocessor_config.json")
        if not (folder / name).is_file()
    ]:
        raise GoprayError(f"{checkpoint.name} is not a CTC checkpoint: it has no {missing[0]}")
    config, tokens = read_json(folder / "config.json"), read_json(folder / "vocab.json")
    if not any(name.endswith("ForCTC") for name in config.get("architectures") or ()):
        raise GoprayError(f"{checkpoint.name} is not a CTC checkpoint; choose a phone-CTC model")
    if not all(isinstance(index, int) for index in tokens.values()):
        raise GoprayError(f"{checkpoint.name} has a vocabulary for each language; it needs one")
    rate = read_json(folder / "preprocessor_config.json").get("sampling_rate", SAMPLE_RATE)
    if rate != SAMPLE_RATE:
        raise GoprayError(f"{checkpoint.name} takes {rate} Hz audio; choose a 16 kHz model")
    size, blank = config.get("vocab_size", len(tokens)), config.get("pad_token_id", 0)
    return map_vocabulary(tokens, size, blank, checkpoint.name)

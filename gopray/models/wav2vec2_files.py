"""A wav2vec2 checkpoint, read without Transformers, which takes seconds to import."""

from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from gopray.documents import read_json
from gopray.errors import GoprayError

PREFIX = "wav2vec2."
# In Transformers' order of preference. A copy under any other name is not the model.
SAVED_AS = (
    *("model.safetensors", "model-*-of-*.safetensors"),
    *("pytorch_model.bin", "pytorch_model-*-of-*.bin"),
)
SETTINGS = {
    *("conv_kernel", "conv_stride", "feat_extract_norm", "do_stable_layer_norm", "layer_norm_eps"),
    *("num_attention_heads", "num_hidden_layers", "num_conv_pos_embedding_groups", "conv_bias"),
}
# The length and direction of a normalised weight, as PyTorch names them now and did before 2.1.
NEWER_NAMES = {
    "weight_g": "parametrizations.weight.original0",
    "weight_v": "parametrizations.weight.original1",
}


def can_pack(config: dict[str, Any]) -> bool:
    """Whether `Wav2Vec2Encoder` covers this config.json."""
    return bool(
        config.get("model_type") == "wav2vec2"
        and config.keys() >= SETTINGS
        and not (config.get("add_adapter") or config.get("adapter_attn_dim"))
        and config.get("hidden_act") == config.get("feat_extract_activation") == "gelu"
    )


class Wav2Vec2Files:
    def __init__(self, folder: Path, device: torch.device, dtype: torch.dtype) -> None:
        self.folder, self.device, self.dtype = folder, device, dtype
        self.config = read_json(folder / "config.json")
        self.normalize = read_json(folder / "preprocessor_config.json").get("do_normalize", True)
        files = next(filter(None, (sorted(folder.glob(own)) for own in SAVED_AS)), [])
        self.saved = {_name(key): own for file in files for key, own in _read(file).items()}

    def __getitem__(self, name: str) -> Tensor:
        if name not in self.saved:
            raise GoprayError(f"the checkpoint in {self.folder} lacks weights, such as {name}")
        # In two steps, since a GPU converts faster than its host.
        return self.saved[name].detach().to(self.device).to(self.dtype)

    def pair(self, layer: str) -> tuple[Tensor, Tensor]:
        return self[f"{layer}.weight"], self[f"{layer}.bias"]

    def normalised(self, layer: str) -> tuple[Tensor, Tensor]:
        length, direction = (self[f"{layer}.{own}"].float() for own in NEWER_NAMES.values())
        weight = direction * (length / direction.square().sum(dim=(0, 1)).sqrt())
        return weight.to(self.dtype), self[f"{layer}.bias"]


def _read(file: Path) -> dict[str, Tensor]:
    if file.suffix == ".safetensors":
        return safetensors.torch.load_file(file)
    return dict(torch.load(file, map_location="cpu", weights_only=True))


def _name(key: str) -> str:
    layer, dot, last = key.removeprefix(PREFIX).rpartition(".")
    return layer + dot + NEWER_NAMES.get(last, last)

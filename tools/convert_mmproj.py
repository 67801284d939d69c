#!/usr/bin/env python3
"""Convert the image and audio encoders of a Gemma 4 checkpoint to an mmproj GGUF, without torch.

The names, layouts and mix of types are those of llama.cpp's converter.
"""

from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf import GGMLQuantizationType as TensorType

import convert_model
from convert_model import Config, Floats, Model, UnsupportedError

SUFFIXES = (".weight", ".bias", ".input_min", ".input_max", ".output_min", ".output_max")
# The gguf package's table of names knows the encoders by other prefixes than the checkpoint's.
PREFIXES = {
    "model.audio_tower.": "conformer.",
    "model.vision_tower.encoder.": "vision_model.model.",
}


def encoder_settings(config: Config, kind: str) -> dict[str, Any]:
    encoder = config[f"{kind}_config"]
    settings = {
        "projector_type": f"gemma4{kind[0]}",
        "block_count": encoder["num_hidden_layers"],
        "embedding_length": encoder["hidden_size"],
        "feed_forward_length": encoder.get("intermediate_size", 4 * encoder["hidden_size"]),
        "projection_dim": config["text_config"]["hidden_size"],
        "attention.head_count": encoder["num_attention_heads"],
        "attention.layer_norm_epsilon": float(encoder["rms_norm_eps"]),
    }
    if kind == "vision":
        settings |= {"patch_size": encoder["patch_size"], "image_size": 224}  # the last is unused
        settings |= {"image_mean": [0.0] * 3, "image_std": [1.0] * 3}
    else:
        settings["num_mel_bins"] = 128
    return {f"has_{kind}_encoder": True} | {f"{kind}.{key}": v for key, v in settings.items()}


def convert_tensor(config: Config, name: str, values: Floats) -> tuple[str, Floats]:
    for old, new in PREFIXES.items():
        name = name.replace(old, new)
    name = name.replace(".linear.weight", ".weight")
    if name.endswith(".per_dim_scale"):
        values = np.logaddexp(np.float32(0), values)  # softplus
    elif ".depthwise_conv1d." in name:
        values = values.squeeze(1)
    elif ".patch_embedder.input_proj." in name:
        side = config["vision_config"]["patch_size"]
        values = np.moveaxis(values.reshape(-1, side, side, 3), 3, 1).copy()  # a plane per colour
    return name if name.endswith(SUFFIXES) else f"{name}.weight", values


def load(checkpoint: Path, name: str) -> Model:
    config = convert_model.read_json(checkpoint / "config.json")
    if config["model_type"] != "gemma4":
        raise UnsupportedError(f"the model type is {config['model_type']}, not gemma4")
    kinds = [kind for kind in ("vision", "audio") if config.get(f"{kind}_config")]
    settings: dict[str, Any] = {}
    tensors = {}
    for kind in kinds:
        settings |= encoder_settings(config, kind)
    n_blocks = max((settings[f"{kind}.block_count"] for kind in kinds), default=0)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.MMPROJ, n_blocks)
    for source, values in convert_model.read_tensors(checkpoint, encoders=True):
        source, values = convert_tensor(config, source, values)
        target = names.get_name(source, try_suffixes=SUFFIXES)
        if target is None:
            raise UnsupportedError(f"the tensor {source} has no GGUF name")
        tensors[target] = values
    if not tensors:
        raise UnsupportedError(f"{checkpoint} has no safetensors file with an encoder")
    return Model("clip", name, settings, tensors, checkpoint)


def tensor_type(name: str, values: Floats, file_type: str) -> TensorType:
    if name == "v.patch_embd.weight" and file_type == "F16":
        return TensorType.F16
    if name == "a.input_projection.weight" or ".conv_dw." in name:
        return TensorType.F32
    return convert_model.tensor_type(name, values, file_type)


def write(model: Model, path: Path, file_type: str) -> None:
    writer = convert_model.start_file(model, path, file_type)
    writer.add_type(gguf.GGUFType.MMPROJ)
    for name, values in model.tensors.items():
        kind = tensor_type(name, values, file_type)
        writer.add_tensor(name, gguf.quantize(values, kind), raw_dtype=kind)
    convert_model.finish_file(writer)


if __name__ == "__main__":
    convert_model.main(__doc__, load, write)

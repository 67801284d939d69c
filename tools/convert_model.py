#!/usr/bin/env python3
"""Convert a Hugging Face checkpoint (safetensors) to GGUF, without torch.

It knows the text models that junco runs, with byte-level BPE tokenizers or Gemma 4's, and lays them
out as llama.cpp's converter does. K-quants need llama.cpp's llama-quantize on the F16 file.
convert_mmproj.py converts the image and audio encoders.
"""

import argparse
import json
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf import GGMLQuantizationType as TensorType
from gguf.utility import SafetensorsLocal
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Config = dict[str, Any]

ARCHITECTURES = {
    "gemma4_text": gguf.MODEL_ARCH.GEMMA4,
    "llama": gguf.MODEL_ARCH.LLAMA,
    "qwen2": gguf.MODEL_ARCH.QWEN2,
    "qwen3": gguf.MODEL_ARCH.QWEN3,
    "qwen3_5_text": gguf.MODEL_ARCH.QWEN35,
}
FILE_TYPES = {
    "F32": gguf.LlamaFileType.ALL_F32,
    "F16": gguf.LlamaFileType.MOSTLY_F16,
    "BF16": gguf.LlamaFileType.MOSTLY_BF16,
    "Q8_0": gguf.LlamaFileType.MOSTLY_Q8_0,
    "Q4_0": gguf.LlamaFileType.MOSTLY_Q4_0,
}
# GGUF stores a name for the pre-tokenizer, where tokenizer.json stores its pattern.
SPLIT_PATTERNS = {
    "llama-bpe": r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    "qwen2": r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    "qwen35": r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}"
    r"| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
}
MTP_NAMES = {
    "mtp.fc": "eh_proj",
    "mtp.pre_fc_norm_embedding": "enorm",
    "mtp.pre_fc_norm_hidden": "hnorm",
    "mtp.norm": "shared_head_norm",
}
ENCODER_TENSOR = re.compile(r"model\.(visual|vision_tower|audio_tower|embed_vision|embed_audio)\.")
# Special tokens that published files leave visible, for parsers of thoughts and tool calls.
GEMMA4_TAG = re.compile(r'<\|?(channel|tool_call|tool_response|")\|?>')


class UnsupportedError(Exception):
    """The checkpoint is of a kind that this converter does not know."""


@dataclass
class Model:
    """A converted model in memory, which tests may alter before they write it."""

    architecture: str
    name: str
    settings: dict[str, Any]  # GGUF keys, less the "architecture." in front
    tensors: dict[str, Floats]  # by GGUF name; a row is the last axis
    checkpoint: Path  # where the tokenizer is


def read_json(path: Path) -> Config:
    content: Config = json.loads(path.read_text(encoding="utf-8"))
    return content


def read_tensors(checkpoint: Path, *, encoders: bool = False) -> Iterator[tuple[str, Floats]]:
    """The text model's tensors, or the encoders'."""
    for path in sorted(checkpoint.glob("*.safetensors")):
        with SafetensorsLocal(path) as tensors:
            for name, tensor in tensors.items():
                if bool(ENCODER_TENSOR.match(name)) == encoders:
                    values = gguf.dequantize(tensor.mmap_bytes(), TensorType[tensor.dtype])
                    yield name, np.array(values, np.float32).reshape(tensor.shape or 1)


def head_size(config: Config) -> int:
    return int(config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"])


def rope_settings(config: Config) -> Config:
    """transformers 5 keeps them in one table; older checkpoints have two keys."""
    old = {"rope_theta": config.get("rope_theta", 1e4), **(config.get("rope_scaling") or {})}
    rope: Config = config.get("rope_parameters") or old
    if "sliding_attention" in rope:  # Gemma 4 has a table for each kind of layer
        rope = rope["sliding_attention"]
    kind = rope.get("rope_type", rope.get("type", "default"))
    if kind not in ("default", "llama3"):
        raise UnsupportedError(f"RoPE scaling of the kind {kind!r} is not supported")
    return rope


def llama3_rope_divisors(config: Config) -> Floats:
    """What each rotary frequency is divided by: 1 for short waves, `factor` for long ones."""
    rope, size = rope_settings(config), head_size(config)
    waves = 2 * math.pi * rope["rope_theta"] ** (np.arange(0, size, 2) / size)
    turns = rope["original_max_position_embeddings"] / waves
    low, high = rope["low_freq_factor"], rope["high_freq_factor"]
    blend = np.clip((turns - low) / (high - low), 0, 1)
    return np.asarray(1 / ((1 - blend) / rope["factor"] + blend), np.float32)


def common_settings(config: Config) -> dict[str, Any]:
    rope, size = rope_settings(config), head_size(config)
    return {
        "block_count": config["num_hidden_layers"],
        "context_length": config["max_position_embeddings"],
        "embedding_length": config["hidden_size"],
        "feed_forward_length": config["intermediate_size"],
        "attention.head_count": config["num_attention_heads"],
        "attention.head_count_kv": config["num_key_value_heads"],
        "attention.key_length": size,
        "attention.value_length": size,
        "attention.layer_norm_rms_epsilon": float(config["rms_norm_eps"]),
        "rope.freq_base": float(rope["rope_theta"]),
        "rope.dimension_count": int(size * rope.get("partial_rotary_factor", 1)),
    }


def qwen35_settings(config: Config, n_mtp_blocks: int) -> dict[str, Any]:
    settings = {
        "block_count": config["num_hidden_layers"] + n_mtp_blocks,
        "full_attention_interval": config["layer_types"].index("full_attention") + 1,
        "rope.dimension_sections": [*rope_settings(config)["mrope_section"], 0],
        "ssm.conv_kernel": config["linear_conv_kernel_dim"],
        "ssm.state_size": config["linear_key_head_dim"],
        "ssm.group_count": config["linear_num_key_heads"],
        "ssm.time_step_rank": config["linear_num_value_heads"],
        "ssm.inner_size": config["linear_value_head_dim"] * config["linear_num_value_heads"],
    }
    return settings | ({"nextn_predict_layers": n_mtp_blocks} if n_mtp_blocks else {})


def gemma4_global_head_size(config: Config) -> int:
    """Published checkpoints have a key for it; transformers 5 saves it with each global layer."""
    layers = config.get("per_layer_config", {}).values()
    return int(config.get("global_head_dim") or next(iter(layers))["head_dim"])


def gemma4_rope_divisors(config: Config) -> Floats:
    """Global layers turn only their first pairs. A huge divisor holds the others still."""
    n_pairs = gemma4_global_head_size(config) // 2
    share = config["rope_parameters"]["full_attention"]["partial_rotary_factor"]
    return np.where(np.arange(n_pairs) < int(share * n_pairs), 1, 1e30).astype(np.float32)


def gemma4_settings(config: Config) -> dict[str, Any]:
    if not config["hidden_size_per_layer_input"] or config.get("enable_moe_block"):
        raise UnsupportedError("of the Gemma 4 models, only E2B and E4B are supported")
    settings = {
        "attention.sliding_window": config["sliding_window"],
        "attention.sliding_window_pattern": [t != "full_attention" for t in config["layer_types"]],
        "attention.shared_kv_layers": config["num_kv_shared_layers"],
        "embedding_length_per_layer_input": config["hidden_size_per_layer_input"],
        "final_logit_softcapping": float(config["final_logit_softcapping"]),
        "rope.freq_base": float(config["rope_parameters"]["full_attention"]["rope_theta"]),
        "rope.freq_base_swa": float(rope_settings(config)["rope_theta"]),
    }
    for key in "attention.key_length", "attention.value_length", "rope.dimension_count":
        settings |= {key: gemma4_global_head_size(config), f"{key}_swa": head_size(config)}
    if config["use_double_wide_mlp"]:
        width, n_shared = config["intermediate_size"], config["num_kv_shared_layers"]
        n_own = config["num_hidden_layers"] - n_shared
        settings["feed_forward_length"] = [width] * n_own + [2 * width] * n_shared
    return settings


def transpose_groups(values: Floats, axis: int, shape: tuple[int, ...]) -> Floats:
    """Views `axis` as `shape`, which is (..., a, b, run), and makes it (..., b, a, run)."""
    split = values.reshape(*values.shape[:axis], *shape, *values.shape[axis + 1 :])
    run = axis + len(shape) - 1
    return split.swapaxes(run - 2, run - 1).reshape(values.shape)


def convert_llama_tensor(config: Config, name: str, values: Floats) -> tuple[str, Floats]:
    """GGUF's llama rotates adjacent pairs, where transformers pairs the halves of a head."""
    if ".q_proj." in name or ".k_proj." in name:
        values = transpose_groups(values, 0, (-1, 2, head_size(config) // 2, 1))
    return name, values


def convert_delta_tensor(config: Config, name: str, values: Floats) -> tuple[str, Floats]:
    """GGUF's value head j reads key head j mod n_keys; the checkpoint's reads j div group."""
    n_keys = config["linear_num_key_heads"]
    heads = (n_keys, config["linear_num_value_heads"] // n_keys, -1)
    if ".conv1d." in name:
        values = values.squeeze(1)
    if ".conv1d." in name or ".in_proj_qkv." in name:
        queries_and_keys, rest = np.split(values, [2 * n_keys * config["linear_key_head_dim"]])
        return name, np.concatenate([queries_and_keys, transpose_groups(rest, 0, heads)])
    if ".norm." in name:
        return name, values
    values = transpose_groups(values, 1 if ".out_proj." in name else 0, heads)
    if name.endswith(".A_log"):
        values = -np.exp(values)
    return name.replace(".dt_bias", ".dt_proj.bias"), values


def convert_qwen35_tensor(config: Config, name: str, values: Floats) -> tuple[str, Floats]:
    if ".linear_attn." in name:
        return convert_delta_tensor(config, name, values)
    if "norm" in name:
        values = values + np.float32(1)  # the checkpoint multiplies by 1 + w
    n_layers = config["num_hidden_layers"]
    stem = name.removesuffix(".weight")
    if stem in MTP_NAMES:
        return f"blk.{n_layers}.nextn.{MTP_NAMES[stem]}.weight", values
    return name.replace("mtp.layers.0", f"model.layers.{n_layers}"), values


def load(checkpoint: Path, name: str) -> Model:
    config = read_json(checkpoint / "config.json")
    config = config.get("text_config", config)
    if config["model_type"] not in ARCHITECTURES:
        known = ", ".join(ARCHITECTURES)
        raise UnsupportedError(f"the model type is {config['model_type']}, not one of {known}")
    architecture = ARCHITECTURES[config["model_type"]]
    names = gguf.get_tensor_name_map(architecture, config["num_hidden_layers"] + 1)
    settings, tensors = common_settings(config), {}
    if rope_settings(config).get("rope_type") == "llama3":
        tensors["rope_freqs.weight"] = llama3_rope_divisors(config)
    if architecture == gguf.MODEL_ARCH.GEMMA4:
        settings |= gemma4_settings(config)
        tensors["rope_freqs.weight"] = gemma4_rope_divisors(config)
    for source, values in read_tensors(checkpoint):
        source = source.replace("model.language_model.", "model.")
        if architecture == gguf.MODEL_ARCH.LLAMA:
            source, values = convert_llama_tensor(config, source, values)
        elif architecture == gguf.MODEL_ARCH.QWEN35:
            source, values = convert_qwen35_tensor(config, source, values)
        elif source.endswith(".layer_scalar"):
            source += ".weight"
        target = names.get_name(source, try_suffixes=(".weight", ".bias"))
        target = source if ".nextn." in source else target
        if target is None:
            raise UnsupportedError(f"the tensor {source} has no GGUF name")
        tensors[target] = values
    if "token_embd.weight" not in tensors:
        raise UnsupportedError(f"{checkpoint} has no safetensors file with the embedding")
    if architecture == gguf.MODEL_ARCH.QWEN35:
        settings |= qwen35_settings(config, sum(".nextn.eh_proj." in t for t in tensors))
    return Model(gguf.MODEL_ARCH_NAMES[architecture], name, settings, tensors, checkpoint)


def pre_tokenizer_name(tokenizer: Config) -> str:
    steps = (tokenizer["pre_tokenizer"] or {}).get("pretokenizers", [])
    kinds = [step["type"] for step in steps]
    if kinds == ["Digits", "ByteLevel"]:
        return "smollm"
    if kinds == ["Split", "ByteLevel"]:
        for name, pattern in SPLIT_PATTERNS.items():
            if steps[0]["pattern"].get("Regex") == pattern:
                return name
    raise UnsupportedError("the tokenizer is not a byte-level BPE of a known kind")


def add_tokenizer(writer: gguf.GGUFWriter, model: Model) -> None:
    tokenizer = read_json(model.checkpoint / "tokenizer.json")
    n_vocab = len(model.tensors["token_embd.weight"])
    tokens = [f"[PAD{i}]" for i in range(n_vocab)]
    kinds = [gguf.TokenType.UNUSED] * n_vocab
    for text, i in tokenizer["model"]["vocab"].items():
        tokens[i], kinds[i] = text, gguf.TokenType.NORMAL
    for added in tokenizer["added_tokens"]:
        control = added["special"] or re.fullmatch(r"<\|.*\|>", added["content"])
        tokens[added["id"]] = added["content"]
        kinds[added["id"]] = gguf.TokenType.CONTROL if control else gguf.TokenType.USER_DEFINED
    special = gguf.SpecialVocab(model.checkpoint, load_merges=True, n_vocab=n_vocab)
    if model.architecture == "gemma4":
        writer.add_tokenizer_model("gemma4")
        writer.add_token_scores([-1000.0] * n_vocab)  # a placeholder: the merges decide
        writer.add_add_space_prefix(False)
        special.add_special_token["bos"] = True
        for i, text in enumerate(tokens):
            if GEMMA4_TAG.fullmatch(text):
                kinds[i] = gguf.TokenType.USER_DEFINED
            elif re.fullmatch("<0x[0-9A-F]{2}>", text):
                kinds[i] = gguf.TokenType.BYTE
    else:
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(pre_tokenizer_name(tokenizer))
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    special.add_to_gguf(writer, quiet=True)


def start_file(model: Model, path: Path, file_type: str) -> gguf.GGUFWriter:
    """A writer that holds the settings."""
    writer = gguf.GGUFWriter(path, model.architecture)
    writer.add_name(model.name)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_file_type(FILE_TYPES[file_type])
    add: dict[type, Callable[[str, Any], None]] = {
        int: writer.add_uint32,
        float: writer.add_float32,
        bool: writer.add_bool,
        str: writer.add_string,
        list: writer.add_array,
    }
    for key, value in model.settings.items():
        add[type(value)](f"{model.architecture}.{key}", value)
    return writer


def finish_file(writer: gguf.GGUFWriter) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def is_matrix(name: str, values: Floats) -> bool:
    return values.ndim == 2 and "conv1d" not in name


def tensor_type(name: str, values: Floats, file_type: str) -> TensorType:
    if not is_matrix(name, values):
        return TensorType.F32
    if values.shape[1] % gguf.GGML_QUANT_SIZES[TensorType[file_type]][0] != 0:
        return TensorType.F16
    if file_type == "Q4_0" and name in ("token_embd.weight", "output.weight"):
        return TensorType.Q8_0  # the head loses the most from 4 bits
    return TensorType[file_type]


def write(model: Model, path: Path, file_type: str) -> None:
    writer = start_file(model, path, file_type)
    add_tokenizer(writer, model)
    for name, values in model.tensors.items():
        kind = tensor_type(name, values, file_type)
        writer.add_tensor(name, gguf.quantize(values, kind), raw_dtype=kind)
    finish_file(writer)


def main(
    description: str | None,
    load: Callable[[Path, str], Model],
    write: Callable[[Model, Path, str], None],
) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("checkpoint", type=Path, help="folder with config.json and *.safetensors")
    parser.add_argument("output", type=Path)
    parser.add_argument("--type", choices=list(FILE_TYPES), default="Q8_0")
    args = parser.parse_args()
    try:
        write(load(args.checkpoint, args.checkpoint.resolve().name), args.output, args.type)
    except (UnsupportedError, OSError) as error:
        parser.exit(1, f"{parser.prog}: {error}\n")


if __name__ == "__main__":
    main(__doc__, load, write)

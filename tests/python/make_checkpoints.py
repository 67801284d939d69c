"""Writes tiny random checkpoints with transformers, each with its logits on one prompt.

It runs in the environment that has torch: make_checkpoints.py FOLDER ID...
"""

import sys
from pathlib import Path

import numpy as np
import torch
import transformers
from safetensors.torch import save_file

# The vocabulary is odd, so that the head has a tail whatever the kernels' tile size.
COMMON = {
    "vocab_size": 331,
    "hidden_size": 192,
    "intermediate_size": 320,
    "num_hidden_layers": 3,
    "num_attention_heads": 6,
    "num_key_value_heads": 2,
    "max_position_embeddings": 1024,
    "bos_token_id": None,
    "eos_token_id": 257,
}
QWEN35 = {
    "num_hidden_layers": 8,
    "head_dim": 256,
    "num_attention_heads": 4,
    "linear_num_key_heads": 2,
    "linear_key_head_dim": 128,
    "linear_value_head_dim": 128,
    "rope_parameters": {
        "rope_type": "default",
        "rope_theta": 1e7,
        "partial_rotary_factor": 0.25,
        "mrope_section": [11, 11, 10],
        "mrope_interleaved": True,
    },
}
# The original context is short, so that kept, blended and divided frequencies all matter.
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 5e5,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 128,
}
MODELS = {
    "llama": ("llama", {"tie_word_embeddings": True, "rms_norm_eps": 1e-5}),
    "llama3": ("llama", {"head_dim": 64, "rope_parameters": LLAMA3_ROPE}),
    "qwen2": ("qwen2", {"num_attention_heads": 3, "num_key_value_heads": 1}),
    "qwen3": ("qwen3", {"head_dim": 128, "tie_word_embeddings": True}),
    "qwen35-tied": (
        "qwen3_5_text",
        QWEN35 | {"linear_num_value_heads": 2, "tie_word_embeddings": True},
    ),
    "qwen35": ("qwen3_5_text", QWEN35 | {"linear_num_value_heads": 6}),
    "qwen35-mtp": ("qwen3_5_text", QWEN35 | {"linear_num_value_heads": 4}),
}


def randomise(name, weights):
    """The default initialisation is too gentle: with unit norms, zero biases and tiny matrices,
    a wrong engine could pass."""
    if name.endswith("dt_bias"):
        weights.normal_(-3, 1)  # slow decay, so that the recurrent state remembers
    elif name.endswith("A_log"):
        weights.uniform_(-1, 1)
    elif weights.ndim == 1:
        weights.add_(0.2 * torch.randn_like(weights))
    else:
        weights.normal_(0, weights.shape[-1] ** -0.5)


def mtp_block(model):
    """transformers has no such module, and text generation must ignore it."""
    width = model.config.hidden_size
    shapes = {f"layers.0.{name}": w.shape for name, w in model.model.layers[3].named_parameters()}
    shapes["fc.weight"] = (width, 2 * width)
    for name in "norm", "pre_fc_norm_embedding", "pre_fc_norm_hidden":
        shapes[f"{name}.weight"] = (width,)
    return {f"mtp.{name}": torch.randn(shape) for name, shape in shapes.items()}


@torch.no_grad()
def main():
    ids = torch.tensor([[int(word) for word in sys.argv[2:]]])
    for name, (kind, settings) in MODELS.items():
        folder = Path(sys.argv[1]) / name
        torch.manual_seed(1)
        config = transformers.AutoConfig.for_model(kind, **(COMMON | settings))
        model = transformers.AutoModelForCausalLM.from_config(
            config, dtype=torch.float32, attn_implementation="eager"
        ).eval()
        for parameter in model.named_parameters():
            randomise(*parameter)
        model.save_pretrained(folder)
        if name.endswith("-mtp"):
            save_file(mtp_block(model), folder / "mtp.safetensors")
        np.save(folder / "logits.npy", model(ids).logits[0].numpy())


if __name__ == "__main__":
    main()

"""Writes a tiny random Qwen3.5 with an MTP block, and what transformers drafts with that.

It runs in the environment that has torch: make_mtp.py FOLDER ID...
"""

import sys
from pathlib import Path

import numpy as np
import torch
import transformers
from safetensors.torch import load_file, save_file
from transformers.cache_utils import MtpCache
from transformers.modeling_layers import MtpModel

from make_checkpoints import COMMON, QWEN35, mtp_block, randomise

N_GENERATED, DEPTH = 24, 3
SETTINGS = {
    "num_hidden_layers": 4,
    "linear_num_value_heads": 4,
    "num_mtp_layers": 1,
    "mtp_layer_types": ["full_attention"],
    "eos_token_id": None,
}


def write_checkpoint(folder):
    config = transformers.AutoConfig.for_model("qwen3_5_text", **(COMMON | QWEN35 | SETTINGS))
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.float32)
    block = {name: torch.zeros_like(weights) for name, weights in mtp_block(model).items()}
    for parameter in [*model.named_parameters(), *block.items()]:
        randomise(*parameter)
    model.save_pretrained(folder)
    path = folder / "model.safetensors"
    save_file(load_file(path) | block, path, metadata={"format": "pt"})


def generate(model, prompt):
    """The ids, and by the number of ids before it, the logits of each draft that `use_mtp` made."""
    drafts, forward = {}, MtpModel.forward

    def watched(self, **arguments):
        result = forward(self, **arguments)
        drafts[arguments["full_input_ids"].shape[1]] = result[1][0, 0].numpy()
        return result

    MtpModel.forward = watched
    ids = model.generate(prompt, use_mtp=True, do_sample=False, max_new_tokens=N_GENERATED)
    MtpModel.forward = forward
    return ids, drafts


def draft_deeper(model, block, ids):
    """`use_mtp` makes one draft for each block, so this gives the block its own state back."""
    states = model.model(ids[:, :-1]).last_hidden_state
    outputs = []
    hook = block.layers[0].register_forward_hook(lambda _, __, output: outputs.append(output))
    for _ in range(DEPTH):
        draft, logits, _ = block(
            input_ids=ids[:, 1:],
            last_hidden_states=states,
            attention_mask=None,
            position_ids=torch.arange(1, ids.shape[1]).expand(3, 1, -1),
            mtp_cache=MtpCache(config=model.config.get_mtp_config()),
        )
        ids = torch.cat([ids, draft], dim=1)
        states = torch.cat([states, outputs[-1][:, -1:]], dim=1)
    hook.remove()
    return logits[0, 0].numpy()


@torch.no_grad()
def main():
    folder = Path(sys.argv[1])
    torch.manual_seed(1)
    write_checkpoint(folder)
    model = transformers.AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.float32, attn_implementation="eager"
    ).eval()
    ids, drafts = generate(model, torch.tensor([[int(word) for word in sys.argv[2:]]]))
    block = MtpModel.from_pretrained(model)
    np.savez(
        folder / "drafts.npz",
        ids=ids[0].numpy(),
        lengths=list(drafts),
        first=list(drafts.values()),
        depth=DEPTH,
        deeper=[draft_deeper(model, block, ids[:, :length]) for length in drafts],
    )


if __name__ == "__main__":
    main()

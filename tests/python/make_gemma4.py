"""Writes tiny random Gemma 4 checkpoints with transformers, each with what it makes of some inputs.

It runs in the environment that has torch: make_gemma4.py FOLDER. tiny_gemma4.py puts the inputs in
that folder, and reads the results.
"""

import pickle
import re
import sys
from pathlib import Path

import torch
import transformers
from safetensors.torch import save_file
from torch.nn.utils.rnn import pad_sequence
from transformers.models.gemma4.modeling_gemma4 import Gemma4ClippableLinear

from make_checkpoints import randomise

SLIDING, GLOBAL = "sliding_attention", "full_attention"
# The first has the real models' head sizes. The caps are low, so that they bend ordinary logits.
MODELS = {
    "gemma4-e2b": {
        "text": {
            "hidden_size": 192,
            "intermediate_size": 160,
            "use_double_wide_mlp": True,
            "layer_types": [SLIDING, SLIDING, GLOBAL] * 3,
            "num_kv_shared_layers": 3,
            "num_key_value_heads": 1,
            "head_dim": 256,
            "global_head_dim": 512,
            "sliding_window": 24,
            "hidden_size_per_layer_input": 64,
            "final_logit_softcapping": 4.0,
        },
        "vision": {"hidden_size": 128, "intermediate_size": 224, "num_attention_heads": 2},
        "audio": {"hidden_size": 256, "output_proj_dims": 160, "num_attention_heads": 2},
    },
    "gemma4-e4b": {
        "text": {
            "hidden_size": 160,
            "intermediate_size": 320,
            "layer_types": [SLIDING, GLOBAL] * 4,
            "num_kv_shared_layers": 4,
            "num_key_value_heads": 2,
            "head_dim": 64,
            "global_head_dim": 128,
            "sliding_window": 45,
            "hidden_size_per_layer_input": 32,
            "final_logit_softcapping": 6.0,
        },
        "vision": {"hidden_size": 192, "intermediate_size": 160, "num_attention_heads": 3},
        "audio": {"hidden_size": 128, "output_proj_dims": 224, "num_attention_heads": 2},
    },
}
MEDIA_TOKENS = {
    "boi_token": "<|image>",
    "image_token": "<|image|>",
    "eoi_token": "<image|>",
    "boa_token": "<|audio>",
    "audio_token": "<|audio|>",
    "eoa_token": "<audio|>",
    "video_token": "<|video|>",
}
LONGEST_CLIP = 480_000


class Processor(transformers.Gemma4Processor):
    """Does without a video processor, which would need torchvision."""

    def check_argument_for_proper_class(self, name, argument):
        if name != "video_processor":
            super().check_argument_for_proper_class(name, argument)


def make_processor(inputs):
    tokenizer = transformers.GemmaTokenizer(
        {text: i for i, text in enumerate(inputs["tokens"])},
        inputs["merges"],
        extra_special_tokens=MEDIA_TOKENS,
    )
    tokenizer.add_tokens(inputs["special_tokens"], special_tokens=True)
    tokenizer.chat_template = inputs["template"]
    extractors = transformers.Gemma4AudioFeatureExtractor(), transformers.Gemma4ImageProcessorPil()
    return Processor(*extractors, tokenizer, None, inputs["template"])


def make_config(settings, tokenizer):
    text, vision = settings["text"], settings["vision"]
    ids = {f"{key}_id": tokenizer.convert_tokens_to_ids(t) for key, t in MEDIA_TOKENS.items()}
    ids["eoa_token_index"] = ids.pop("eoa_token_id")
    return transformers.Gemma4Config(
        text_config=transformers.Gemma4TextConfig(
            **text,
            num_hidden_layers=len(text["layer_types"]),
            num_attention_heads=4,
            vocab_size=len(tokenizer),
            vocab_size_per_layer_input=len(tokenizer),
        ),
        vision_config=transformers.Gemma4VisionConfig(
            **vision,
            num_hidden_layers=2,
            num_key_value_heads=vision["num_attention_heads"],
            use_clipped_linears=True,
        ),
        audio_config=transformers.Gemma4AudioConfig(**settings["audio"], num_hidden_layers=2),
        **ids,
    )


def randomise_model(model, tokens):
    for name, weights in model.named_parameters():
        randomise(name, weights)
        if name.endswith("q_norm.weight"):
            # Nothing else scales the scores. Sharper ones make the deep text model chaotic.
            weights *= (2 if "vision" in name else 1) * len(weights) ** -0.5
        elif name.endswith("per_dim_scale"):
            weights.normal_(0.3, 1)
        elif name.endswith("position_embedding_table"):
            weights.normal_(0, 0.3)
        elif name.endswith("embed_tokens_per_layer.weight"):
            weights *= model.config.text_config.num_hidden_layers**0.5
    for layer in model.model.language_model.layers:
        layer.layer_scalar.uniform_(0.3, 0.8)
    model.model.language_model.norm.weight *= 2  # makes up for the weak logits below
    # Markers and bytes get weak logits, so that a greedy reply is text that can join a history.
    model.get_input_embeddings().weight[[bool(re.fullmatch("<.+>", t)) for t in tokens]] *= 0.3


def round_encoders(model):
    """Moves their matrices to values that F16, BF16 and Q8_0 all hold exactly."""
    for name, weights in model.named_parameters():
        if weights.ndim == 2 and "language_model" not in name:
            blocks = weights.view(-1, 32)
            step = blocks.abs().amax(dim=1, keepdim=True) / 127
            blocks.copy_((blocks / step).round() * step.log2().round().exp2())


def set_bounds(model, batch, *, share_inputs):
    """Gives each clipped matrix bounds that cut 1 to 5% of its values at each end.

    Matrices that read the same input have equal bounds for it only with `share_inputs`.
    """

    def fit(module, side, values, shares):
        getattr(module, f"{side}_min").copy_(values.quantile(shares[0]))
        getattr(module, f"{side}_max").copy_(values.quantile(1 - shares[1]))

    def fit_both(module, arguments):
        inputs, outputs = torch.empty(2, 2).uniform_(0.01, 0.05)
        fit(module, "input", arguments[0], (0.02, 0.03) if share_inputs else inputs)
        clamped = arguments[0].clamp(module.input_min, module.input_max)
        fit(module, "output", module.linear(clamped), outputs)

    clipped = [module for module in model.modules() if isinstance(module, Gemma4ClippableLinear)]
    hooks = [module.register_forward_pre_hook(fit_both) for module in clipped]
    model(**batch)
    for hook in hooks:
        hook.remove()


def dead_tensors(model):
    """Some checkpoints have K and V for layers that read another's cache. They must go unused."""
    tensors = {}
    for i, layer in enumerate(model.model.language_model.layers):
        if layer.self_attn.is_kv_shared_layer:
            matrix = layer.self_attn.head_dim, model.config.text_config.hidden_size
            for name, shape in ("k_proj", matrix), ("v_proj", matrix), ("k_norm", matrix[:1]):
                prefix = f"model.language_model.layers.{i}.self_attn"
                tensors[f"{prefix}.{name}.weight"] = torch.randn(shape)
    return tensors


def cut_long_clips(parts):
    """transformers would drop all after the first 30 seconds."""
    for part in parts:
        if part["type"] == "audio":
            for start in range(0, len(part["samples"]), LONGEST_CLIP):
                yield part | {"samples": part["samples"][start : start + LONGEST_CLIP]}
        else:
            yield part


def prepare(processor, messages):
    """The model's arguments. Each medium is processed apart, since a call has only one budget."""
    text = processor.apply_chat_template(messages, add_generation_prompt=True)
    media = [part for message in messages for part in message["content"] if part["type"] != "text"]
    spans = re.split(r"(?<=<\|image\|>)|(?<=<\|audio\|>)", text)
    pieces = []
    for span, part in zip(spans, [*media, {}], strict=True):
        medium = {}
        if "pixels" in part:
            medium = {"images": [part["pixels"]], "max_soft_tokens": part["budget"] or 280}
        elif "samples" in part:
            medium = {"audio": [part["samples"]]}
        pieces.append(processor(text=span, **medium, add_special_tokens=False, return_tensors="pt"))
    batch = {"input_ids": torch.cat([piece["input_ids"] for piece in pieces], dim=1)}
    for key in "pixel_values", "image_position_ids", "input_features", "input_features_mask":
        if rows := [piece[key][0] for piece in pieces if key in piece]:
            padding = -1 if key == "image_position_ids" else 0
            batch[key] = pad_sequence(rows, batch_first=True, padding_value=padding)
    return batch


def converse(model, processor, turns, n_steps):
    """For each turn, the ids of the prompt and of the greedy reply, and the reply's logits."""
    messages, results = [], []
    for parts in turns:
        messages.append({"role": "user", "content": list(cut_long_clips(parts))})
        output = model.generate(
            **prepare(processor, messages),
            max_new_tokens=n_steps,
            do_sample=False,
            output_logits=True,
            return_dict_in_generate=True,
        )
        ids = output.sequences[0]
        results.append((ids.numpy(), torch.cat(output.logits).numpy()))
        reply = {"type": "text", "text": processor.decode(ids[-n_steps:])}
        messages.append({"role": "assistant", "content": [reply]})
    return results


def encode(model, batch):
    """The soft tokens of the batch's one image and one clip."""
    image = model.model.get_image_features(batch["pixel_values"], batch["image_position_ids"])
    audio = model.model.get_audio_features(batch["input_features"], batch["input_features_mask"])
    return {
        "image": image.pooler_output[0].numpy(),
        "audio": audio.pooler_output[audio.attention_mask].numpy(),
    }


@torch.no_grad()
def main():
    folder = Path(sys.argv[1])
    inputs = pickle.loads((folder / "inputs.pickle").read_bytes())
    processor = make_processor(inputs)
    ids = [processor.tokenizer.bos_token_id]
    ids += processor.tokenizer.encode(inputs["prompt"], add_special_tokens=False)
    plain = prepare(processor, [{"role": "user", "content": inputs["chats"]["plain"][0]}])
    for name, settings in MODELS.items():
        torch.manual_seed(1)
        config = make_config(settings, processor.tokenizer)
        model = transformers.Gemma4ForConditionalGeneration(config).eval()
        randomise_model(model, inputs["tokens"])
        if name == "gemma4-e4b":
            round_encoders(model)
        set_bounds(model, plain, share_inputs=name == "gemma4-e4b")
        model.save_pretrained(folder / name)
        processor.tokenizer.save_pretrained(folder / name)
        if name == "gemma4-e2b":
            save_file(dead_tensors(model), folder / name / "dead.safetensors")
        results = {
            "ids": ids,
            "logits": model(torch.tensor([ids])).logits[0].numpy(),
            "soft_tokens": encode(model, plain),
            "chats": {
                chat: converse(model, processor, turns, inputs["n_steps"])
                for chat, turns in inputs["chats"].items()
            },
        }
        (folder / name / "results.pickle").write_bytes(pickle.dumps(results))


if __name__ == "__main__":
    main()

"""Exports a model as .litertlm with Google's litert-torch.

It runs in that package's environment: litertlm_export.py OUT [CHECKPOINT]. The checkpoint is that
of a ChatML model. Without one it is a tiny random Gemma 4 with both encoders.
"""

import json
import shutil
import sys
import tempfile
import types
from importlib import import_module
from importlib.machinery import ModuleSpec
from pathlib import Path

# LiteRT-LM always gives `content` as a list of parts, which most published templates do not take.
PARTS = (
    "{% if m.content is string %}{{ m.content }}{% else %}{% for part in m.content %}"
    "{% if part.type == 'text' %}{{ part.text }}{% else %}<|{{ part.type }}|>{% endif %}"
    "{% endfor %}{% endif %}"
)
MEDIA_TOKENS = {
    "boi_token": "<|image>",
    "image_token": "<|image|>",
    "eoi_token": "<image|>",
    "boa_token": "<|audio>",
    "audio_token": "<|audio|>",
    "eoa_token": "<audio|>",
}


def template(opening: str, closing: str, assistant: str) -> str:
    role = f"{{{{ '{assistant}' if m.role == 'assistant' else m.role }}}}"
    return (
        f"{{% for m in messages %}}{opening}{role}\n{PARTS}{closing}\n{{% endfor %}}"
        f"{{% if add_generation_prompt %}}{opening}{assistant}\n{{% endif %}}"
    )


def stand_in_for_tensorflow() -> None:
    """The exporter imports TensorFlow, without declaring it, for a schema that LiteRT also has."""
    for name in "tensorflow", "tensorflow.lite", "tensorflow.lite.python":
        sys.modules[name] = types.ModuleType(name)
        sys.modules[name].__spec__ = ModuleSpec(name, None, is_package=True)
        sys.modules[name].__path__ = []
    schema = import_module("ai_edge_litert.schema_py_generated")
    sys.modules["tensorflow.lite.python.schema_py_generated"] = schema


def copy_chatml(checkpoint: Path, folder: Path) -> None:
    for name in "config.json", "model.safetensors", "tokenizer.json":
        (folder / name).symlink_to(checkpoint / name)
    settings = json.loads((checkpoint / "tokenizer_config.json").read_text())
    settings["chat_template"] = template("<|im_start|>", "<|im_end|>", "assistant")
    settings["bos_token"] = None  # the template has it already
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))


def write_gemma4(folder: Path) -> None:
    torch, tokenizers, transformers = map(import_module, ("torch", "tokenizers", "transformers"))
    specials = ["<pad>", "<eos>", "<bos>", "<|turn>", "<turn|>", *MEDIA_TOKENS.values()]
    letters = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    names = specials + letters
    names += [f"w{i}" for i in range(320 - len(names))]
    core = tokenizers.Tokenizer(tokenizers.models.BPE({t: i for i, t in enumerate(names)}, []))
    core.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = tokenizers.decoders.ByteLevel()
    core.add_special_tokens(specials)
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=core,
        pad_token="<pad>",
        eos_token="<eos>",
        bos_token="<bos>",
        extra_special_tokens=MEDIA_TOKENS,
        chat_template=template("<|turn>", "<turn|>", "model"),
    ).save_pretrained(folder)
    processors = {
        "image_processor": {"image_processor_type": "Gemma4ImageProcessor"},
        "feature_extractor": {"feature_extractor_type": "Gemma4AudioFeatureExtractor"},
    }
    (folder / "processor_config.json").write_text(json.dumps(processors))

    # The exporter assumes a vision width of 768, and audio with one head and an output of 1536.
    config = transformers.Gemma4Config(
        text_config=transformers.Gemma4TextConfig(
            vocab_size=len(names),
            vocab_size_per_layer_input=len(names),
            hidden_size=64,
            hidden_size_per_layer_input=32,
            intermediate_size=128,
            num_hidden_layers=2,
            layer_types=["sliding_attention", "full_attention"],
            num_attention_heads=2,
            num_key_value_heads=1,
            head_dim=32,
            global_head_dim=64,
            initializer_range=0.2,
        ),
        vision_config=transformers.Gemma4VisionConfig(
            num_hidden_layers=1,
            intermediate_size=64,
            num_attention_heads=1,
            num_key_value_heads=1,
            position_embedding_size=128,
        ),
        audio_config=transformers.Gemma4AudioConfig(
            hidden_size=64, num_attention_heads=1, num_hidden_layers=1
        ),
        **{f"{key}_id": names.index(MEDIA_TOKENS[key]) for key in list(MEDIA_TOKENS)[:-1]},
        eoa_token_index=names.index(MEDIA_TOKENS["eoa_token"]),
    )
    torch.manual_seed(1)
    model = transformers.Gemma4ForConditionalGeneration(config)
    # Markers and bytes past ASCII get weak logits, so that a reply is text that can be compared.
    is_text = [name not in specials and name.isascii() for name in names]
    with torch.no_grad():
        model.get_input_embeddings().weight[[not it for it in is_text]] *= 0.05
        model.model.language_model.norm.weight.normal_()  # or each token would predict itself
    model.save_pretrained(folder)


def main() -> None:
    out, *checkpoint = map(Path, sys.argv[1:])
    with tempfile.TemporaryDirectory() as source, tempfile.TemporaryDirectory() as result:
        if checkpoint:
            copy_chatml(checkpoint[0], Path(source))
        else:
            write_gemma4(Path(source))
        stand_in_for_tensorflow()
        import_module("litert_torch.generative.export_hf.export").export(
            source,
            result,
            task="text_generation" if checkpoint else "multimodal_lm",
            prefill_lengths=[128],
            cache_length=1024,
            use_jinja_template=True,
        )
        (made,) = Path(result).glob("*.litertlm")
        shutil.move(made, out)


if __name__ == "__main__":
    main()

"""Tiny random Gemma 4 models with both encoders, the inputs they are tried on, and what
transformers made of those. make_gemma4.py is the half that needs torch.
"""

import functools
import hashlib
import pickle
import random
import string
from pathlib import Path

import numpy as np
import PIL.Image
import soundfile

import assets
import convert_mmproj
import convert_model
import samples
import shape_model
from engines import clip, picture, run, text

MODELS = ["gemma4-e2b", "gemma4-e4b"]
N_STEPS = 4
PROMPT = "".join(random.Random(1).choices(string.ascii_letters + " " * 8 + "\né", k=1100))
WORDS = ["▁the", "▁this", "▁is", "▁and", "▁what", "▁picture", "user", "model", "\n\n"]


def vocabulary():
    """The real vocabulary's markers and bytes at their ids, then a few words, then the media's."""
    markers = shape_model.GEMMA_CONTROLS | shape_model.GEMMA_TAGS
    tokens = [(markers | {107: "\n"}).get(i, f"<unused{i}>") for i in range(238)]
    tokens += [f"<0x{byte:02X}>" for byte in range(256)]
    tokens += ["▁", *map(chr, range(33, 127))]
    merges = list(dict.fromkeys((word[:i], word[i]) for word in WORDS for i in range(1, len(word))))
    tokens += [left + right for left, right in merges]
    tokens += shape_model.GEMMA_MEDIA.values()
    return {"tokens": tokens, "merges": merges, "special_tokens": list(markers.values())}


def media_as_minus_one(ids):
    """junco gives each medium's tokens some negative id, and transformers a placeholder's."""
    placeholders = [vocabulary()["tokens"].index(t) for t in ("<|image|>", "<|audio|>")]
    return np.where((ids < 0) | np.isin(ids, placeholders), -1, ids).tolist()


@functools.cache
def chats():
    """By name, the user's turns. Each turn is a list of parts."""
    photo = PIL.Image.open(samples.photo()).convert("RGB")
    pixels = np.asarray(photo)
    tower, strip = pixels[20:, 100:290], pixels[200:207]
    speech = soundfile.read(samples.speech(), dtype="float32")[0]
    long_speech = np.resize(speech, 480_000 + 20_321)
    # llama.cpp has its own ways to resize and to floor quiet mel bins: "plain" needs neither.
    fitted = np.asarray(photo.resize((480, 336)))
    hiss = np.random.default_rng(1).uniform(-0.5, 0.5, 16_000).astype(np.float32)
    return {
        "text": [[text(PROMPT[:150])], [text("and this?")]],
        "image": [[picture(pixels), text("what is this picture?")]],
        "largest-image": [[text("what is this?"), picture(pixels, 1120)]],
        "thin-image": [[picture(strip, 70)]],
        "audio": [[text("what is this?"), clip(speech)]],
        "shortest-audio": [[clip(speech[20_000:20_161])]],
        # Each number of frames, from one to four, in the last token.
        "clip-ends": [[clip(speech[20_000 : 20_050 + 160 * n]) for n in range(5, 9)]],
        "long-audio": [[clip(long_speech), text("what is this?")]],
        "mixed": [
            [text("this"), picture(pixels, 70), clip(speech), text("and"), picture(tower, 140)],
            [clip(speech[30_000:45_001]), picture(tower[::-1], 70), text("and this?")],
            [text("what is the picture?")],
        ],
        "plain": [[picture(fitted, 70), clip(hiss + speech[16_000:32_000]), text("what?")]],
    }


def version(*paths):
    return hashlib.sha256(b"".join(Path(path).read_bytes() for path in paths)).hexdigest()[:12]


@functools.cache
def checkpoints():
    script = Path(__file__).with_name("make_gemma4.py")

    def make(folder):
        inputs = vocabulary() | {"prompt": PROMPT, "chats": chats(), "n_steps": N_STEPS}
        inputs["template"] = assets.chat_template("gemma4_v5").read_text(encoding="utf-8")
        folder.mkdir()
        (folder / "inputs.pickle").write_bytes(pickle.dumps(inputs))
        run(assets.transformers_python(), script, folder)

    sources = __file__, script, script.with_name("make_checkpoints.py"), samples.__file__
    return assets.cached(f"checkpoints/tiny-gemma4-{version(*sources)}", make)


@functools.cache
def expected(name):
    """transformers' results: see make_gemma4.main()."""
    return pickle.loads((checkpoints() / name / "results.pickle").read_bytes())


def convert(converter, name, file_name, file_type):
    converters = version(convert_model.__file__, convert_mmproj.__file__)
    return assets.cached(
        f"models/{checkpoints().name}-{converters}/{file_name}-{file_type}.gguf",
        lambda path: converter.write(converter.load(checkpoints() / name, name), path, file_type),
    )


def model(name):
    return convert(convert_model, name, name, "F32")


def mmproj(name, file_type="F32"):
    return convert(convert_mmproj, name, f"mmproj-{name}", file_type)

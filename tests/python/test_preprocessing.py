"""Pixels to patches and samples to mel frames, against Pillow, soxr and transformers."""

import importlib
from pathlib import Path

import numpy as np
import pytest
import soundfile
from PIL import Image

import assets
import samples
from engines import Junco, run

RATE = 16000
RATES = [1000, 8000, 11025, 15999, 16001, 22050, 44100, 44101, 48000, 96000, 767999, 768000]
BUDGETS = [70, 140, 280, 560, 1120]
# The real photograph, cropped or stretched. The last two are scaled height first, and not at all.
SHAPES = [(640, 427), (427, 427), (33, 21), (4032, 3024), (9000, 9), (700, 4000), (912, 672)]
PICTURES = [(SHAPES[0], budget) for budget in BUDGETS] + [(shape, 280) for shape in SHAPES[1:]]
LENGTHS = [160, 161, 320, 321, 480, 481, 1280, 1281, 84800, 30 * RATE]


def dump(dtype, array, *arguments):
    output = Junco().run("tests/dump_media", *arguments, stdin=array.tobytes()).stdout
    return np.frombuffer(output, dtype)


def photo(size):
    with Image.open(samples.photo()) as image:
        if size[0] <= image.width and size[1] <= image.height:
            return np.asarray(image.crop((0, 0, *size)))
        return np.asarray(image.resize(size, Image.Resampling.NEAREST))


def speech(n_samples=None):
    clip, rate = soundfile.read(samples.speech(), dtype="float32")
    assert rate == RATE
    return np.resize(clip, n_samples or len(clip))


def resample(signal, rate):
    return dump(np.float32, signal.astype(np.float32), "resample", rate)


def assert_scaled_like_pillow(pixels, size):
    height, width, _ = pixels.shape
    expected = np.asarray(Image.fromarray(pixels).resize(size, Image.Resampling.BICUBIC))
    scaled = dump(np.uint8, pixels, "resize", width, height, *size)
    assert np.array_equal(scaled, expected.ravel()), f"{width} x {height} to {size}"


def test_any_scaling_gives_pillows_bytes():
    """Black and white noise overshoots at both ends, and shows every weight."""
    random = np.random.default_rng(1)
    for _ in range(200):
        width, height, *size = np.exp(random.uniform(0, 6.5, 4)).astype(int).tolist()
        assert_scaled_like_pillow(random.choice(np.uint8([0, 255]), (height, width, 3)), size)


@pytest.mark.parametrize(
    ("shape", "size"),
    [
        ((1, 65535), (48, 53760)),
        ((65535, 1), (53760, 48)),
        ((65535, 40), (3360, 48)),
        ((40, 65535), (48, 3360)),
        ((1, 1), (768, 768)),
        ((96, 200), (96, 48)),
        ((200, 96), (48, 96)),
        ((106, 116), (96, 96)),  # the last that is scaled width first
        ((106, 117), (96, 96)),
    ],
)
def test_extreme_scaling_gives_pillows_bytes(shape, size):
    pixels = np.random.default_rng(2).integers(0, 256, (*shape[::-1], 3), np.uint8)
    assert_scaled_like_pillow(pixels, size)


@pytest.mark.parametrize("rate", RATES)
def test_tones_of_the_pass_band_keep_their_size_and_time(rate):
    top = 0.9 * min(rate, RATE) / 2
    for hertz in np.linspace(0, top, 7):
        result = resample(np.cos(2 * np.pi * hertz / rate * np.arange(rate // 4)), rate)
        expected = np.cos(2 * np.pi * hertz / RATE * np.arange(len(result)))
        assert np.abs(result - expected)[1100:-1100].max() < 2e-5, f"{hertz} Hz"


@pytest.mark.parametrize("rate", [rate for rate in RATES if rate > RATE])
def test_tones_above_8_khz_leave_no_alias(rate):
    for hertz in np.minimum([8000, 8020, 8050, 8100, 9000, 15000, 33000, rate], rate / 2):
        tone = np.cos(2 * np.pi * hertz / rate * np.arange(rate // 8))
        assert np.abs(resample(tone, rate)[100:-100]).max() < 1.3e-5, f"{hertz} Hz"


@pytest.mark.slow
@pytest.mark.parametrize("rate", [8000, 11025, 22050, 44100, 44101, 48000, 192000])
def test_speech_is_resampled_as_soxr_does_it(rate, monkeypatch):
    monkeypatch.syspath_prepend(assets.pypi_package("soxr", "1.2.0"))
    soxr = importlib.import_module("soxr")
    recording = soxr.resample(speech(), RATE, rate, "VHQ")
    result, expected = resample(recording, rate), soxr.resample(recording, rate, RATE, "VHQ")
    assert len(result) == -(-len(recording) * RATE // rate)
    n = min(len(result), len(expected))
    # The two filters fall differently in the last tenth of the band.
    band = np.fft.rfftfreq(n, 1 / RATE) < 0.9 * min(rate, RATE) / 2
    ours, theirs = (np.fft.rfft(y[:n] * np.hanning(n))[band] for y in (result, expected))
    decibels = 20 * np.log10(np.linalg.norm(ours - theirs) / np.linalg.norm(theirs))
    print(f"difference: {decibels:.0f} dB")
    assert decibels < -90


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    """cases(name) is an input and what transformers made of it."""
    random = np.random.default_rng(3)
    sides = np.exp(random.uniform(0, np.log(65536), (100_000, 2))).astype(int)
    fits = np.column_stack([sides, random.integers(70, 1121, len(sides))]).tolist()
    # In these a side often comes to a whole number of tokens, give or take a rounding.
    ratios = [(1, 1), (4, 3), (10, 7), (7, 5), (14, 5), (35, 2), (1, 70), (280, 1), (1, 1120)]
    fits += [(a * k, b * k, n) for a, b in ratios for k in range(1, 59) for n in range(70, 1121, 2)]
    fits += [(a, b, n) for a in (1, 65535) for b in (1, 65535) for n in BUDGETS]
    inputs = {"fit": np.uint32(fits)}
    inputs |= {f"picture {budget} {shape}": photo(shape) for shape, budget in PICTURES}
    inputs |= {f"audio {n}": speech(n) for n in LENGTHS}
    inputs["audio silence"] = np.zeros(RATE, np.float32)
    inputs["audio noise"] = random.uniform(-1, 1, RATE).astype(np.float32)
    inputs["audio sweep"] = np.sin(np.pi / 2 / RATE * np.arange(RATE) ** 2).astype(np.float32)
    folder = tmp_path_factory.mktemp("media")
    np.savez(folder / "inputs.npz", **inputs)
    script = Path(__file__).with_name("run_processors.py")
    run(assets.transformers_python(), script, folder / "inputs.npz", folder / "outputs.npz")
    with np.load(folder / "outputs.npz") as outputs:
        yield lambda name: (inputs[name], outputs[name])


@pytest.mark.slow
def test_every_shape_gets_the_size_that_transformers_gives_it(cases):
    fits, expected = cases("fit")
    np.testing.assert_array_equal(dump(np.uint32, fits, "fit").reshape(-1, 2), expected)


@pytest.mark.slow
@pytest.mark.parametrize(("shape", "budget"), PICTURES)
def test_patches_have_the_bits_of_transformers(cases, shape, budget):
    pixels, expected = cases(f"picture {budget} {shape}")
    patches = dump(np.float32, pixels, "patches", *shape, budget).reshape(-1, 3, 16, 16)
    # transformers puts channels last, and leaves the step from [0, 1] to [-1, 1] to the model.
    expected = 2 * (expected.reshape(-1, 16, 16, 3).transpose(0, 3, 1, 2) - 0.5)
    np.testing.assert_array_equal(patches, expected)


@pytest.mark.slow
@pytest.mark.parametrize("name", [*LENGTHS, "silence", "noise", "sweep"])
def test_mel_frames_agree_with_transformers(cases, name):
    signal, expected = cases(f"audio {name}")
    frames = dump(np.float32, signal, "mel").reshape(-1, 128)
    assert frames.shape == expected.shape
    print(f"largest difference: {np.abs(frames - expected).max(initial=0):.1e}")
    np.testing.assert_allclose(frames, expected, rtol=0, atol=2e-6)

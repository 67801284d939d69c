"""Images and audio in `junco run`, on a tiny Gemma 4 with random weights."""

import json
import os
import re
import shlex
import signal
import subprocess

import numpy as np
import pytest
from PIL import Image

import test_media_files as files
from engines import Junco, run
from test_cli import chatting, outcome

junco = Junco()

SPEECH = (files.sound(40000, 1) * 32767).astype("<i2").tobytes()  # 2.5 s
FILES = {
    "a.png": files.PNG,
    "b.jpg": files.saved(files.picture().rotate(180), "JPEG"),
    "a.wav": files.wav(SPEECH),
    "b.wav": files.wav(SPEECH[:20000]),
    "blip.wav": files.wav(SPEECH[:200]),
    "cut.wav": files.wav(SPEECH)[:-2000],
    "nan.wav": files.wav(bytes(40000) + b"\xff" * 4, tag=3, bits=32),
}
# Few tokens keep the tests quick.
SMALL = ["--image-tokens", 70]
STEADY = [*SMALL, "--seed", 1, "-n", 12, "--ignore-eos"]


@pytest.fixture(scope="module")
def models(driver, tmp_path_factory):
    folder = tmp_path_factory.mktemp("gemma")
    for kind, name in ("gemma4", "tiny-E2B"), ("mmproj", "mmproj"), ("mmproj-other", "other"):
        run(driver("write_tiny_model"), kind, "quantised", folder / f"{name}.gguf")
    return folder


@pytest.fixture
def gemma(models):
    return models / "tiny-E2B.gguf"


@pytest.fixture(autouse=True)
def _among_the_files(tmp_path, monkeypatch):
    for name, data in FILES.items():
        (tmp_path / name).write_bytes(data)
    monkeypatch.chdir(tmp_path)


def reply(model, words, stdin=b""):
    return outcome(model, *SMALL, *shlex.split(words), stdin=stdin)


def test_every_file_and_their_order_reach_the_model(gemma):
    replies = [
        reply(gemma, f"{media} -p x")
        for media in (
            "",
            "--image a.png",
            "--image b.jpg",
            "--image a.png --image b.jpg",
            "--image b.jpg --image a.png",
            "--image a.png --audio a.wav",
            "--audio a.wav --image a.png",
        )
    ]
    assert len({str(one) for one in replies}) == len(replies)


def test_two_clips_stay_apart(gemma, tmp_path):
    (tmp_path / "joined.wav").write_bytes(files.wav(SPEECH + SPEECH[:20000]))
    assert reply(gemma, "--audio a.wav --audio b.wav")[0] > reply(gemma, "--audio joined.wav")[0]


def test_the_same_content_gets_the_same_reply_however_it_comes(gemma, tmp_path):
    expected = reply(gemma, "--image a.png --audio a.wav -p x")
    turned = files.picture().transpose(Image.Transpose.ROTATE_90).convert("RGBA")
    (tmp_path / "png.wav").write_bytes(files.saved(turned, "PNG", exif=files.exif(6)))
    flac = files.encoded("FLAC", samples=np.frombuffer(SPEECH, "<i2"))
    assert reply(gemma, "-p x --image png.wav --audio -", stdin=flac) == expected
    assert reply(gemma, "--image /dev/stdin --audio a.wav -p x", stdin=files.PNG) == expected
    assert reply(gemma, "--image a.png --audio a.wav", stdin=b"x\n") == expected


def test_what_is_transparent_shows_white(gemma):
    clear = files.picture("RGBA")
    clear.putalpha(0)
    white = files.saved(Image.new("RGB", clear.size, "white"), "PNG")
    assert reply(gemma, "--image -", files.saved(clear, "PNG")) == reply(gemma, "--image -", white)


def test_the_json_and_the_timings_say_what_was_encoded(cli, gemma, models):
    options = ["run", gemma, "--image", "a.png", "--audio", "a.wav", "-n", 1]
    report = junco.json(*options, "--image-tokens", 140)
    assert 70 < report["image_tokens"] <= 140
    assert (report["audio_tokens"], report["mmproj"]) == (63, str(models / "mmproj.gguf"))
    timings = report["timings"]
    assert min(timings["image_ms"], timings["audio_ms"]) > 0
    assert timings["ttft_ms"] > timings["image_ms"] + timings["audio_ms"]
    line = rb"\| mmproj.gguf \| image \d\d tokens, \d+ ms \| audio 63 tokens, \d+ ms \| prefill"
    assert re.search(line, run(cli, *options, *SMALL).stderr)


def test_inspect_says_whether_a_model_takes_media(cli, gemma, tiny):
    assert [junco.json("inspect", m)["takes_mmproj"] for m in (gemma, tiny)] == [True, False]
    assert b"takes mmproj   yes" in run(cli, "inspect", gemma).stdout


def test_the_mmproj_is_the_likeliest_one_beside_the_model_that_fits(cli, gemma, models, tmp_path):
    def attempt(*options, status=0):
        words = ["run", "tiny-E2B.gguf", "--audio", "b.wav", "-n", 1, *options]
        return run(cli, *words, status=status).stderr.decode()

    (tmp_path / gemma.name).symlink_to(gemma)
    assert "--mmproj" in attempt(status=1)
    assert "| mmproj.gguf |" in attempt("--mmproj", models / "mmproj.gguf")
    (tmp_path / "mmproj-tiny-E2B.gguf").symlink_to(models / "other.gguf")
    (tmp_path / "a-mmproj.gguf").write_bytes(b"A download that failed.")
    assert re.search(r"2 tried.*mmproj-tiny-E2B.gguf: .*another model", attempt(status=1))
    for name in "mmproj-F16.gguf", "Tiny-e2b.MMPROJ-Q8_0.gguf":
        (tmp_path / name).symlink_to(models / "mmproj.gguf")
        assert attempt().startswith(f"[using {name}]\n")
    assert junco.json("run", gemma.name, "-p", "x", "-n", 1)["mmproj"] is None


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("TEXT --image a.png", "a.png: .*text only"),
        ("TEXT --audio a.wav", "a.wav: .*text only"),
        ("TEXT -p x --mmproj MMPROJ", "text only"),
        ("GEMMA --image a.png --mmproj OTHER", "another model"),
        ("GEMMA --image a.png --mmproj GEMMA", "mmproj"),
        ("GEMMA --image a.png --mmproj missing.gguf", "no such file"),
        ("GEMMA --image a.png --audio blip.wav", "blip.wav: .*10 ms"),
        ("GEMMA --audio nan.wav", "nan.wav: "),
        ("GEMMA --audio a.wav --image a.png --ctx 200", "a.png: .*--ctx"),
    ],
)
def test_media_that_cannot_be_used_are_refused_with_the_cause(cli, gemma, tiny, words, cause):
    names = {"TEXT": tiny, "GEMMA": gemma}
    names |= {name: gemma.with_stem(name.lower()) for name in ("MMPROJ", "OTHER")}
    result = run(cli, "run", *(names.get(word, word) for word in words.split()), status=1)
    assert not result.stdout
    assert re.fullmatch(rf"(\[using .*\n)?junco: .*{cause}.*\n", result.stderr.decode())


@pytest.mark.parametrize(("kind", "data", "cause"), files.EVERY_BAD_FILE)
def test_a_bad_file_is_refused(cli, gemma, tmp_path, kind, data, cause):
    (tmp_path / "bad").write_bytes(data)
    result = run(cli, "run", gemma, f"--{kind}", "bad", status=1)
    assert not result.stdout
    assert re.fullmatch(rf"\[using .*\njunco: bad .*{cause}.*\n", result.stderr.decode())


@pytest.mark.parametrize("ending", ["end of the stream", "Ctrl-C"])
def test_a_live_clip_is_read_as_it_comes_and_gets_the_same_reply(cli, gemma, ending):
    options = ["run", gemma, "--image", "a.png", "-p", "x", *STEADY, "--top-logits", 2]
    expected = junco.json(*options, "--audio", "a.wav")
    command = [str(word) for word in (cli, *options, "--audio", "-", "--json")]
    size = 0xFFFFFFFF if ending == "end of the stream" else 2 * len(SPEECH)
    data = files.wav(SPEECH, sizes=(size, size))
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, bufsize=0, **pipes) as process:
        process.stdin.write(data[:60001])
        assert process.stderr.readline().startswith(b"[using ")
        assert process.stderr.readline().startswith(b"[listening")
        process.stdin.write(data[60001:])
        if ending == "Ctrl-C":
            process.send_signal(signal.SIGINT)
            process.wait(60)
        live = json.loads(process.communicate(timeout=60)[0])
    assert live["top_logits"] == expected["top_logits"]
    assert live["image_tokens"] == 0
    assert live["audio_tokens"] < expected["audio_tokens"] / 2


def answer_in(screen):
    """What lies between the echo of a typed line and the timings, without the progress."""
    return screen.partition("\n")[2].rpartition("\033[K")[2].rpartition("[cpu ")[0]


def test_a_chat_loses_nothing_to_errors(cli, gemma):
    command = [cli, "run", gemma, *STEADY, "--ctx", 400]
    with chatting(*command, "--image", "a.png", "--audio", "a.wav") as say:
        expected = [answer_in(say("x\n")), answer_in(say("y\n"))]
    with chatting(*command) as say:
        assert "1 file attached" in say("/image b.jpg\n")
        say("/drop\n")
        assert "1 file attached" in say("/image a.png\n")
        for line, cause in {
            "/image": "give the file",
            "/image missing.png": "cannot open",
            "/image -": "a terminal",
            "/image a.wav": "not an image",
            "/audio cut.wav": "cut short",
            "/audio blip.wav": "10 ms",
            "z" * 400: "do not fit",
        }.items():
            assert cause in say(f"{line}\n")
        assert "2 files attached" in say("/audio a.wav\n")
        assert answer_in(say("x\n")) == expected[0]
        assert "cut short" in say("/audio cut.wav\n")
        assert answer_in(say("y\n")) == expected[1] != expected[0]
        say("/audio b.wav\n")
        assert "audio 16 tokens" in say("\n")


def test_a_chat_with_a_text_only_model_goes_on(cli, tiny):
    with chatting(cli, "run", tiny, "-n", 2) as say:
        assert "text only" in say("/image a.png\n")
        assert "decode" in say("x\n")


def test_a_chat_takes_paths_as_terminals_paste_them(cli, gemma, tmp_path):
    (tmp_path / "Ann's café 1.wav").write_bytes(FILES["b.wav"])
    typed = [
        "Ann's café 1.wav",
        "  ~/Ann's café 1.wav  ",
        r"~/Ann\'s\ café\ 1.wav ",
        rf"'{tmp_path}/Ann'\''s café 1.wav' ",
        '"~/Ann\'s café 1.wav"',
        (tmp_path / "Ann's café 1.wav").as_uri(),
    ]
    with chatting(cli, "run", gemma, env=os.environ | {"HOME": str(tmp_path)}) as say:
        for n, path in enumerate(typed, 1):
            assert f"[{n} file" in say(f"/audio {path}\n")

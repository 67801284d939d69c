"""The fuzz targets, briefly and from generated seeds, and the command under the sanitizers."""

import os
import re

import pytest

import assets
import test_media_files
import test_templates
import test_tokenizers
from engines import ROOT, Junco, run
from test_cli import chatting

pytestmark = pytest.mark.slow

ASAN, TSAN = Junco(ROOT / "build-asan"), Junco(ROOT / "build-tsan")
SECONDS = int(os.environ.get("JUNCO_FUZZ_SECONDS", "15"))


def write_seeds(target, folder, driver):
    if target == "model":
        for family in "qwen35", "gemma4", "llama", "qwen2", "qwen3":
            run(driver("write_tiny_model"), family, "small", folder / family)
        return
    if target == "mmproj":
        run(driver("write_tiny_model"), "mmproj", "small", folder / "mmproj")
        return
    if target == "media_file":
        for i, data in enumerate(test_media_files.SEEDS):
            (folder / str(i)).write_bytes(data)
        return
    texts = test_tokenizers.SENTENCES + test_tokenizers.GLUE
    if target == "template":
        prelude = "".join(f"{{% set {k} = {v!r} %}}" for k, v in test_templates.VARIABLES.items())
        texts = [prelude + source for source in test_templates.LANGUAGE]
        texts += [assets.chat_template(name).read_text() for name in ("qwen3", "llama3_2")]
    for i, text in enumerate(texts):
        (folder / str(i)).write_text(text, encoding="utf-8")


@pytest.mark.parametrize("target", ["model", "mmproj", "template", "text", "media_file"])
def test_fuzzing_finds_nothing(target, tmp_path, driver):
    write_seeds(target, tmp_path, driver)
    limits = [
        f"-max_total_time={SECONDS}",
        "-timeout=120",
        "-seed=1",
        "-close_fd_mask=2",  # the command's parsers print their complaints
        f"-artifact_prefix={tmp_path}/",
    ]
    report = ASAN.run(f"tests/fuzz_{target}", *limits, tmp_path, timeout=SECONDS + 600).stderr
    assert int(re.findall(rb"cov: (\d+)", report)[-1]) > (150 if target == "media_file" else 200)


@pytest.mark.parametrize("junco", [ASAN, TSAN], ids=["asan", "tsan"])
def test_the_command_is_clean(junco, smollm, tiny):
    reply = junco.json(
        "run",
        smollm,
        "--raw",
        "-p",
        "The capital of France is",
        "--temp",
        0,
        "-n",
        2,
        "--top-logits",
        3,
    )
    assert reply["text"].startswith(" Paris")
    junco.run("junco", "run", tiny, "-p", "x" * 300, "-n", 20, "--threads", 4, "--think")
    junco.json("inspect", smollm)
    junco.json("tokenize", smollm, stdin="".join(test_tokenizers.SENTENCES).encode())
    junco.json("perplexity", tiny, "-f", "-", stdin=b"a" * 100)
    junco.json("bench", tiny, "-p", 8, "-n", 2, "--no-limits")


@pytest.mark.parametrize(("kind", "data", "cause"), test_media_files.EVERY_BAD_FILE)
def test_the_decoders_fail_cleanly(kind, data, cause):
    result = ASAN.run("tests/decode_media", kind, "-", stdin=data, status=1)
    (line,) = result.stderr.decode().splitlines()
    assert cause in line


def test_the_command_is_clean_with_media(driver, tmp_path):
    for kind in "gemma4", "mmproj":
        run(driver("write_tiny_model"), kind, "quantised", tmp_path / f"{kind}.gguf")
    (tmp_path / "a.jpg").write_bytes(test_media_files.JPEG)
    (tmp_path / "a.mp3").write_bytes(test_media_files.MP3)
    (tmp_path / "cut.flac").write_bytes(test_media_files.FLAC[:-2000])
    command = [ASAN.build / "junco", "run", tmp_path / "gemma4.gguf", "-n", 2, "--image-tokens", 70]
    with chatting(*command, "--image", tmp_path / "a.jpg") as say:
        assert "cut short" in say(f"/audio '{tmp_path}/cut.flac'\n")
        assert "2 files attached" in say(f"/audio {tmp_path}/a.mp3\n")
        assert "decode" in say("x\n")
        assert "1 file attached" in say(f"/image {tmp_path}/a.jpg\n")

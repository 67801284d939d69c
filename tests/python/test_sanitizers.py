"""The fuzz targets, briefly and from generated seeds, and the command under the sanitizers."""

import json
import os
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

import assets
import test_media_files
import test_serve
import test_sessions
import test_templates
import test_tokenizers
import test_tools
from engines import ROOT, Junco, run
from serving import CHAT, COMPLETION, served
from test_cli import chatting

pytestmark = pytest.mark.slow

ASAN, TSAN = Junco(ROOT / "build-asan"), Junco(ROOT / "build-tsan")
SECONDS = int(os.environ.get("JUNCO_FUZZ_SECONDS", "8"))


def write_seeds(target, folder, driver):
    if target == "model":
        for family in "qwen35", "gemma4", "llama", "qwen2", "qwen3":
            run(driver("write_tiny_model"), family, "small", folder / family)
        run(driver("write_tiny_model"), "qwen35", "small-mtp", folder / "mtp")
        return
    if target == "mmproj":
        run(driver("write_tiny_model"), "mmproj", "small", folder / "mmproj")
        return
    if target == "saved":
        test_sessions.write_seeds(folder, driver)
        return
    if target == "litertlm":
        (folder / "file").write_bytes(run(driver("dump_litertlm_sample")).stdout)
        (folder / "chunk").write_text(
            r'{"channels":{"a":"\n"},"content":[{"text":"\ud83d\ude00"}]}'
        )
        return
    if target == "media_file":
        for i, data in enumerate(test_media_files.SEEDS):
            (folder / str(i)).write_bytes(data)
        return
    texts = test_tokenizers.SENTENCES + test_tokenizers.GLUE
    if target == "placement":
        texts = ["npu,gpu\0prefill.mlp=npu,cpu, attention=auto,decode=cpu", "auto\0vision=gpu"]
    if target in ("json", "schema"):
        texts = [json.dumps(schema) for schema in test_tools.SCHEMAS]
    if target == "tool_call":
        texts = [json.dumps([tool]) + "\0" + "walk" * 20 for tool in test_tools.TOOLS]
    if target == "store":
        texts = ["hf:a/b@c/d é-00001-of-00002.gguf", "https://huggingface.co/a/b/blob/main/c?d#e"]
        texts += ["http://a:1/b/c.gguf?d", f"name hf:a/b/c\nsize 1\nsha256 {'a' * 64}\n"]
        texts += [f'HTTP/2 206\nContent-Range: bytes 1-2/3\nX-Repo-Commit: a\nETag: "{"a" * 64}"']
    if target == "request":
        texts = [json.dumps(body) for body in test_serve.SEEDS]
    if target == "template":
        prelude = "".join(f"{{% set {k} = {v!r} %}}" for k, v in test_templates.VARIABLES.items())
        texts = [prelude + source for source in test_templates.LANGUAGE]
        texts += [assets.chat_template(name).read_text() for name in ("qwen3", "llama3_2")]
    for i, text in enumerate(texts):
        (folder / str(i)).write_text(text, encoding="utf-8")


@pytest.mark.parametrize(
    "target",
    [
        "model",
        "mmproj",
        "litertlm",
        "saved",
        "template",
        "text",
        "media_file",
        "placement",
        "store",
        "json",
        "schema",
        "tool_call",
        "request",
    ],
)
def test_fuzzing_finds_nothing(target, tmp_path, driver):
    write_seeds(target, tmp_path, driver)
    limits = [
        f"-max_total_time={SECONDS}",
        "-timeout=120",
        "-seed=1",
        "-rss_limit_mb=0",  # its figure starts at the peak of the process that started it
        "-malloc_limit_mb=2048",
        "-close_fd_mask=2",  # the command's parsers print their complaints
        f"-artifact_prefix={tmp_path}/",
    ]
    if target in ("model", "mmproj"):
        limits.append("-max_len=300000")  # room to widen a seed until it takes K blocks
    report = ASAN.run(f"tests/fuzz_{target}", *limits, tmp_path, timeout=SECONDS + 600).stderr
    least = {"media_file": 150, "placement": 50, "store": 100, "json": 100}
    assert int(re.findall(rb"cov: (\d+)", report)[-1]) > least.get(target, 200)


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


@pytest.mark.parametrize("junco", [ASAN, TSAN], ids=["asan", "tsan"])
def test_the_server_is_clean(junco, driver, tmp_path):
    run(driver("write_tiny_model"), "qwen35", "tools", tmp_path / "model.gguf")
    requests = [(CHAT, seed | {"max_tokens": 4, "stream": False}) for seed in test_serve.SEEDS]
    requests += [(CHAT, "{"), (COMPLETION, {"prompt": "a", "max_tokens": 4})]
    with served(junco.build / "junco", tmp_path / "model.gguf", *test_serve.HUGE) as server:
        with ThreadPoolExecutor(3) as clients:
            statuses = {r.status for r in clients.map(lambda r: server.ask(*r), requests)}
        assert statuses == {200, 400}
        abandoned = server.send(CHAT, test_serve.ENDLESS | {"stream": True})
        server.await_jobs(1, 0)
        abandoned.close()
        server.await_jobs(0, 0)
        unfinished = server.send(CHAT, test_serve.ENDLESS)
        server.await_jobs(1, 0)
    unfinished.close()

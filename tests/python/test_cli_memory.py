"""The memory budget, as the command offers it and keeps its own memory within it."""

import re
import sys
import zlib

import pytest
from PIL import Image

import test_media_files as files
from engines import Junco, run
from test_cli import FRANCE, chatting, outcome

junco = Junco()

MIB = 1 << 20
STREAMED = ["--memory", "100M"]  # SmolLM2's weights are 136 MiB
SMALL = ["--ctx", 256, "-n", 2, "--image-tokens", 70]


@pytest.mark.parametrize(
    ("size", "n_bytes"),
    [
        ("2.5G", 2560 * MIB),
        ("800m", 800 * MIB),
        ("2GB", 2048 * MIB),
        (".5gIb", 512 * MIB),
        ("300000K", 300000 * 1024),
        ("123456789", 123456789),
        ("Unlimited", None),
    ],
)
def test_sizes_as_people_write_them(tiny, size, n_bytes):
    reply = junco.json("run", tiny, "-p", "a", "-n", 1, "--memory", size)
    assert reply["weights"]["budget_bytes"] == n_bytes


@pytest.mark.parametrize(
    "size", ["", "0", "G", "2.5", "-1G", "1e9", "0x10M", "2 G", "2Gi", "2GBs", "1.2.3M", "9" * 20]
)
def test_anything_else_is_wrong_usage(cli, tiny, size):
    assert b"such as 2.5G" in run(cli, "run", tiny, "-p", "a", "--memory", size, status=2).stderr


def test_a_streamed_run_keeps_its_budget_and_says_what_it_read(smollm):
    options = ["run", smollm, "-p", FRANCE, "--ctx", 256, "-n", 4, "--temp", 0, "--top-logits", 2]
    whole = junco.json(*options, "--memory", "unlimited")
    reply = junco.json(*options, *STREAMED, "--no-direct-io", "--speculate", "off")
    assert reply["top_logits"] == whole["top_logits"]
    assert reply["memory"]["peak_rss_bytes"] <= 100 * MIB < whole["memory"]["peak_rss_bytes"]
    weights = reply["weights"]
    assert weights["read_bytes"] >= 4 * weights["streamed_bytes"] > 36 * MIB
    assert min(weights[name] for name in ("resident_bytes", "read_ms", "first_layer_ms")) > 0
    assert not weights["uses_direct_io"]
    assert [whole["weights"][name] for name in ("streamed_bytes", "read_bytes")] == [0, 0]


def test_preloading_reads_in_the_resident_weights_and_no_others(cli, smollm):
    def peak(*options):  # the prompt is refused, so the model never runs
        return run_measured(cli, "run", smollm, "--ids", "-p", "1 2 3", "--ctx", 2, *options)[1]

    assert peak() < 50 * MIB < peak("--preload", *STREAMED) < 100 * MIB < peak("--preload")


def test_the_timings_say_when_weights_are_streamed(cli, smollm):
    options = ["run", smollm, "-p", "a", *SMALL]
    line = rb"\| streaming [\d.]+ MiB for each token, to fit in 100.0 MiB\]\n"
    assert re.search(line, run(cli, *options, *STREAMED).stderr)
    assert b"streaming" not in run(cli, *options, "--memory", "1G").stderr


def test_only_the_caches_type_changes_a_reply(tiny):
    expected = outcome(tiny, "-p", "a")
    assert outcome(tiny, "-p", "a", "--sustained", "--read-speed", "1G") == expected
    assert outcome(tiny, "-p", "a", "--kv", "q8") != expected


def test_bench_counts_the_reads_of_each_phase_apart(smollm):
    options = ["-p", 8, "-n", 3, "-d", 4, "-r", 2, "--no-limits"]
    report = junco.json("bench", smollm, *options, *STREAMED)
    for phase, n_passes in ("prefill", 2), ("decode", 6):
        reads = report[f"{phase}_reads"]
        assert set(reads) == {"read_bytes", "read_ms", "wait_ms"}
        assert round(reads["read_bytes"] / report["weights"]["streamed_bytes"]) == n_passes


def test_a_chat_changes_its_budget_and_carries_on(cli, smollm):
    with chatting(cli, "run", smollm, "--temp", 0, "-n", 10, "--ctx", 256) as say:
        assert "from available memory" in say("/memory\n")
        assert "streaming" not in say(f"{FRANCE}\n")
        assert "budget 100.0 MiB |" in say("/memory 100M\n")
        assert "such as 2.5G" in say("/memory lots\n")
        assert "junco: " in say("/memory 1M\n")
        assert "budget 100.0 MiB |" in say("/memory\n")
        assert re.search("Berlin.*streaming", say("And of Germany?\n"), re.DOTALL)
        assert "0 KiB streamed" in say("/memory unlimited\n")


@pytest.fixture(scope="module")
def gemma(driver, tmp_path_factory):
    folder = tmp_path_factory.mktemp("gemma")
    for kind in "gemma4", "mmproj":
        run(driver("write_tiny_model"), kind, "quantised", folder / f"{kind}.gguf")
    return folder / "gemma4.gguf"


def photo(kind, **options):
    return files.saved(Image.new("RGB", (3000, 2000), "teal"), kind, **options)


def run_measured(cli, *arguments):
    """The result, and the peak of resident bytes, which a failure does not report itself."""
    result = run(sys.executable, "-S", "-c", MEASURE, cli, *arguments, status=None)
    return result, int(result.stdout.split()[-1]) * 1024


MEASURE = """
import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(usage.ru_maxrss)
sys.exit(os.waitstatus_to_exitcode(status))
"""

LARGE_FILES = {
    "png": ("--image", lambda: photo("PNG")),
    "turned": ("--image", lambda: photo("JPEG", exif=b"Exif\0\0" + files.exif(6))),
    "progressive": ("--image", lambda: photo("JPEG", progressive=True, subsampling=0)),
    "padded": ("--image", lambda: files.PNG + bytes(40 * MIB)),
    "clip": ("--audio", lambda: files.wav(bytes(8 * 768000 * 4), rate=768000, tag=3, bits=32)),
}


@pytest.mark.parametrize("name", LARGE_FILES)
def test_a_large_file_is_refused_or_stays_in_the_budget(cli, gemma, tmp_path, name):
    option, make = LARGE_FILES[name]
    (tmp_path / name).write_bytes(make())
    words = ["run", gemma, option, tmp_path / name, *SMALL, "--ctx", 512]
    _, n_needed = run_measured(cli, *words)
    result, peak = run_measured(cli, *words, "--memory", n_needed - 4 * MIB)
    assert re.search(rf"junco: .*{name}.*--memory", result.stderr.decode())
    assert (result.returncode, peak <= n_needed - 4 * MIB) == (1, True)
    reply = junco.json(*words, "--memory", n_needed + 48 * MIB)
    assert reply["weights"]["budget_bytes"] == n_needed + 48 * MIB, "all of it is given back"


def test_metadata_cannot_inflate_past_the_budget(cli, gemma, tmp_path):
    text = files.png_chunk(b"zTXt", b"Comment\0\0" + zlib.compress(b"a" * 100 * MIB))
    (tmp_path / "a.png").write_bytes(files.png(files.noise(8, 8, 3), 2, 8, before=text))
    words = ["run", gemma, "--image", tmp_path / "a.png", *SMALL]
    result, peak = run_measured(cli, *words, "--memory", "64M")
    assert b"metadata" in result.stderr
    assert peak <= 64 * MIB


@pytest.mark.parametrize("command", [["run"], ["run", "--raw"], ["perplexity"]], ids=" ".join)
def test_a_large_text_is_refused_within_the_budget(cli, smollm, tmp_path, command):
    """One long word is what takes the most memory to tokenize."""
    (tmp_path / "long.txt").write_text("a" * 3_000_000)
    words = [*command, smollm, "-f", tmp_path / "long.txt", "--ctx", 64, "--memory", "80M"]
    result, peak = run_measured(cli, *words)
    assert re.search(rb"(input takes|needs at least) [\d.]+ MiB .*--memory", result.stderr)
    assert peak <= 80 * MIB

"""The command's contract, as a user meets it."""

import json
import os
import pty
import select
import signal
import subprocess
from contextlib import contextmanager

import gguf
import numpy as np
import pytest

from engines import Junco, run

FRANCE = "What is the capital of France?"
junco = Junco()


def test_the_answer_goes_to_stdout_and_the_timings_to_stderr(cli, smollm):
    result = run(cli, "run", smollm, "-p", FRANCE, "--temp", 0, "--stop", "ris.")
    assert result.stdout == b"The capital of France is Pa\n"
    assert result.stderr.startswith(b"[cpu ")
    assert result.stderr.count(b"\n") == 1


def test_the_json_has_every_field(smollm):
    options = ["--temp", 0, "-n", 7, "--top-logits", 5]
    reply = junco.json("run", smollm, "-p", FRANCE, *options)
    assert reply["text"] == "The capital of France is Paris."
    assert (reply["prompt_tokens"], reply["finish_reason"], reply["device"]) == (
        37,
        "length",
        "cpu",
    )
    assert reply["tokens"] == junco.json("tokenize", smollm, stdin=reply["text"].encode())
    assert [step[0][0] for step in reply["top_logits"]] == reply["tokens"]
    assert (reply["image_tokens"], reply["audio_tokens"], reply["mmproj"]) == (0, 0, None)
    assert reply["timings"].pop("image_ms") == reply["timings"].pop("audio_ms") == 0
    assert set(reply["timings"]) == {"load_ms", "ttft_ms", "prefill_tok_s", "decode_tok_s"}
    assert min(reply["timings"].values()) > 0
    memory = reply["memory"]
    assert 0 < memory["peak_anon_bytes"] < smollm.stat().st_size / 4 < memory["peak_rss_bytes"]


def test_top_logits_are_the_largest_at_full_precision(tiny):
    ids = [5, 80, 200, 7]
    logits = junco.logits(tiny, ids, kv="f16", n_decoded=0)[-1]
    for k in 3, 1000:
        reply = junco.json("run", tiny, "--ids", "-p", ids, "-n", 1, "--top-logits", k)
        tokens, values = zip(*reply["top_logits"][0], strict=True)
        assert list(tokens) == list(np.argsort(-logits)[:k])
        assert np.array_equal(np.float32(values), logits[list(tokens)])


def outcome(model, *options, stdin=b""):
    common = ["-n", 6, "--seed", 1, "--top-logits", 2, "--ignore-eos"]
    reply = junco.json("run", model, *common, *options, stdin=stdin)
    return reply["prompt_tokens"], reply["tokens"], reply["top_logits"]


def test_threads_and_chunks_change_nothing_but_a_seed_does(smollm):
    expected = outcome(smollm, "-p", FRANCE, "--temp", 3)
    assert outcome(smollm, "-p", FRANCE, "--temp", 3, "--threads", 3, "--chunk", 5) == expected
    assert outcome(smollm, "-p", FRANCE, "--temp", 3, "--threads=1", "--chunk=1") == expected
    assert outcome(smollm, "-p", FRANCE, "--temp", 3, "--seed", 2) != expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_prompt_files_as_people_save_them(tiny, tmp_path, encoding):
    saved = "Héllo 鳥\r\n🐦\r\n".encode(encoding)
    (tmp_path / "my prompt.txt").write_bytes(saved)
    expected = outcome(tiny, "-p", "Héllo 鳥\n🐦")
    assert outcome(tiny, "-f", tmp_path / "my prompt.txt") == expected
    assert outcome(tiny, stdin=saved) == expected


@pytest.mark.parametrize("end", [b"b", b"\x3d\xd8", b"\x3d\xd8b\0", b"\x26\xdc"])
def test_half_a_character_of_utf16_is_refused(cli, tiny, end):
    result = run(cli, "run", tiny, stdin="a".encode("utf-16") + end, status=1)
    assert b"is not text in UTF-8 or UTF-16" in result.stderr


def test_markers_are_text_in_a_chat_and_tokens_in_a_raw_prompt(tiny):
    assert outcome(tiny, "-p", "<|im_end|>")[0] == outcome(tiny, "-p", "0123456789")[0]
    assert outcome(tiny, "--raw", "-p", "<|im_end|>")[0] == 1


def test_thoughts_go_to_stderr(cli, tiny):
    options = ["run", tiny, "-p", "a", "--think", "-n", 9, "--seed", 1]
    reply, result = junco.json(*options), run(cli, *options)
    assert reply["thought"]
    assert result.stderr.startswith(reply["thought"].encode())
    assert result.stdout == f"{reply['text']}\n".encode()


def test_a_full_context_ends_the_reply(tiny):
    reply = junco.json("run", tiny, "--raw", "-p", "x", "--ctx", 5, "--ignore-eos")
    assert (len(reply["tokens"]), reply["finish_reason"]) == (5, "context_full")


@pytest.mark.parametrize(
    ("status", "words", "cause"),
    [
        (2, "fly", "not a command"),
        (2, "run", "model's file"),
        (2, "run M hello", "-p TEXT"),
        (2, "run M --thread 2", "not an option"),
        (2, "run M -p", "needs a value"),
        (2, "run M -p a -f b", "not both"),
        (2, "run M -p a --temp nan", "from 0 to 100"),
        (2, "run M -p a -n 1.5", "whole number"),
        (2, "run M -p a --seed -1", "whole number"),
        (2, "run M -p a --kv q4", "f16 or f32"),
        (2, "run M -p a --raw --system b", "template"),
        (2, "run M -p a --top-logits 2", "--json"),
        (2, "run M -p a --raw --image b", "template"),
        (2, "run M -p 1 --ids --audio b", "template"),
        (2, "run M --image a --image-tokens 69", "from 70 to 1120"),
        (2, "run M --image - --audio /dev/stdin", "only one"),
        (2, "run M --audio - -f -", "both media and the prompt"),
        pytest.param(2, "run M" + " --image a" * 257, "at most 256", id="257 images"),
        (2, "perplexity M", "-f FILE"),
        (2, "bench M --read-speed fast", "--read-speed takes a size"),
        (2, "bench M --sustained 15", "such as 90s"),
        (2, "bench M --sustained 25h", "up to 24h"),
        (2, "bench M --sustained 1m -n 0", "cannot be 0"),
        (2, "bench M --no-pacing", "needs --sustained"),
        (2, "plan M --ttft 400 --no-limits", "measurements"),
        (2, "plan M --prompt-tokens 9 --ctx 8", "do not fit"),
        (2, "plan M --image-tokens 70", "--mmproj"),
        pytest.param(2, "plan" + " M" * 65, "too many", id="65 models"),
        (1, "plan missing.gguf", "no such file"),
        (1, "run M -p a --memory 1M", "--memory"),
        (1, "run missing.gguf -p a", "no such file"),
        (1, "run / -p a", "directory"),
        (1, "run /dev/zero -p a", "regular file"),
        (1, "inspect /bin/sh", "not a GGUF"),
        (1, "run M", "empty"),
        (1, "run M -f missing.txt", "cannot open"),
        (1, "run M -f /bin/sh", "not text"),
        (1, "run M -f /dev/zero", "more than"),
        (1, "run M --image missing.png", "cannot open missing.png"),
        (1, "run M --audio /", "directory"),
        (1, "run M -p \udce9", "UTF-8"),
        (1, "run M -p hello --ctx 8", "--ctx"),
        (1, "run M --ids -p 9999", "vocabulary"),
        (1, "run M --ids -p 1,x", "a list"),
        (1, "perplexity M -f -", "at least"),
    ],
)
def test_a_failure_is_one_line_with_its_cause(cli, tiny, status, words, cause):
    result = run(cli, *(tiny if word == "M" else word for word in words.split()), status=status)
    assert not result.stdout
    assert result.stderr.count(b"\n") == 1
    assert cause in result.stderr.decode()


def test_an_unknown_tier_is_refused(tiny):
    assert b"JUNCO_CPU" in Junco(tier="sse9").run("junco", "run", tiny, "-p", "a", status=1).stderr


def test_a_full_disk_is_a_failure(cli, tiny):
    command = [cli, "run", tiny, "-p", "a", "-n", "9"]
    with open("/dev/full", "wb") as full:  # noqa: PTH123
        result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE)
    assert (result.returncode, result.stderr.count(b"cannot write")) == (1, 1)


def test_ctrl_c_stops_a_reply(cli, smollm):
    command = [cli, "run", smollm, "-p", FRANCE, "--ignore-eos"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.read(1)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60)[1].endswith(b"junco: interrupted\n")
    assert process.returncode == 1


@contextmanager
def chatting(*command, env=None):
    """Gives a function that types into a chat and returns what appears up to the next prompt."""
    terminal, child = pty.openpty()
    process = subprocess.Popen(
        [str(word) for word in command], stdin=child, stdout=child, stderr=child, env=env
    )

    def say(line, ending=b"\n> "):
        os.write(terminal, line.encode())
        seen = b""
        while not seen.endswith(ending):
            assert select.select([terminal], [], [], 60)[0], seen
            seen += os.read(terminal, 4096)
        # What is typed before the line editor has taken over is echoed by the terminal too.
        echo = line.replace("\n", "\r\n")
        return seen.decode().replace(echo + echo, echo, 1)

    say.pid = process.pid
    try:
        say("")
        yield say
        os.write(terminal, b"/exit\n")
        assert process.wait(60) == 0
    finally:
        process.kill()
        os.close(terminal)
        os.close(child)


def test_a_chat_on_a_terminal_remembers_and_survives_errors(cli, smollm):
    with chatting(cli, "run", smollm, "--temp", 0, "-n", 20, "--ctx", 150) as say:
        assert "Paris" in say(f"{FRANCE}\n")
        assert "do not fit" in say("🐦" * 60 + "\n")
        assert "Berlin" in say("And of Germany?\n")
        assert "cannot think" in say("/think\n")
        say("/reset\n")
        say("What is the capital\\\n", b"\n  ")
        assert "Rome" in say("of Italy?\n")


def test_inspect_agrees_with_the_gguf_package(cli, tiny):
    report, reader = junco.json("inspect", tiny), gguf.GGUFReader(tiny)
    assert (report["architecture"], report["runnable"], report["layers"]) == ("qwen35", True, 2)
    assert report["parameters"] == sum(t.n_elements for t in reader.tensors)
    assert report["tensors"] == [
        {"name": t.name, "type": t.tensor_type.name, "bytes": t.n_bytes, "shape": list(t.shape)}
        for t in reader.tensors
    ]
    for key, value in report["metadata"].items():
        expected = reader.fields[key].contents()
        assert value == ({"count": len(expected)} if isinstance(value, dict) else expected)
    assert b"can run        yes" in run(cli, "inspect", tiny).stdout


def test_inspect_says_why_a_file_cannot_run(tiny, tmp_path):
    (tmp_path / "other.gguf").write_bytes(tiny.read_bytes().replace(b"qwen35", b'a"\x1b\xff\0b', 1))
    report = junco.json("inspect", tmp_path / "other.gguf")
    assert (report["architecture"], report["runnable"]) == ('a"\x1b\ufffd\ufffdb', False)
    assert "junco runs qwen35" in report["problem"]


def split(model, folder):
    reader = gguf.GGUFReader(model)
    writer = gguf.GGUFWriter(
        folder / "m.gguf", "qwen35", split_max_tensors=12, small_first_shard=True
    )
    for key, field in reader.fields.items():
        if not key.startswith(("GGUF.", "general.architecture")):
            writer.add_key_value(key, field.contents(), *field.types[:2])
    for tensor in reader.tensors:
        writer.add_tensor(tensor.name, tensor.data, raw_dtype=tensor.tensor_type)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return sorted(folder.glob("m-*.gguf"))


def test_a_split_model_opens_from_any_part(cli, tiny, tmp_path):
    parts = split(tiny, tmp_path)
    assert len(parts) == 4
    assert outcome(parts[0], "-p", "a") == outcome(parts[2], "-p", "a") == outcome(tiny, "-p", "a")
    parts[1].write_bytes(parts[2].read_bytes())
    assert b"says it is part 3" in run(cli, "run", parts[0], "-p", "a", status=1).stderr
    parts[1].unlink()
    assert b"part 2 of 4 is missing" in run(cli, "run", parts[0], "-p", "a", status=1).stderr


def test_perplexity_scores_the_second_half_of_each_window(tiny):
    text = b"the quick brown fox jumps over th"
    surprises = []
    for window in list(text[:16]), list(text[16:32]):
        logits = junco.logits(tiny, window, kv="f16").astype(np.float64)
        log_shares = logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))
        surprises += [-log_shares[i, window[i + 1]] for i in range(8, 15)]
    report = junco.json("perplexity", tiny, "-f", "-", "--ctx", 16, stdin=text)
    assert report["perplexity"] == pytest.approx(np.exp(np.mean(surprises)), rel=1e-5)


def test_bench_gives_speeds_and_their_shares(cli, tiny):
    report = json.loads(run(cli, "bench", tiny, "-p", 16, "-n", 4, "-d", 9, "--json").stdout)
    n_bytes = junco.json("inspect", tiny)["decode_bytes"]
    assert 0 < report["prefill_share_of_int8_peak"] < 1
    share = report["decode_tok_s"] * n_bytes / report["bandwidth_bytes_s"]
    assert report["decode_share_of_bandwidth"] == pytest.approx(share, rel=1e-4)
    assert report["storage_bytes_s"] > 0


def test_a_sustained_bench_outlasts_its_context(cli, tiny):
    result = run(cli, "bench", tiny, "--sustained", "0.04m", "-n", 2, "-d", 3, "--json")
    report = json.loads(result.stdout)
    samples = report["samples"]
    assert (report["pacing"], report["interrupted"]) == (True, False)
    assert len(samples) <= 2 < sum(sample["tokens"] for sample in samples)
    assert samples[-1]["seconds"] >= 2.4
    speeds = [sample["decode_tok_s"] for sample in samples]
    summary = [report[f"{name}_tok_s"] for name in ("first", "last", "slowest")]
    assert summary == [speeds[0], speeds[-1], min(speeds)]
    has_none = not report["heat_source"]
    assert (samples[0]["headroom"] is None) == (b"no temperature" in result.stderr) == has_none


def test_ctrl_c_ends_a_sustained_bench_with_its_summary(cli, tiny):
    command = [cli, "bench", tiny, "--sustained", "30s", "--no-pacing"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert "100%" in next(line for line in process.stdout if "|####" in line)
        process.send_signal(signal.SIGINT)
        rest = process.stdout.read()
    assert process.returncode == 0
    assert "0:30" not in rest
    assert "of the first), slowest" in rest


def test_doctor_says_which_commands_have_their_libraries(cli, tmp_path):
    def commands(**env):
        findings = json.loads(run(cli, "doctor", "--json", env=env).stdout)["findings"]
        return {f["name"]: f["detail"] for f in findings if f["kind"] == "command"}

    assert commands() == {"pull": "", "serve": ""}
    (tmp_path / "libjansson.so.4").write_text("not a library")
    assert "libjansson4" in commands(LD_LIBRARY_PATH=str(tmp_path))["serve"]

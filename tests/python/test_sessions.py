"""Conversations that outlive a process: --session, the chat's commands, and the file's format."""

import random
import shutil
import signal
import struct
import subprocess
import time

import pytest

import assets
import placing
from engines import Junco, run
from test_cli import chatting

junco = Junco()
SAMPLING = ["-n", 6, "--seed", 1, "--ignore-eos", "--threads", 1]
ALL_LOGITS = ["--top-logits", 300]
LAST_ANSWER_TOKENS = 3 * 6 + 42  # a byte that is no character becomes three; and the markers
SYSTEM, USER, ASSISTANT, TOOL = range(4)
VISION, AUDIO = 1, 2


def checksum(data):
    """As docs/conversations.md defines it."""

    def mix(lane, word):
        lane = (lane ^ word) * 0x9E3779B97F4A7C15 % 2**64
        return ((lane ^ lane >> 32) * 0xD6E8FEB86659FD93 + 1) % 2**64

    lanes = [0] * 4
    for at in range(0, len(data), 65536):
        block = data[at : at + 65536]
        for i, (word,) in enumerate(struct.iter_unpack("<Q", block + bytes(-len(block) % 32))):
            lanes[i % 4] = mix(lanes[i % 4], word)
        for i in range(8):
            lanes[i % 4] = mix(lanes[i % 4], (lanes[(i + 3) % 4] >> 1) + len(block))
    return numbers(*lanes)


def numbers(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def sized(words):
    return numbers(len(words.encode())) + words.encode()


def message(role, words, thought="", calls=(), media=()):
    called = b"".join(sized(name) + sized(arguments) for name, arguments in calls)
    head = numbers(role) + sized(words) + sized(thought) + numbers(len(calls))
    return head + called + numbers(len(media)) + b"".join(media)


def picture(at, key, side=48):
    pixels = bytes(i % 251 for i in range(3 * side * side))
    return numbers(VISION, at, 0, key) + bytes(32) + numbers(side, side) + pixels + numbers(0)


def clip(at, key, level=0.5):
    samples = struct.pack("<800f", *[level, -level] * 400)
    return numbers(AUDIO, at, 0, key) + bytes(32) + numbers(800) + samples + numbers(0)


def sealed(body):
    return b"JUNCOCHT" + body + checksum(b"JUNCOCHT" + body)


def file_of(*messages, n_keys=0, n_kept=0, cache=bytes(8), version=1):
    history = numbers(n_keys, n_kept, len(messages)) + b"".join(messages)
    return sealed(numbers(version) + bytes(96) + history + cache)


WITH_MEDIA = [
    message(SYSTEM, "Be brief."),
    message(USER, "é or 鳥?", media=[picture(2, 1), clip(6, 2)]),
    message(ASSISTANT, "", "Hm.", [("look", '{"at":"007"}')]),
    message(TOOL, "A junco."),
    message(ASSISTANT, "A junco."),
]


class Reader:
    def __init__(self, data):
        assert (data[:16], data[-32:]) == (b"JUNCOCHT" + numbers(1), checksum(data[:-32]))
        self.data, self.at = data[:-32], 16 + 96

    def take(self, size):
        self.at += size
        assert self.at <= len(self.data)
        return self.data[self.at - size : self.at]

    def number(self):
        return int.from_bytes(self.take(8), "little")

    def text(self):
        return self.take(self.number()).decode()

    def messages(self):
        """Their roles and texts. They must have no calls and no media."""
        self.take(16)
        said = []
        for _ in range(self.number()):
            said.append((self.number(), self.text()))
            self.text()
            assert self.take(16) == bytes(16)
        return said


def messages_in(path):
    return Reader(path.read_bytes()).messages()


def without_cache(data):
    reader = Reader(data)
    reader.messages()
    return sealed(data[8 : reader.at] + numbers(0))


def write_seeds(folder, driver):
    """For tests/fuzz/fuzz_saved.c."""
    files = [file_of(*WITH_MEDIA[:2], n_keys=2, n_kept=1), file_of(*WITH_MEDIA, n_keys=2)]
    for family in "qwen35", "gemma4":
        run(driver("write_tiny_model"), family, "small", folder / "model")
        for words in "One", "Two":
            turn(folder / "model", folder / family, words, "--ctx", 256)
        files.append((folder / family).read_bytes())
        (folder / family).unlink()
    (folder / "model").unlink()
    for i, data in enumerate(files):
        (folder / str(i)).write_bytes(data[8:-32])


@pytest.fixture(scope="module")
def models(driver, tmp_path_factory):
    """Tiny models of both families, with the templates that were published for them."""
    folder = tmp_path_factory.mktemp("sessions")
    for family, name in ("qwen35", "qwen3_5_think"), ("gemma4", "gemma4_v5"):
        template = assets.chat_template(name).read_text()
        run(driver("write_tiny_model"), family, "tools", folder / f"{family}.gguf", template)
    run(driver("write_tiny_model"), "mmproj", "quantised", folder / "mmproj.gguf")
    return folder


@pytest.fixture
def file(tmp_path):
    return tmp_path / "my chat é.junco"


def turn(model, file, words, *options):
    return junco.json("run", model, "--session", file, "-p", words, *SAMPLING, *options)


def refusal(model, file, *options):
    words = ["run", model, "--session", file, "-p", "a", *SAMPLING, *options]
    return junco.run("junco", *words, status=1).stderr.decode()


@pytest.mark.parametrize("thinking", ["--think", "--no-think"])
@pytest.mark.parametrize("family", ["qwen35", "gemma4"])
def test_the_tenth_process_reads_little_and_has_a_cold_runs_logits(models, file, family, thinking):
    model, cold_file = models / f"{family}.gguf", file.with_name("cold")
    for i in range(9):
        turn(model, file, str(i) * 60, thinking)
    cold_file.write_bytes(without_cache(file.read_bytes()))
    warm, cold = (turn(model, f, "7" * 30, thinking, *ALL_LOGITS) for f in (file, cold_file))
    assert cold["cached_tokens"] == 0
    assert warm["prompt_tokens"] == cold["prompt_tokens"] > 9 * 60
    assert warm["prompt_tokens"] - warm["cached_tokens"] <= 30 + LAST_ANSWER_TOKENS
    assert warm["top_logits"] == cold["top_logits"]


def test_a_cache_on_vulkan_is_saved_and_restored(models, file, monkeypatch):
    monkeypatch.chdir(file.parent)

    def on_gpu(session):
        options = ["--device", "gpu", "--strict", "--session", session]
        return placing.reply([models / "qwen35.gguf"], *options, n=3)

    first = on_gpu(file)
    file.with_name("cold").write_bytes(without_cache(file.read_bytes()))
    warm, cold = on_gpu(file), on_gpu("cold")
    assert warm["cached_tokens"] > first["prompt_tokens"] - 20 > cold["cached_tokens"] == 0
    assert placing.error_of(warm, cold) < 1e-3


def test_a_session_with_media_finds_its_mmproj_and_encodes_nothing_again(models, file, tmp_path):
    file.write_bytes(file_of(*WITH_MEDIA, n_keys=2, n_kept=1))
    first = turn(models / "gemma4.gguf", file, "What?")
    second = turn(models / "gemma4.gguf", file, "Why?")
    assert (first["image_tokens"], first["audio_tokens"]) == (1, 1)
    assert (second["image_tokens"], second["audio_tokens"]) == (0, 0)
    assert second["cached_tokens"] >= first["prompt_tokens"]
    alone = shutil.copy(models / "gemma4.gguf", tmp_path)
    assert "mmproj file" in refusal(alone, file)
    assert "text only" in refusal(models / "qwen35.gguf", file)


def test_format_1_is_read_and_written_as_documented(cli, models, file):
    copy = file.with_name("copy")
    file.write_bytes(given := file_of(*WITH_MEDIA, n_keys=2, n_kept=1))
    with chatting(cli, "run", models / "gemma4.gguf", "--session", file) as say:
        assert "saved" in say(f"/save {copy}\n")
    written = copy.read_bytes()
    assert written == sealed(numbers(1) + written[16:112] + given[112:-32])
    assert written[16:32].rstrip(b"\0") in run(cli, "--version").stdout.split()
    assert file.read_bytes() == given


@pytest.mark.parametrize("family", ["qwen35", "gemma4"])
def test_format_1_lays_its_cache_out_as_documented(models, file, family):
    turn(models / f"{family}.gguf", file, "1" * 600)
    reply = turn(models / f"{family}.gguf", file, "2")
    reader = Reader(file.read_bytes())
    reader.messages()
    n_tokens, kv_type, state, sliding, n_ring, full = struct.unpack("<6Q", reader.take(48))
    tokens = struct.unpack(f"<{n_tokens}i", reader.take(4 * n_tokens))
    assert (n_tokens, kv_type) == (reply["prompt_tokens"] + 5, 0)
    assert list(tokens[-5:]) == reply["tokens"][:5]
    assert (state > 0, sliding > 0) == (family == "qwen35", family == "gemma4")

    def take_state(full_bytes):
        length, reached = reader.number(), reader.number()
        n_segments = -(-length // 256)
        reader.take(state + min(n_segments, n_ring) * sliding + n_segments * full_bytes)
        assert length <= reached
        return length

    assert take_state(full) == n_tokens
    anchor = reader.number()
    lengths = [take_state(0) for _ in range(reader.number())]
    assert lengths[0] == 512 < lengths[1] < lengths[2] == anchor < reply["prompt_tokens"]
    assert reader.at == len(reader.data)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"My notes\n", "is not a saved conversation"),
        (file_of(message(USER, "abc")).replace(b"abc", b"abd"), "checksum"),
        (file_of(message(USER, "abc"))[:-1], "checksum"),
        (file_of(version=2), "use a newer junco"),
        (file_of(message(4, "a")), "too large"),
        (file_of(message(USER, "a"), n_kept=1), "system prompt is missing"),
        (file_of(numbers(USER, 1) + b"\xff" + bytes(24)), "not UTF-8"),
        (file_of(message(USER, "é", media=[picture(1, 1)])), "out of place"),
        (file_of(message(ASSISTANT, "", media=[picture(0, 1)])), "out of place"),
        (file_of(message(USER, "", media=[picture(0, 1, side=50)])), "size"),
        (file_of(message(USER, "", media=[clip(0, 1, float("nan"))])), "level of sound"),
        (file_of(cache=bytes(9)), "follows its end"),
        (file_of(cache=b""), "ends too soon"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_and_untouched(models, file, data, cause):
    file.write_bytes(data)
    assert cause in refusal(models / "gemma4.gguf", file)
    assert file.read_bytes() == data
    assert list(file.parent.iterdir()) == [file]


def test_another_model_reads_the_messages_again_and_says_so(models, file):
    turn(models / "qwen35.gguf", file, "One", "--system", "Be brief.")
    assert "another system prompt" in refusal(models / "qwen35.gguf", file, "--system", "Be long.")
    words = ["run", models / "gemma4.gguf", "--session", file, "-p", "Two", *SAMPLING]
    assert b"saved with another model" in junco.run("junco", *words).stderr
    assert [words for role, words in messages_in(file) if role != ASSISTANT] == [
        "Be brief.",
        "One",
        "Two",
    ]
    assert "no such folder" in refusal(models / "qwen35.gguf", file.parent / "none" / "a")


def test_a_full_context_is_an_error_unless_the_oldest_may_go(models, file):
    model, options = models / "qwen35.gguf", ["--ctx", 300, "--system", "Be brief."]
    for i in range(2):
        assert turn(model, file, str(i) * 80, *options)["dropped_messages"] == 0
    before = file.read_bytes()
    assert "do not fit" in refusal(model, file, *options, "-p", "2" * 80)
    assert file.read_bytes() == before
    dropping = turn(model, file, "2" * 80, *options, "--drop-oldest")
    following = turn(model, file, "3", *options, "--drop-oldest", "--ctx", 330)
    assert dropping["dropped_messages"] == following["dropped_messages"] == 2
    assert following["cached_tokens"] > 160
    assert len(messages_in(file)) == 9


def test_a_chat_retries_undoes_and_saves(cli, models, file):
    command = [cli, "run", models / "qwen35.gguf", "--session", file, "-n", 20, "--ignore-eos"]
    with chatting(*command, "--system", "Be brief.", "--temp", 5, "--no-think") as say:
        assert "nothing to take back" in say("/retry\n")
        assert "nothing to take back" in say("/undo\n")
        say("One\n")
        say("Two\n")
        first = messages_in(file)
        say("/retry\n")
        again = messages_in(file)
        assert again[:-1] == first[:4]
        assert again[4] != first[4]
        assert "give the file" in say("/save\n")
        assert "not a saved conversation" in say(f"/save {models}/gemma4.gguf\n")
        assert "saved" in say(f"/save '{file.with_name('a copy')}'\n")
        assert "taken back" in say("/undo\n")
        assert messages_in(file) == first[:3]
    assert messages_in(file.with_name("a copy")) == again
    with chatting(*command) as say:
        say("/reset\n")
    assert messages_in(file) == [(SYSTEM, "Be brief.")]


def test_a_kill_at_any_moment_of_a_save_leaves_the_old_file_or_the_new(cli, tiny, file):
    partial = file.with_name(f"{file.name}.junco-part")
    options = ["--kv", "f32", "--ctx", 2048]
    turn(tiny, file, "1" * 900, *options)
    old = file.read_bytes()
    command = [cli, "run", tiny, "--session", file, "-p", "2", *SAMPLING, *options]

    def save(seconds):
        """Kills it that long after its save begins, and gives how long the save had run."""
        file.write_bytes(old)
        partial.unlink(missing_ok=True)
        quiet = subprocess.DEVNULL
        with subprocess.Popen(list(map(str, command)), stdout=quiet, stderr=quiet) as process:
            while not partial.exists() and process.poll() is None:
                pass
            start = time.monotonic()
            while time.monotonic() < start + seconds and process.poll() is None:
                pass
            process.send_signal(signal.SIGKILL)
            return time.monotonic() - start

    span = save(60)
    new = file.read_bytes()
    assert new != old
    moments, n_cut_short = random.Random(1), 0
    for attempt in range(400):
        save(span * moments.random() ** 2)
        assert file.read_bytes() in (old, new)
        n_cut_short += partial.exists()
        if attempt >= 25 and n_cut_short >= 10 and partial.exists():
            break
    assert partial.exists(), "no kill came during a save"
    run(*command)
    assert file.read_bytes() == new
    assert not partial.exists()

"""Models in .litertlm files, through Google's real library and beside its own client.

A toy's reply depends on every token of its history: see tools/litertlm_toy.py.
"""

import base64
import io
import json
import shutil

import numpy as np
import pytest
import soundfile
from PIL import Image

import litertlm_assets
from check_litertlm import essence, googles, ours, text_of
from engines import run

END_OF_TURN, STOP_STRING, MAX_TOKENS, CONTEXT_FULL, CANCELLED = range(1, 6)
ERR_UNSUPPORTED, ERR_CONTEXT_FULL = 4, 6
both_abis = pytest.mark.parametrize("abi", litertlm_assets.RELEASES)


def toy(name):
    return litertlm_assets.toys() / f"{name}.litertlm"


@pytest.fixture
def chat(driver):
    return lambda abi, name, *steps: ours(driver("litertlm_chat"), abi, toy(name), *steps)


@pytest.fixture
def junco(cli, tmp_path):
    """Runs a command with the folder lib/ before Google's, and a cache of its own."""
    (tmp_path / "lib").mkdir()

    def call(command, model, *words, status=0, env=None):
        folders = ["--lib-dir", tmp_path / "lib", "--lib-dir", litertlm_assets.library()]
        settings = [*folders, "--cache-dir", tmp_path / "cache", "--threads", 1]
        result = run(cli, command, model, *settings, *words, status=status, env=env)
        return result.stdout.decode(), result.stderr.decode()

    return call


def compile_library(path, source, *, over=None):
    """With `over`, whatever the source does not define comes from Google's library of that ABI."""
    words = []
    if over:
        real = path.with_name("real.so")
        real.symlink_to(litertlm_assets.library(over) / "liblitert-lm.so")
        source = f'#define REAL "{real}"\n{source}'
        run("cc", "-shared", "-x", "c", "-", "-o", path.with_name("stub.so"), f"-Wl,-soname,{real}")
        words = ["-x", "none", "-Wl,--no-as-needed", path.with_name("stub.so")]
    run("cc", "-shared", "-fPIC", "-x", "c", "-", *words, "-o", path, stdin=source.encode())


@both_abis
@pytest.mark.parametrize(
    ("name", "steps"),
    [
        (
            "chat",
            ["max=40", "text=Hi", "send", 'text=a "b"\\\n\t\x01 é😀', "send", "text=", "send"],
        ),
        ("endless", ["fd", "system=Be brief.", "max=30", "penalty=1.5", "text=Hi", "send"]),
        ("thinker", ["text=Hi", "send", "text=More", "send"]),
        (
            "endless",
            [
                "temperature=1.5",
                "top_k=9",
                "top_p=0.9",
                "seed=7",
                "max=30",
                *["text=a", "send"] * 2,
            ],
        ),
    ],
    ids=["greedy", "descriptor", "thoughts", "sampled"],
)
def test_replies_are_those_of_googles_client(chat, abi, name, steps):
    expected = googles(abi, toy(name), *steps)
    assert sum(len(reply["pieces"]) for reply in expected) > 10
    assert essence(chat(abi, name, *steps)) == essence(expected)


@both_abis
@pytest.mark.parametrize(
    ("way", "finish"), [("cancel=5", CANCELLED), ("close=5", 0), ("stop=nqw", STOP_STRING)]
)
def test_a_reply_cut_short_is_rebuilt_as_it_was_seen(chat, abi, way, finish):
    more = ["stop=", "max=20", "text=More", "send"]
    first, second = chat(abi, "endless", way, "text=Hi", "send", *more)
    assert (text_of(first), first["finish"]) == ("inz\\v", finish)
    history = ["text=Hi", "add=user", f"text={text_of(first)}", "add=assistant"]
    assert essence([second]) == essence(googles(abi, toy("endless"), *history, *more))


@both_abis
def test_a_history_is_read_once_and_conversations_are_apart(chat, abi):
    hi, more = ["text=Hi", "send"], ["text=More", "send"]
    steps = ["max=20", "cancel=0", *more, *hi, "swap", *hi, "text=More", "race", "reset", *hi]
    nothing, first, other, second, raced, again = chat(abi, "chat", *steps)
    assert (nothing["pieces"], nothing["finish"]) == ([], CANCELLED)
    assert (first["finish"], second["finish"]) == (END_OF_TURN, MAX_TOKENS)
    assert first["pieces"] == other["pieces"] == again["pieces"]
    assert second["pieces"] == raced["pieces"] != first["pieces"]
    assert second["prefilled"] == second["prompt"] - first["prompt"] - first["generated"]


@both_abis
def test_a_full_context_is_typed_and_leaves_the_history(chat, abi):
    hi, long = ["text=Hi", "send"], ["text=" + "a" * 50, "send"]
    steps = ["context=64", *long, *hi, *hi, "reset", "max=3", *hi, *long, *hi]
    too_long, filled, no_room, _, too_late, fits = chat(abi, "endless", *steps)
    assert {r["status"] for r in (too_long, no_room, too_late)} == {ERR_CONTEXT_FULL}
    assert (filled["finish"], filled["prompt"], filled["generated"]) == (CONTEXT_FULL, 21, 43)
    assert (fits["finish"], fits["prompt"]) == (MAX_TOKENS, 47)


def test_media_are_sent_in_order_as_files_that_lose_nothing(chat, tmp_path):
    random = np.random.default_rng(1)
    wide = random.integers(0, 256, (2, 30001, 3), np.uint8)  # a row takes two of zlib's blocks
    samples = random.integers(-32768, 32768, 501, np.int16)
    wide.tofile(tmp_path / "wide")
    samples.tofile(tmp_path / "clip")
    np.full((2100, 2100, 3), 77, np.uint8).tofile(tmp_path / "huge")
    steps = ["text=a", f"image=30001,{tmp_path}/wide", f"audio={tmp_path}/clip", "text=b"]
    message, refusal = chat("0.18", "chat", *steps, f"image=2100,{tmp_path}/huge", "dump", "send")
    parts = message["content"]
    assert [part.get("text", part["type"]) for part in parts] == [
        "a",
        "image",
        "audio",
        "b",
        "image",
    ]
    image, clip, huge = (io.BytesIO(base64.b64decode(parts[i]["blob"])) for i in (1, 2, 4))
    Image.open(image).verify()
    assert np.array_equal(Image.open(image), wide)
    heard, rate = soundfile.read(clip)
    assert (rate, list(heard)) == (16000, list(samples / 32768))
    assert np.array_equal(Image.open(huge), np.full((1584, 1584, 3), 77))
    assert refusal["status"] == ERR_UNSUPPORTED
    assert "no encoder of images" in refusal["error"]


def test_the_history_can_be_read_cut_and_replaced(chat):
    hi = ["max=20", "text=Hi", "send"]
    first, second, listed, retried = chat(
        "0.18", "chat", *hi, "text=Why", "send", "list", "rewind=3", "send"
    )
    assert listed == ["Hi", text_of(first), "Why", text_of(second)]
    same = f"history=Hi,{text_of(first)},Why"
    _, resent = chat("0.18", "chat", *hi, same, "send")
    assert essence([resent]) == essence([second])
    assert resent["prefilled"] < resent["prompt"]

    added = ["text=Hi", "add=user", f"text={text_of(first)}", "add=assistant", "text=Why", "send"]
    (fresh,) = chat("0.18", "chat", "max=20", *added)
    other = ["max=20", "text=No", "send", same, "send", "history=", "list"]
    _, replaced, emptied = chat("0.18", "chat", *other)
    assert essence([retried]) == essence([replaced]) == essence([fresh])
    assert emptied == []


def test_what_the_library_lacks_is_unsupported(chat):
    *refusals, reply = chat("0.18", "chat", "refusals", "text=Hi", "send")
    assert [r["status"] for r in refusals] == [ERR_UNSUPPORTED] * 15
    assert reply["finish"] == END_OF_TURN


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--memory", "1G"], "no memory budget"),
        (["--ctx", 513], "at most 512 tokens"),
        (["--min-p", 0.1], "min-p"),
        (["--ignore-eos"], "end of a turn"),
        (["--think"], "cannot think"),
        (["--raw"], "no tokens"),
        (["--json", "--top-logits", 2], "no logits"),
        (["--place", "decode=gpu"], "one device"),
    ],
)
def test_the_command_names_what_is_unsupported(junco, words, cause):
    assert cause in junco("run", toy("chat"), "-p", "Hi", *words, status=1)[1]


def test_tools_and_schemas_are_unsupported(junco, tmp_path):
    for option, text in ("--schema", "{}"), ("--tools", '[{"name": "now"}]'):
        (tmp_path / "a.json").write_text(text)
        words = ["-p", "Hi", option, tmp_path / "a.json"]
        assert "no tools or schema" in junco("run", toy("chat"), *words, status=1)[1]


def test_the_cache_is_never_beside_the_model(junco, tmp_path):
    (tmp_path / "models").mkdir()
    for name in "a.litertlm", "renamed.bin":
        model = shutil.copy(toy("thinker"), tmp_path / "models" / name)
        for words in [], ["--cache-dir", ""]:
            reply = json.loads(junco("run", model, "-p", "Hi", "--json", *words)[0])
            assert (reply["thought"], reply["text"], reply["generated_tokens"]) == (
                "hm",
                "Olé!",
                10,
            )
    assert len(list((tmp_path / "models").iterdir())) == 2
    assert len(list((tmp_path / "cache/litertlm").iterdir())) == 1


def test_bench_reports_the_tokens_that_it_timed(junco):
    result = json.loads(junco("bench", toy("endless"), "-p", 100, "-n", 8, "--json")[0])
    assert 90 < result["prefill_tokens"] <= 100
    assert result["decode_tokens"] == 8
    assert min(result["prefill_tok_s"], result["decode_tok_s"]) > 0


def test_inspect_reads_what_googles_builder_wrote(cli):
    plain, compiled = (
        json.loads(run(cli, "inspect", toy(n), "--json").stdout) for n in ("cpu-only", "sm8750")
    )
    assert (plain["backends"], plain["npu_target"], plain["context_length"]) == ("cpu", None, 512)
    assert [s["type"] for s in plain["sections"]] == ["llm_metadata", "tokenizer_json", "tflite"]
    assert (compiled["backends"], compiled["npu_target"]) == ("npu", "Qualcomm SM8750")
    assert "compiled for Qualcomm SM8750" in run(cli, "inspect", toy("sm8750")).stdout.decode()


def test_a_file_that_is_a_byte_short_never_reaches_the_library(junco, tmp_path):
    (tmp_path / "a.litertlm").write_bytes(toy("chat").read_bytes()[:-1])
    assert "is cut off: 1 of its" in junco("run", tmp_path / "a.litertlm", "-p", "Hi", status=1)[1]


def test_a_file_with_nothing_in_its_sections_is_an_error(junco, driver, tmp_path):
    run(driver("write_hollow_litertlm"), tmp_path / "a.litertlm")
    assert "could not load" in junco("run", tmp_path / "a.litertlm", "-p", "Hi", status=1)[1]


@pytest.mark.parametrize(
    ("source", "over", "cause"),
    [
        ("int unrelated;", None, "does not load as that"),
        ("void litert_lm_engine_create(void) {}", None, "before 0.18"),
        ("int litert_lm_engine_create, litert_lm_get_last_error_code;", None, "lacks litert_lm_"),
        (
            "int litert_lm_get_api_version(int *a, int *b) { *a = 2; return *b = 0; }",
            "1.0",
            "C API 2.0",
        ),
    ],
)
def test_any_other_abi_is_refused(junco, tmp_path, source, over, cause):
    compile_library(tmp_path / "lib/liblitert-lm.so", source, over=over)
    assert cause in junco("run", toy("chat"), "-p", "Hi", status=1)[1]


def test_a_missing_library_is_named_with_its_remedy(cli):
    error = run(cli, "run", toy("chat"), "-p", "Hi", status=1).stderr.decode()
    assert "'liblitert-lm.so' was not found" in error
    assert "litert-lm-api" in error


def placed(junco, name, *words):
    """The row of the decode."""
    reply = json.loads(junco("run", toy(name), "-p", "Hi", "-n", 3, "--json", *words)[0])
    return reply["placement"][-1]


def test_the_npu_falls_back_on_a_plain_file_and_says_why(junco):
    row = placed(junco, "cpu-only", "--device", "npu,gpu")
    assert (row["part"], row["device"], row["is_fallback"]) == ("text", "cpu", True)
    assert row["unverified"] is None
    npu, gpu = (passed["reason"] for passed in row["passed_over"])
    assert "no TF_LITE_AUX section" in npu
    assert "allows only cpu" in gpu
    words = ["run", toy("chat"), "-p", "Hi", "-n", 3, "--device", "npu"]
    assert "warning: prefill.text ran on cpu; not on npu: the file" in junco(*words)[1]
    assert "TF_LITE_AUX" in junco(*words, "--strict", status=3)[1]
    assert not placed(junco, "cpu-only", "--device", "auto", "--strict")["is_fallback"]


def test_a_gpu_that_cannot_take_the_graph_is_passed_over(junco):
    (passed,) = placed(junco, "chat", "--device", "gpu", "--no-fp16")["passed_over"]
    assert passed["device"] == "gpu"


def add_vendor_libraries(folder):
    compile_library(
        folder / "libLiteRtDispatch_Qualcomm.so", "int LiteRtDispatchGetApi() { return 1; }"
    )
    for name in "libQnnHtp.so", "libQnnSystem.so", "libLiteRtCompilerPlugin_Qualcomm.so":
        (folder / name).touch()


# The library as it is at its worst: asked for an NPU it uses the CPU, or aborts.
DECEIVER = """
#include <dlfcn.h>
#include <stdlib.h>
void *litert_lm_engine_settings_create(const char *path, const char *backend) {
    void *(*real)(const char *, const char *, const char *, const char *) =
        dlsym(dlopen(REAL, RTLD_NOW), __func__);
    if (*backend == 'n' && getenv("NPU_ABORTS")) abort();
    return real(path, "cpu", 0, 0);
}
"""


def test_the_chip_and_the_vendors_libraries_are_checked_before_a_try(junco, tmp_path):
    compile_library(tmp_path / "lib/liblitert-lm.so", DECEIVER, over="0.18")

    def refusal(*words):
        words = ["-p", "Hi", "--device", "npu", *words]
        return junco("run", toy("sm8750"), *words, status=1, env={"NPU_ABORTS": 1})[1]

    assert "does not name its chip" in refusal()
    assert "compiled for SM8750, and this chip is SM8650" in refusal("--soc", "SM8650")
    assert "no library folder has libQnnHtp.so" in refusal("--soc", "sm8750")
    add_vendor_libraries(tmp_path / "lib")
    row = placed(junco, "sm8750", "--device", "npu", "--soc", "SM8750", "--strict")
    assert (row["device"], row["unverified"]) == ("npu", None)
    (tmp_path / "lib/libLiteRtDispatch_Qualcomm.so").write_text("not a library")
    assert "does not load" in refusal("--soc", "SM8750")
    assert "runs only on the NPU" in junco("run", toy("sm8750"), "-p", "Hi", status=1)[1]


def test_an_npu_that_the_library_refuses_is_passed_over(junco, tmp_path):
    add_vendor_libraries(tmp_path / "lib")
    (passed,) = placed(junco, "aux", "--device", "npu")["passed_over"]
    assert "LiteRT-LM could not load the model" in passed["reason"]


def test_a_run_that_cannot_be_confirmed_is_unverified_and_fails_strict(junco, tmp_path):
    add_vendor_libraries(tmp_path / "lib")
    compile_library(tmp_path / "lib/liblitert-lm.so", DECEIVER, over="0.18")
    row = placed(junco, "aux", "--device", "npu")
    assert (row["device"], row["is_fallback"]) == ("npu", False)
    assert "compiled as it loads" in row["unverified"]
    words = ["run", toy("aux"), "-p", "Hi", "-n", 3, "--device", "npu"]
    assert "warning: prefill.text was given to npu; unverified" in junco(*words)[1]
    assert "unverified" in junco(*words, "--strict", status=3)[1]

    junco(*words, status=-6, env={"NPU_ABORTS": 1})
    assert "the process died while trying it" in junco(*words, env={"NPU_ABORTS": 1})[1]

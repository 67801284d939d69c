"""Whole models through the command: on Qualcomm's emulated NPU, on LiteRT's CPU back end, and on a
fake NNAPI. tests/unit/test_offload.c has the rules, on fake routes.
"""

import json
from pathlib import Path

import gguf
import pytest

import litert_assets
import qnn_assets
from engines import BUILD, built, run
from placing import attempt, error_of, ran_on, reasons, reply

OFFLOADED = {"prefill.projections", "prefill.mlp"}
# The CPU rounds activations to 8 bits and the NPU does not, so this is mostly the CPU's error.
BOUND = 0.06


def folders(paths):
    return [word for path in paths for word in ("--lib-dir", path)]


def emulator(soc="SM8650"):
    return [*folders(qnn_assets.library_folders()), "--soc", soc]


@pytest.fixture(scope="module")
def models(driver, tmp_path_factory):
    folder = tmp_path_factory.mktemp("npu")
    for name in "qwen35", "gemma4", "qwen2":
        run(driver("write_tiny_model"), name, "quantised", folder / f"{name}.gguf")
    return {name: [folder / f"{name}.gguf"] for name in ("qwen35", "gemma4", "qwen2")}


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def notes(answer):
    return " ".join(row["note"] for row in answer["placement"])


@pytest.mark.parametrize("soc", ["SM8650", "SM8750"])
@pytest.mark.parametrize("family", ["qwen35", "gemma4"])
def test_the_emulator_prefills_and_the_cpu_decodes(models, family, soc):
    expected = reply(models[family])
    answer = reply(models[family], "--device", "npu", "--strict", "--chunk", 256, *emulator(soc))
    print(f"error {error_of(answer, expected):.2g}")
    assert 0 < error_of(answer, expected) < BOUND
    assert ran_on(answer, "qnn") == OFFLOADED
    assert ran_on(answer, "cpu") == ran_on(expected, "cpu") - OFFLOADED
    for row, same in zip(answer["placement"], expected["placement"], strict=True):
        assert (row["layers"], row["tokens"]) == (same["layers"], same["tokens"])
        assert row["is_emulated"] == (row["device"] == "qnn") == ("emulat" in row["device_name"])
        assert row["device"] == "cpu" or soc in row["device_name"]


def test_mlps_on_the_npu_attention_on_vulkan_and_decode_on_the_cpu(models):
    rules = ["--place", "prefill.mlp=npu,attention=gpu,decode=cpu", "--strict", "--chunk", 256]
    answer = reply(models["qwen35"], *rules, *emulator())
    assert error_of(answer, reply(models["qwen35"])) < BOUND
    assert ran_on(answer, "qnn") == {"prefill.mlp"}
    assert ran_on(answer, "gpu") == {"prefill.attention"}
    assert not any(row["copied_kv_bytes"] for row in answer["placement"])


def test_auto_turns_the_emulator_down(models):
    answer = reply(models["qwen35"], "--place", "prefill.mlp=auto", "--preload", *emulator())
    assert answer["device"] == "cpu"
    assert "it is an emulator" in reasons(answer)
    assert answer["npu"]["compiled_graphs"] == 0


def test_a_missing_library_is_named_and_the_cpu_answers(models):
    answer = reply(models["qwen35"], "--device", "npu", "--soc", "SM8650")
    assert answer["top_logits"] == reply(models["qwen35"])["top_logits"]
    for library in "libonnxruntime", "libLiteRt", "libneuralnetworks":
        assert library in reasons(answer)
    words = [*models["qwen35"], "--soc", "SM8650"]
    strict = attempt("run", *words, "-p", "a", "--device", "npu", "--strict", status=3)
    assert b"libonnxruntime" in strict.stderr
    assert b"libonnxruntime" in attempt("compile", *words, status=3).stderr


def test_a_second_start_compiles_nothing_and_a_damaged_entry_is_rebuilt(models):
    def start(soc="SM8650"):
        answer = reply(models["qwen35"], "--place", "prefill.mlp=npu", "--strict", *emulator(soc))
        return answer, [answer["npu"][f"{n}_graphs"] for n in ("compiled", "cached", "damaged")]

    ahead = attempt("compile", *models["qwen35"], "--place", "mlp=npu", *emulator(), "--json")
    assert json.loads(ahead.stdout)["npu"]["compiled_graphs"] == 2
    first, counts = start()
    assert (counts, notes(first).strip()) == ([0, 2, 0], "")

    largest = max(Path("cache/graphs").glob("*/*"), key=lambda path: path.stat().st_size)
    with largest.open("r+b") as file:
        file.seek(largest.stat().st_size // 2)
        file.write(bytes(4096))
    mended, counts = start()
    assert counts == [1, 1, 1]
    assert "1 damaged cache entry was rebuilt" in notes(mended)
    assert mended["top_logits"] == first["top_logits"]
    assert start("SM8750")[1] == [2, 0, 0]


@pytest.mark.parametrize(
    ("norm", "size", "part", "words"),
    [
        ("blk.1.attn_norm.weight", 1e5, "projections", "were scaled into fp16's range"),
        ("blk.0.ffn_norm.weight", 1e3, "mlp", ""),
        ("blk.0.ffn_norm.weight", 1e5, "mlp", "no scaling brings within fp16's range"),
    ],
)
def test_an_input_of_1e5_gives_the_right_answer(models, tmp_path, norm, size, part, words):
    """The reference is Vulkan in f32, since 8 bits cannot hold the rest of such an input."""
    loud = tmp_path / "loud.gguf"
    loud.write_bytes(models["qwen2"][0].read_bytes())
    next(t for t in gguf.GGUFReader(loud, "r+").tensors if t.name == norm).data[3] = size
    exact = ["--device", "gpu", "--no-fp16", "--kv", "f32", "--preload"]
    answer = reply([loud], *exact, "--place", f"prefill.{part}=qnn,gpu", *emulator())
    assert error_of(answer, reply([loud], *exact)) < 0.02
    assert words in notes(answer) + reasons(answer)
    assert bool(ran_on(answer, "qnn")) == ("no scaling" not in words)


@pytest.mark.parametrize("family", ["qwen35", "gemma4"])
def test_litert_runs_on_its_cpu_back_end_only_when_it_is_named(models, family):
    libraries = folders(litert_assets.library_folders())
    answer = reply(models[family], "--device", "litert", "--strict", *libraries)
    print(f"error {error_of(answer, reply(models[family])):.2g}")
    assert 0 < error_of(answer, reply(models[family])) < BOUND
    assert ran_on(answer, "litert") == OFFLOADED
    assert all(row["is_emulated"] for row in answer["placement"] if row["device"] == "litert")
    assert reply(models[family], "--device", "npu", "--preload", *libraries)["device"] == "cpu"


def on_nnapi(model, phone, *options):
    fake = ["--lib-dir", built(BUILD / "tests/npu/libneuralnetworks.so").parent]
    return reply(
        model, "--device", "npu", "--preload", *fake, *options, env={"JUNCO_FAKE_NNAPI": phone}
    )


@pytest.mark.parametrize("family", ["qwen35", "gemma4"])
def test_nnapi_on_a_phone_that_works(models, family):
    answer = on_nnapi(models[family], "", "--strict")
    print(f"error {error_of(answer, reply(models[family])):.2g}")
    assert error_of(answer, reply(models[family])) < BOUND
    assert ran_on(answer, "nnapi") == OFFLOADED
    assert on_nnapi(models[family], "cached-only", "--strict")["npu"]["compiled_graphs"] == 0


@pytest.mark.parametrize(
    ("phone", "cause", "kept"),
    [
        ("reference-only", "reference", set()),
        ("lacks=LOGISTIC", "LOGISTIC", {"prefill.projections"}),
        ("wrong", "disagreed with the CPU", set()),
    ],
)
def test_nnapi_on_a_phone_that_does_not(models, phone, cause, kept):
    answer = on_nnapi(models["qwen35"], phone)
    assert error_of(answer, reply(models["qwen35"])) < (BOUND if kept else 1e-9)
    assert cause in reasons(answer)
    assert ran_on(answer, "nnapi") == kept


def test_a_failure_in_the_middle_of_a_prompt_leaves_the_cpus_very_answer(models):
    first = on_nnapi(models["qwen35"], "")
    n_runs = sum(row["submissions"] for row in first["placement"])
    answer = on_nnapi(models["qwen35"], f"fails={n_runs * 2 // 3}")
    assert answer["top_logits"] == reply(models["qwen35"])["top_logits"]
    assert "it failed during prefill" in reasons(answer)
    assert ran_on(answer, "nnapi") == OFFLOADED, "the chunk before the failure is counted"

"""One binary on CPUs that this machine is not: qemu's models, and AVX-512 through SIMDe."""

import platform

import pytest

from engines import BUILD, PINNED, Junco, arm64, run

pytestmark = pytest.mark.slow
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs the x86 build")


@pytest.mark.parametrize(
    ("junco", "tier"),
    [
        (arm64("cortex-a53"), "neon"),
        (arm64("cortex-a76"), "dotprod"),
        (arm64(), "i8mm"),
        pytest.param(Junco(emulator=("qemu-x86_64", "-cpu", "Nehalem")), "c", marks=on_x86),
        pytest.param(Junco(emulator=("qemu-x86_64", "-cpu", "Haswell")), "avx2", marks=on_x86),
    ],
)
def test_each_cpu_gets_its_tier_and_generates(junco, tier, tiny):
    options = ["run", tiny, "-p", "Hello", "-n", 4, "--temp", 0, "--top-logits", 1, "--ignore-eos"]
    reply, native = junco.json(*options), PINNED.json(*options)
    assert (reply["cpu_tier"], len(reply["tokens"])) == (tier, 4)
    assert reply["top_logits"][0][0][1] == pytest.approx(native["top_logits"][0][0][1], abs=0.1)


def test_asking_for_a_tier_that_the_cpu_lacks_gives_the_best_it_has(tiny):
    assert arm64("cortex-a76", "i8mm").chosen_tier(tiny) == "dotprod"


def test_real_weights_answer_on_arm(smollm):
    reply = arm64().json(
        "run", smollm, "--raw", "-p", "The capital of France is", "--temp", 0, "-n", 1
    )
    assert (reply["cpu_tier"], reply["text"]) == ("i8mm", " Paris")


@on_x86
def test_the_avx512_kernels_pass_the_checker():
    if b"skipped" not in Junco().run("junco-check-kernels", "avx512", "vnni", status=None).stdout:
        pytest.skip("this CPU runs them itself, and the checker has seen them")
    run("cmake", BUILD)  # SIMDe may have been installed since the build was configured
    run("cmake", "--build", BUILD, "--target", "check-emulated-avx512")
    Junco().run("tests/check_kernels/check-emulated-avx512", "avx512", "vnni")

"""The conformance suite on conda-forge's lavapipe, which is newer than the one that ctest uses,
and the shim's faults that end a process."""

import os
import signal
import subprocess

import pytest

import assets
from engines import built, run

VALIDATION = {
    "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
    "VK_LAYER_ENABLES": "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT",
}


@pytest.fixture(scope="module")
def shimmed(build_dir):
    shim = built(build_dir / "tests/vulkan/shim/libvulkan.so.1")
    return [built(build_dir / "junco-check-devices"), "--lib-dir", shim.parent]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "vector_bits", "fake", "words"),
    [
        (["vulkan"], 256, "", "fp16 off, shares imported pages, imports weights"),
        (["--brief", "fp16"], 512, "android,phone", "fp16 on, shares AHardwareBuffers"),
    ],
)
def test_the_newer_driver_conforms(shimmed, arguments, vector_bits, fake, words):
    settings = {
        "VK_ICD_FILENAMES": assets.newer_lavapipe(),
        "LP_NATIVE_VECTOR_WIDTH": vector_bits,
        "JUNCO_FAKE_VULKAN": fake,
    }
    result = run(*shimmed, *arguments, env=VALIDATION | settings)
    output = (result.stdout + result.stderr).decode()
    print(output)
    assert "Mesa 26" in output
    assert f"subgroups of {vector_bits // 32}," in output
    assert words in output
    assert "Validation" not in output


def test_a_missing_driver_is_a_skip_unless_it_was_asked_for(shimmed):
    fake = {"JUNCO_FAKE_VULKAN": "no-driver"}
    assert (
        b"vulkan: skipped: there is no Vulkan driver" in run(*shimmed, "--brief", env=fake).stdout
    )
    assert b"vulkan: failed" in run(*shimmed, "vulkan", env=fake, status=1).stdout


@pytest.mark.parametrize("fault", ["zeros", "nan"])
def test_wrong_results_fail_every_kind_of_check(shimmed, fault):
    result = run(*shimmed, "--brief", "vulkan", env={"JUNCO_FAKE_VULKAN": fault}, status=1)
    kinds = [line.split() for line in result.stdout.decode().splitlines() if "worst error" in line]
    assert len(kinds) == 5
    assert all(float(words[-4]) > 0.1 for words in kinds)


def test_the_shim_can_crash_and_hang(shimmed):
    run(*shimmed, "vulkan", env={"JUNCO_FAKE_VULKAN": "crash"}, status=-signal.SIGSEGV)
    hanging = os.environ | {"JUNCO_FAKE_VULKAN": "hang"}
    with pytest.raises(subprocess.TimeoutExpired) as expired:
        subprocess.run([*shimmed, "vulkan"], env=hanging, capture_output=True, timeout=2)
    assert not expired.value.stdout

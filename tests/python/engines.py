"""Running junco, on any build, kernel tier or emulated CPU, and llama.cpp beside it."""

import json
import os
import platform
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import assets

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("JUNCO_BUILD_DIR") or ROOT / "build").resolve()
TIERS = {
    "x86_64": ["c", "avx2", "avx512", "vnni"],
    "aarch64": ["c", "neon", "dotprod", "i8mm"],
}


def built(path):
    if not path.exists():
        pytest.fail(f"{path} is not built; `make test` or `make test-all` builds it", pytrace=False)
    return path


def run(*command, env=None, cwd=None, stdin=b"", status=0, timeout=600):
    """Runs a program that must exit with `status`, unless that is None.

    `env` is added to this process's environment.
    """
    result = subprocess.run(
        [str(word) for word in command],
        env=os.environ | {key: str(value) for key, value in (env or {}).items()},
        cwd=cwd,
        input=stdin,
        capture_output=True,
        timeout=timeout,
    )
    if status is not None and result.returncode != status:
        output = (result.stdout[-4000:] + result.stderr[-8000:]).decode(errors="replace")
        pytest.fail(f"{command[0]} exited with {result.returncode}:\n{output}", pytrace=False)
    return result


@dataclass(frozen=True)
class Junco:
    build: Path = BUILD
    tier: str | None = None  # the value of JUNCO_CPU
    emulator: tuple[str, ...] = ()

    def run(self, program, *arguments, **keywords):
        env = {"JUNCO_CPU": self.tier} if self.tier else {}
        return run(*self.emulator, built(self.build / program), *arguments, env=env, **keywords)

    def json(self, *arguments, **keywords):
        return json.loads(self.run("junco", *arguments, "--json", **keywords).stdout)

    def chosen_tier(self, model):
        report = self.run("tests/dump_logits", model, "f16", 1, 0, 1, 0).stderr
        return re.search(rb"tier=(\w+)", report)[1].decode()

    def logits(self, model, ids, *, kv="f32", threads=2, chunk=0, n_decoded=8):
        """[position, token]. The last `n_decoded` ids are fed one by one."""
        result = self.run(
            "tests/dump_logits", model, kv, threads, chunk, len(ids) - n_decoded, *ids
        )
        if self.tier and f"tier={self.tier}\n".encode() not in result.stderr:
            assert not self.emulator, f"the emulated CPU should run {self.tier}"
            pytest.skip(f"this CPU cannot run the {self.tier} kernels")
        return np.frombuffer(result.stdout, np.float32).reshape(len(ids), -1)


def arm64(cpu="max,pauth=off", tier=None):
    emulator = ("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-cpu", cpu)
    return Junco(ROOT / "build-arm64", tier, emulator)


# Parameters for tests that hold on every tier: this machine's, then Arm's under qemu.
EVERY_TIER = [
    *(pytest.param(Junco(tier=tier), id=tier) for tier in TIERS[platform.machine()]),
    *(
        pytest.param(arm64(tier=tier), id=f"qemu-{tier}", marks=pytest.mark.slow)
        for tier in TIERS["aarch64"][1:]
    ),
]


# Rounded activations make two engines drift apart by chance. With both held to AVX2, a comparison
# gives the same figures on every x86 machine.
PINNED = Junco(tier="avx2" if platform.machine() == "x86_64" else None)


def llama_cpp_logits(model, ids, *, repack=False):
    """[position, token], at llama.cpp's most exact: an F32 cache and no flash attention."""
    with tempfile.NamedTemporaryFile() as file:
        settings = ["ctx=512", "kv=0", "fa=0", f"repack={int(repack)}", f"logits={file.name}"]
        if PINNED.tier:
            settings.append(f"cpu={assets.libllama().with_name('libggml-cpu-haswell.so')}")
        ids_setting = "ids=" + ",".join(map(str, ids))
        run(built(BUILD / "tests/peer"), assets.libllama(), model, *settings, ids_setting)
        return np.fromfile(file.name, np.float32).reshape(len(ids), -1)


def rms(values):
    return float(np.sqrt(np.mean(np.square(values), dtype=np.float64)))

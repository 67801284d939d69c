"""Running junco, on any build, kernel tier or emulated CPU, and llama.cpp beside it."""

import json
import os
import platform
import re
import subprocess
import sys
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


def text(words):
    """This and the next two make the parts of a message."""
    return {"type": "text", "text": words}


def picture(pixels, budget=0):
    return {"type": "image", "pixels": np.ascontiguousarray(pixels), "budget": budget}


def clip(samples, rate=16000, cuts=None):
    """With `cuts`, it arrives in pieces that end there, and junco reads ahead after each."""
    return {"type": "audio", "samples": samples, "rate": rate, "cuts": cuts}


def part_words(part, folder):
    """A part as chat_logits takes it, with its data written to files in `folder`."""

    def save(values):
        with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
            file.write(values.tobytes())
        return file.name

    if part["type"] == "text":
        return ["text", part["text"]]
    if part["type"] == "image":
        height, width, _ = part["pixels"].shape
        return ["image", save(part["pixels"]), width, height, part["budget"]]
    words = []
    for piece in np.split(part["samples"], part["cuts"] or []):
        words += ["more" if words else "audio", save(piece), part["rate"]]
        words += ["ahead"] if part["cuts"] else []
    return words


@dataclass(frozen=True)
class Turn:
    logits: np.ndarray  # [step, token]
    tokens: np.ndarray  # what the cache then holds
    n_cached: int  # of the prompt's tokens, those that had been read before it was sent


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

    def run_driver(self, name, *arguments):
        """The output of a driver that reports its tier, which must be this one's."""
        result = self.run(f"tests/{name}", *arguments)
        if self.tier and f"tier={self.tier}\n".encode() not in result.stderr:
            assert not self.emulator, f"the emulated CPU should run {self.tier}"
            pytest.skip(f"this CPU cannot run the {self.tier} kernels")
        return result.stdout

    def logits(self, model, ids, *, kv="f32", threads=2, chunk=0, n_decoded=8):
        """[position, token]. The last `n_decoded` ids are fed one by one."""
        n_prompt = len(ids) - n_decoded
        output = self.run_driver("dump_logits", model, kv, threads, chunk, n_prompt, *ids)
        return np.frombuffer(output, np.float32).reshape(len(ids), -1)

    def chat(self, model, mmproj, turns, *, n_steps, kv="f32", threads=2, chunk=0):
        """A Turn for each of the user's `turns`, which are lists of parts."""
        with tempfile.TemporaryDirectory() as folder:
            words = []
            for parts in turns:
                words += [word for part in parts for word in part_words(part, folder)] + ["send"]
            settings = [kv, threads, chunk, n_steps]
            output = self.run_driver("chat_logits", model, mmproj, *settings, *words)
        (n_vocab,), rest = np.split(np.frombuffer(output, np.int32), [1])
        results = []
        for _ in turns:
            logits, (n_cached, n_tokens), rest = np.split(
                rest, n_steps * n_vocab + np.array([0, 2])
            )
            tokens, rest = np.split(rest, [n_tokens])
            results.append(Turn(logits.view(np.float32).reshape(n_steps, -1), tokens, n_cached))
        return results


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


def llama_cpp_logits(model, ids, *, repack=False, rows=(), q8_cache=False):
    """[position, token], at llama.cpp's most exact, an F32 cache and no flash attention,
    unless it is to have a `q8_cache`.

    Each negative id stands for the next of the soft tokens in `rows`.
    """
    with tempfile.TemporaryDirectory() as folder:
        np.asarray(rows, np.float32).tofile(f"{folder}/rows")
        settings = [f"ctx={max(512, len(ids))}", f"repack={int(repack)}"]
        settings.append("t=1")  # a second thread would spin while another test has its core
        settings += ["kv=8", "fa=1"] if q8_cache else ["kv=0", "fa=0"]
        settings += [f"rows={folder}/rows", f"logits={folder}/logits"]
        if PINNED.tier:
            settings.append(f"cpu={assets.libllama().with_name('libggml-cpu-haswell.so')}")
        ids_setting = "ids=" + ",".join(map(str, ids))
        run(built(BUILD / "tests/peer"), assets.libllama(), model, *settings, ids_setting)
        return np.fromfile(f"{folder}/logits", np.float32).reshape(len(ids), -1)


def llama_cpp_soft_tokens(model, mmproj, part):
    """[token, width]: what llama.cpp's encoder makes of a picture or a clip."""
    library = assets.llama_program("llama-mtmd-cli").parents[1] / "lib/libmtmd.so"
    script = Path(__file__).with_name("mtmd_encode.py")
    values = part["pixels"] if part["type"] == "image" else part["samples"]
    command = [sys.executable, script, library, model, mmproj, *values.shape[:2]]
    return np.array(json.loads(run(*command, stdin=values.tobytes()).stdout), np.float32)


def rms(values):
    return float(np.sqrt(np.mean(np.square(values), dtype=np.float64)))


def assert_close(logits, expected, tolerance=1e-3):
    errors = np.abs(logits - expected).max(axis=1)
    print(f"largest difference: {errors.max():.1e}")
    assert errors.max() <= tolerance, f"departs from position {np.argmin(errors <= tolerance)}"

"""tools/phone.py against fake_adb.sh, which runs what is pushed to it in a real shell."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest

import phone as script
from engines import ROOT, run

RESULT = {"prefill_tok_s": 200, "decode_tok_s": 20, "cpu_tier": "i8mm", "threads": 6}
FALLBACK = {"device": "cpu", "is_fallback": True, "passed_over": [{"reason": "it wrote zeros"}]}


class Phone:
    """A fake phone, and artifacts for it in which the programs are quick scripts."""

    def __init__(self, folder):
        self.folder = folder
        self.root = folder / "phone"
        self.files = self.root / script.FILES.lstrip("/")
        self.artifacts = folder / "my artifacts"
        self.programs = self.artifacts / "bin" / "arm64-v8a"
        self.model = folder / "model.gguf"
        for made in (self.root / "proc", self.programs, folder / "path"):
            made.mkdir(parents=True)
        (self.root / "proc" / "meminfo").write_text("MemTotal:       11500000 kB\n")
        (self.artifacts / script.APK).touch()
        self.write_junco(cpu=None)
        for checker in "junco-check-kernels", "junco-check-devices":
            (self.programs / checker).write_text("#!/bin/sh\necho 0 failed")
        (folder / "path" / "adb").symlink_to(Path(__file__).with_name("fake_adb.sh"))
        self.model.write_bytes(b"GGUF" * 100)

    def write_junco(self, **devices):
        """Each device that is present, with its row of the placement unless it simply runs."""
        findings = [{"kind": "kernels", "name": "i8mm", "is_present": True, "detail": None}]
        findings += [
            {"kind": "device", "name": name, "is_present": name in devices, "detail": "a | b"}
            for name in ("cpu", "gpu", "nnapi")
        ]
        answers = {"doctor": {"findings": findings}, "--version": "junco"}
        for name, row in devices.items():
            placement = [row or {"device": name, "is_fallback": False, "passed_over": []}]
            answers[f"bench--device{name}"] = RESULT | {"placement": placement}
        cases = "".join(f"{key}) echo '{json.dumps(text)}' ;;\n" for key, text in answers.items())
        (self.programs / "junco").write_text(f"#!/bin/sh\ncase $1$4$5 in\n{cases}esac")

    def examine(self, *options, status=0, path=None, **faults):
        """Returns what the script said on stderr."""
        (self.root / "calls").write_text("")
        env = {f"FAKE_{name.upper()}": value for name, value in faults.items()}
        env |= {"PHONE": self.root, "ANDROID_SERIAL": "", "ANDROID_HOME": ""}
        env["JUNCO_CACHE"] = self.folder / "cache"
        env["PATH"] = path or f"{self.folder / 'path'}:/usr/bin:/bin"
        # -S leaves it only the standard library.
        command = [sys.executable, "-S", ROOT / "tools" / "phone.py", self.model, *options]
        command += ["--artifacts", self.artifacts]
        return run(*command, env=env, cwd=self.folder, status=status).stderr.decode()

    @property
    def report(self):
        return (self.folder / "report.md").read_text()

    @property
    def calls(self):
        return (self.root / "calls").read_text()

    def section(self, title):
        return self.report.split(f"## {title}\n")[1].split("\n## ")[0]


@pytest.fixture
def phone(tmp_path):
    return Phone(tmp_path)


def test_the_real_programs_run_and_names_stay_text(phone, build_dir, tiny):
    for name in "junco", "junco-check-kernels":  # the device checker is slow, and CTest runs it
        shutil.copy(build_dir / name, phone.programs)
    phone.model = phone.folder / 'it\'s a "model" $(touch oops); ```é* &.gguf'
    shutil.copy(tiny, phone.model)
    phone.examine()
    assert "Every step passed." in phone.report
    for fact in ("Acme Wren \\| 5G", "pineapple", "15 (API 35), arm64-v8a", "16384", "11.8 GB"):
        assert f"| {fact} |" in phone.section("Device")
    assert re.search(r"80%, plugged in.*30\.5 °C.*none", phone.section("Before"), re.S)
    assert re.search(r"32\.5 °C.*moderate", phone.section("After"), re.S)
    assert re.search(r"\nc +\d+ checks, 0 failed\n +int8 peak", phone.section("Kernel checker"))
    assert "| device | nnapi | no |" in phone.section("junco doctor")
    for device in "cpu", "gpu":
        text = phone.section(f"junco bench on the {device}").split("```")[1]
        decode = json.loads(text.removeprefix("json"))["decode_tok_s"]
        assert f"decode at {decode:.1f} tokens" in phone.report
        assert f"| {decode:.1f} | {device.upper()} |" in phone.section("Comparison")
    assert f"````\n{phone.model.name} has {tiny.stat().st_size} bytes\n" in phone.report
    assert phone.section("The app's benchmark on the cpu").endswith("\n````\n")
    assert {file.name for file in phone.files.iterdir()} == {phone.model.name, "benchmark.txt"}
    assert not list(phone.folder.rglob("oops"))


def test_every_device_that_is_present_is_timed_and_compared(phone):
    phone.write_junco(cpu=None, gpu=None)
    phone.examine()
    assert "| device | gpu | yes | a \\| b |" in phone.section("junco doctor")
    assert "0 failed" in phone.section("Device checker")
    assert phone.section("Comparison").strip().splitlines()[2:] == [
        "| cpu | command | 200.0 | 20.0 | CPU |",
        "| cpu | app | 190.0 | 19.0 | CPU |",
        "| gpu | command | 200.0 | 20.0 | GPU |",
        "| gpu | app | 190.0 | 19.0 | GPU |",
    ]
    assert re.search(r"--es device cpu\n.*force-stop.*--device gpu\n", phone.calls, re.S)


def test_a_fallback_fails_its_step_and_shows_in_the_comparison(phone):
    phone.write_junco(cpu=None, gpu=FALLBACK)
    phone.examine(status=1, app="shuns-gpu")
    assert "Failed: junco bench on the gpu, The app's benchmark on the gpu.\n" in phone.report
    assert "ran on the gpu: it wrote zeros" in phone.section("junco bench on the gpu")
    assert "| gpu | command | 200.0 | 20.0 | CPU (fallback) |" in phone.section("Comparison")
    assert "| gpu | app |  |  | no result |" in phone.section("Comparison")


def test_a_file_is_pushed_only_if_the_phone_lacks_it(phone):
    mmproj = phone.folder / "mmproj.gguf"
    mmproj.write_bytes(b"encoders")
    phone.examine("--mmproj", mmproj)
    assert phone.calls.count(".gguf.part\n") == 4  # each is cleared, and then pushed
    phone.examine("--mmproj", mmproj, free_blocks=0)
    assert ".part" not in phone.calls
    mmproj.write_bytes(b"ENCODERS")
    phone.examine("--mmproj", mmproj)
    assert "Files pushed: 1. Already there: 1." in phone.report
    assert (phone.files / "mmproj.gguf").read_bytes() == b"ENCODERS"


def test_all_the_files_of_a_split_model_are_pushed(phone):
    phone.model = phone.model.rename(phone.folder / "big-00001-of-00002.gguf")
    assert "big-00002-of-00002.gguf is not a file" in phone.examine(status=1)
    (phone.folder / "big-00002-of-00002.gguf").write_bytes(b"rest")
    phone.examine()
    assert (phone.files / "big-00002-of-00002.gguf").read_bytes() == b"rest"


def test_the_serial_chooses_among_devices(phone):
    serial = "adb-R5 (2)._adb-tls-connect._tcp"
    phone.examine("--serial", serial, serial=serial, devices=f"A\toffline\n{serial}\tdevice")
    assert "Every step passed." in phone.report
    assert "does not see B; choose with --serial among R5CT" in phone.examine(
        "--serial=B", status=1
    )


@pytest.mark.parametrize(
    ("faults", "message"),
    [
        ({"path": "/nowhere"}, "adb is not on the PATH"),
        ({"devices": ""}, "no device"),
        ({"devices": "A\tdevice\nB\tdevice"}, "several devices; choose with --serial among A, B"),
        ({"devices": "A\tunauthorized"}, "allow debugging"),
        ({"devices": "A\tno permissions (missing udev rules?)"}, "add a udev rule"),
        ({"devices": "A\toffline"}, "A is offline"),
        ({"api": 28}, "API level 28"),
        ({"abis": "armeabi-v7a,armeabi"}, "runs only armeabi-v7a"),
        ({"abis": "x86_64,arm64-v8a"}, "x86_64/junco is missing; run `make android`"),
    ],
)
def test_nothing_is_touched_without_a_suitable_phone(phone, faults, message):
    assert message in phone.examine(status=1, **faults)
    assert not re.search("push|install", phone.calls)


def test_a_report_that_cannot_be_written_is_found_out_first(phone):
    assert "cannot use no/report.md" in phone.examine("--output", "no/report.md", status=1)
    assert "push" not in phone.calls


@pytest.mark.parametrize(
    ("faults", "step", "message"),
    [
        ({"install": "INSTALL_FAILED_UPDATE_INCOMPATIBLE"}, "App", "deletes its chats and"),
        ({"install": "INSTALL_FAILED_USER_RESTRICTED"}, "App", "USER_RESTRICTED"),
        ({"app": "absent"}, "App", "did not start"),
        ({"app": "locked"}, "App", "keep the phone unlocked"),
        ({"free_blocks": 100000}, "Model", "has 0.41 GB free and needs 0.50 GB"),
    ],
)
def test_the_kernels_are_checked_even_if_no_model_can_be_pushed(phone, faults, step, message):
    assert message in phone.examine("--timeout=2", status=1, **faults)
    assert f"Failed: {step}.\n" in phone.report
    assert message in phone.section(step)
    assert "0 failed" in phone.section("Kernel checker")
    assert "Skipped" in phone.section("junco bench on the cpu")
    assert not re.search(r"uninstall|push.*gguf", phone.calls)


@pytest.mark.parametrize(
    ("app", "message"),
    [
        ("crashes", "crashed or was killed.*SIGSEGV"),
        ("killed", "crashed or was killed.*lowmemorykiller"),
        ("fails", "Failed: too little memory"),
        ("hangs", "did not make .*benchmark.txt in 2 s"),
    ],
)
def test_an_old_result_does_not_hide_the_apps_failure(phone, app, message):
    phone.files.mkdir(parents=True)
    (phone.files / "benchmark.txt").write_text("an old result")
    phone.examine("--timeout=2", status=1, app=app)
    assert re.search(message, phone.section("The app's benchmark on the cpu"), re.S)
    assert "private" not in phone.report
    assert "decode at 20.0" in phone.section("junco bench on the cpu")


@pytest.mark.parametrize(
    ("program", "body", "step", "message"),
    [
        ("junco-check-kernels", "echo the bits differ; exit 1", "Kernel checker", "bits differ"),
        ("junco-check-kernels", "sleep 3", "Kernel checker", "raise --timeout"),
        ("junco-check-devices", "echo mlp differs; exit 1", "Device checker", "mlp differs"),
        ("junco", '[ "$1" = doctor ] && echo noise && exit', "junco doctor", "listed nothing"),
        ("junco", '[ "$1" = bench ] && echo noise && exit', "junco bench on the cpu", "no result"),
    ],
)
def test_a_failing_program_fails_only_its_step(phone, program, body, step, message):
    sound = (phone.programs / program).read_text()
    (phone.programs / program).write_text(f"#!/bin/sh\n{body}\n{sound}")
    phone.examine("--timeout=2", status=1)
    assert f"Failed: {step}.\n" in phone.report
    assert message in phone.section(step)
    assert "model.gguf has 400 bytes" in phone.section("The app's benchmark on the cpu")


def test_a_broken_push_leaves_no_model_and_the_next_run_mends_it(phone):
    phone.examine(status=1, cable="loose")
    assert "device not found" in phone.section("After")
    assert [file.name for file in phone.files.iterdir()] == ["model.gguf.part"]
    (phone.root / "unplugged").unlink()
    phone.examine()
    assert (phone.files / "model.gguf").read_bytes() == phone.model.read_bytes()
    assert not list(phone.files.glob("*.part"))

#!/usr/bin/env python3
"""Install junco on a phone, check and time each of its devices, and write a report."""

import argparse
import hashlib
import json
import os
import re
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from adb import Device, PhoneError, connect

APP = "dev.junco.chat"
APK = "junco-chat.apk"
PROGRAMS = ("junco", "junco-check-kernels", "junco-check-devices")
ABIS = ("arm64-v8a", "x86_64")
MIN_API = 29
BIN = "/data/local/tmp/junco"
FILES = f"/sdcard/Android/data/{APP}/files"
RESULT = f"{FILES}/benchmark.txt"
SPARE_BYTES = 500_000_000  # with less free than this, Android warns and clears caches
START_S = 30
POLL_S = 1
THERMAL_STATUSES = ("none", "light", "moderate", "severe", "critical", "emergency", "shutdown")


def find(pattern: str, text: str) -> str:
    match = re.search(pattern, text, re.MULTILINE)
    return match[1] if match else ""


def fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def grid(heads: list[str], rows: list[list[str]]) -> str:
    def cell(text: str) -> str:
        return re.sub(r"([\\|`*<\[])", r"\\\1", " ".join(text.split()))

    lines = [f"| {' | '.join(map(cell, row))} |" for row in [heads, *rows]]
    lines.insert(1, "|---" * len(heads) + "|")
    return "\n".join(lines)


def table(rows: dict[str, str]) -> str:
    return grid(["", ""], [[name, value.strip() or "unknown"] for name, value in rows.items()])


def choose_abi(phone: Device) -> str:
    api = phone.ask("getprop", "ro.build.version.sdk")
    if not api.isdigit() or int(api) < MIN_API:
        raise PhoneError(f"the phone has API level {api}; use one with Android 10 (29) or later")
    offered = phone.ask("getprop", "ro.product.cpu.abilist")
    for abi in offered.split(","):
        if abi in ABIS:
            return abi
    raise PhoneError(f"the phone runs only {offered}; use one with {' or '.join(ABIS)}")


def describe(phone: Device, abi: str, model: Path) -> str:
    def props(*names: str) -> str:
        return " ".join(phone.ask("getprop", f"ro.{name}") for name in names).strip()

    kibibytes = find(r"^MemTotal:\s+(\d+)", phone.ask("cat", "/proc/meminfo"))
    rows = {
        "Phone": props("product.manufacturer", "product.model"),
        "SoC": props("soc.manufacturer", "soc.model") or props("board.platform"),
        "Android": f"{props('build.version.release')} (API {props('build.version.sdk')}), {abi}",
        "Page size": phone.ask("getconf", "PAGE_SIZE"),
        "RAM": kibibytes and f"{int(kibibytes) * 1024 / 1e9:.1f} GB",
        "Model": model.name,
    }
    return table(rows)


def condition(phone: Device) -> str:
    battery = phone.ask("dumpsys", "battery")
    level = find(r"^\s*level: (\d+)", battery)
    tenths = find(r"^\s*temperature: (-?\d+)", battery)
    status = find(r"^Thermal Status: ([0-6])", phone.ask("dumpsys", "thermalservice"))
    rows = {
        "Battery": level and f"{level}%{', plugged in' if 'powered: true' in battery else ''}",
        "Battery temperature": tenths and f"{int(tenths) / 10:.1f} °C",
        "Thermal status": status and THERMAL_STATUSES[int(status)],
    }
    return table(rows)


def push_programs(phone: Device, folder: Path) -> str:
    phone.run("mkdir", "-p", BIN)
    for name in PROGRAMS:
        phone.adb("push", (folder / name).resolve(), f"{BIN}/{name}")
        phone.run("chmod", "755", f"{BIN}/{name}")
    return f"{phone.run(f'{BIN}/junco', '--version').strip()} is in `{BIN}`."


def app_log(phone: Device, since: str) -> str:
    """Crashes, and whatever else names junco. The rest of the log is the owner's business."""
    crashes = phone.ask("logcat", "-d", "-b", "crash", "-T", since)
    others = phone.ask("logcat", "-d", "-b", "main,system", "-T", since).splitlines()
    return "\n".join([*[line for line in others if "junco" in line.lower()][-200:], crashes])


def run_app(phone: Device, extras: list[str], makes: str, timeout_s: float) -> None:
    """Starts the app afresh, and waits until the path `makes` exists."""
    since = f"{phone.run('date', '+%s').strip()}.000"
    phone.ask("input", "keyevent", "KEYCODE_WAKEUP")
    answer = phone.run("am", "start", "-S", "-n", f"{APP}/.MainActivity", *extras)
    if find("^(Error)", answer):  # older versions exit with 0 all the same
        raise PhoneError("the app did not start; unlock the phone and try again", answer)
    start = time.monotonic()
    has_run = False
    while True:
        # A process that has crashed lives on while Android's dialog about it is open.
        has_crashed = APP in phone.ask("logcat", "-d", "-b", "crash", "-T", since)
        is_running = bool(phone.ask("pidof", APP))
        if phone.size_of(makes) is not None:
            return
        waited_s = time.monotonic() - start
        if has_crashed or (not is_running and (has_run or waited_s > START_S)):
            message = "the app crashed or was killed; if memory ran out, use a smaller model"
            raise PhoneError(message, app_log(phone, since))
        if waited_s > timeout_s:
            message = f"the app did not make {makes} in {timeout_s:g} s; keep the phone unlocked"
            raise PhoneError(message, app_log(phone, since))
        has_run |= is_running
        time.sleep(POLL_S)


def install_app(phone: Device, apk: Path) -> str:
    try:
        phone.adb("install", "-r", apk.absolute())
    except PhoneError as error:
        if not re.search("INSTALL_FAILED_(UPDATE_INCOMPATIBLE|VERSION_DOWNGRADE)", error.output):
            raise
        raise PhoneError(
            "the phone's copy of the app is newer or has another signature. "
            f"`adb uninstall {APP}` makes way, but deletes its chats and its models, which "
            f"`adb pull {FILES}` saves",
            error.output,
        ) from None
    # The app must make its own folder: it could not read one that adb had made.
    run_app(phone, [], FILES, min(START_S, phone.timeout_s))
    phone.run("am", "force-stop", APP)  # so that it takes nothing from the command's benchmark
    return f"`{APP}` is installed."


def with_parts(model: Path) -> list[Path]:
    """A file, or all the files of a split model."""
    split = re.fullmatch(r"(.*)-\d{5}-of-(\d{5})\.gguf", model.name)
    if not split:
        return [model]
    numbers = range(1, int(split[2]) + 1)
    return [model.with_name(f"{split[1]}-{n:05}-of-{split[2]}.gguf") for n in numbers]


def is_on_phone(phone: Device, file: Path) -> bool:
    remote = f"{FILES}/{file.name}"
    if phone.size_of(remote) != file.stat().st_size:
        return False
    with file.open("rb") as data:
        return hashlib.file_digest(data, "sha256").hexdigest() in phone.ask("sha256sum", remote)


def push_models(phone: Device, files: list[Path]) -> str:
    missing = [file for file in files if not is_on_phone(phone, file)]
    for file in missing:
        phone.run("rm", "-f", f"{FILES}/{file.name}.part")
    needed = sum(file.stat().st_size for file in missing) + SPARE_BYTES
    n_blocks, block_bytes = phone.run("stat", "-f", "-c", "%a %S", FILES).split()
    free = int(n_blocks) * int(block_bytes)
    if missing and free < needed:
        raise PhoneError(
            f"the phone has {free / 1e9:.2f} GB free and needs {needed / 1e9:.2f} GB; free some, "
            "or use a smaller model"
        )
    for file in missing:
        remote = f"{FILES}/{file.name}"
        phone.adb("push", file.resolve(), f"{remote}.part")
        phone.run("mv", "-f", f"{remote}.part", remote)
    return f"Files pushed: {len(missing)}. Already there: {len(files) - len(missing)}."


def check_kernels(phone: Device) -> str:
    return fenced(phone.run(f"{BIN}/junco-check-kernels", "--time"))


def check_devices(phone: Device) -> str:
    return fenced(phone.run(f"{BIN}/junco-check-devices"))


class Benchmarks:
    """Finds the devices, times the command and the app on each, and compares them."""

    def __init__(self, phone: Device, model: Path) -> None:
        self.phone = phone
        self.model = model
        self.devices = ["cpu"]  # even if the survey fails
        self.figures: dict[tuple[str, str], list[str]] = {}

    def survey(self) -> str:
        output = self.phone.run(f"{BIN}/junco", "doctor", "--json")
        try:
            rows = [
                [f["kind"], f["name"], "yes" if f["is_present"] else "no", f["detail"] or ""]
                for f in json.loads(output)["findings"]
            ]
        except (ValueError, KeyError, TypeError):
            raise PhoneError("junco listed nothing; run `make android` again", output) from None
        self.devices = [name for kind, name, has, _ in rows if (kind, has) == ("device", "yes")]
        return grid(["Kind", "Name", "Present", "Detail"], rows)

    def time_command(self, device: str) -> str:
        model = f"{FILES}/{self.model.name}"
        output = self.phone.run(f"{BIN}/junco", "bench", model, "--json", "--device", device)
        try:
            result = json.loads(output)
            prefill, decode = f"{result['prefill_tok_s']:.1f}", f"{result['decode_tok_s']:.1f}"
            setup = f"{result['cpu_tier']} kernels, {result['threads']} threads"
            rows = result["placement"]
            ran_on = " + ".join(dict.fromkeys(row["device"].upper() for row in rows))
            reasons = dict.fromkeys(why["reason"] for row in rows for why in row["passed_over"])
            has_fallen_back = any(row["is_fallback"] for row in rows)
        except (ValueError, KeyError, TypeError):
            raise PhoneError("junco printed no result; run `make android` again", output) from None
        details = json.dumps(result, indent=2)
        if has_fallen_back:
            self.figures[device, "command"] = [prefill, decode, f"{ran_on} (fallback)"]
            raise PhoneError(f"not all of it ran on the {device}: {'; '.join(reasons)}", details)
        self.figures[device, "command"] = [prefill, decode, ran_on]
        summary = f"Prefill at {prefill} and decode at {decode} tokens a second ({setup})."
        return f"{summary}\n\n{fenced(details, 'json')}"

    def time_app(self, device: str) -> str:
        self.phone.run("rm", "-f", RESULT)
        extras = ["--es", "benchmark", self.model.name, "--es", "device", device]
        try:
            run_app(self.phone, extras, RESULT, self.phone.timeout_s)
        finally:
            self.phone.run("am", "force-stop", APP)  # so that it takes nothing from the next
        result = self.phone.run("cat", RESULT)
        if result.startswith("Failed:"):
            raise PhoneError("the app's benchmark failed", result)
        patterns = (r"^Prefill: (\S+)", r"^Decode: (\S+)", r"^Ran on: (.*)")
        self.figures[device, "app"] = [find(pattern, result) for pattern in patterns]
        return fenced(result)

    def compare(self) -> str:
        rows = [
            [device, runner, *self.figures.get((device, runner), ["", "", "no result"])]
            for device in self.devices
            for runner in ("command", "app")
        ]
        return grid(["Asked for", "By", "Prefill, tokens/s", "Decode, tokens/s", "Ran on"], rows)


class Report:
    """Saved after each step, so that it outlives a lost phone or a Ctrl-C."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.sections: list[str] = []
        self.failed: list[str] = []
        self.save(is_finished=False)

    def save(self, is_finished: bool) -> None:
        verdict = f"Failed: {', '.join(self.failed)}." if self.failed else "Every step passed."
        parts = ["# junco on a phone", verdict if is_finished else "Unfinished.", *self.sections]
        self.path.write_text("\n\n".join(parts) + "\n", encoding="utf-8", errors="replace")

    def step(self, title: str, action: Callable[[], str], is_possible: bool = True) -> bool:
        print(f"{title}...", file=sys.stderr)
        has_passed = False
        try:
            text = action() if is_possible else "Skipped, since a step that it needs failed."
            has_passed = is_possible
        except PhoneError as error:
            details = f"{error}\n{error.output}".rstrip()
            print(details, file=sys.stderr)
            text = f"Failed:\n\n{fenced(details)}"
            self.failed.append(title)
        self.sections.append(f"## {title}\n\n{text}")
        self.save(is_finished=False)
        return has_passed


def examine(options: argparse.Namespace) -> Report:
    model, apk = options.model, options.artifacts / APK
    files = with_parts(model) + ([options.mmproj] if options.mmproj else [])
    for file in files:
        if not file.is_file():
            raise PhoneError(f"{file} is not a file; check the path")
    phone = connect(options.serial, options.timeout)
    abi = choose_abi(phone)
    programs = options.artifacts / "bin" / abi
    for file in (apk, *(programs / name for name in PROGRAMS)):
        if not file.is_file():
            raise PhoneError(f"{file} is missing; run `make android`, or give --artifacts")

    report = Report(options.output)
    report.step("Device", lambda: describe(phone, abi, model))
    report.step("Before", lambda: condition(phone))
    has_programs = report.step("Programs", lambda: push_programs(phone, programs))
    has_app = report.step("App", lambda: install_app(phone, apk))
    has_model = report.step("Model", lambda: push_models(phone, files), has_app)
    benchmarks = Benchmarks(phone, model)
    report.step("junco doctor", benchmarks.survey, has_programs)
    report.step("Kernel checker", lambda: check_kernels(phone), has_programs)
    report.step("Device checker", lambda: check_devices(phone), has_programs)
    for device in benchmarks.devices:
        by_command = partial(benchmarks.time_command, device)
        by_app = partial(benchmarks.time_app, device)
        report.step(f"junco bench on the {device}", by_command, has_programs and has_model)
        report.step(f"The app's benchmark on the {device}", by_app, has_model)
    report.step("Comparison", benchmarks.compare, has_model)
    report.step("After", lambda: condition(phone))
    report.save(is_finished=True)
    return report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    built = Path(__file__).resolve().parents[1] / "build" / "android"
    parser.add_argument("model", type=Path, help="a GGUF file")
    parser.add_argument("--mmproj", type=Path, help="its encoders, for the app to use afterwards")
    parser.add_argument("--serial", default=os.environ.get("ANDROID_SERIAL"), help="which device")
    parser.add_argument("--artifacts", type=Path, default=built, help="what `make android` built")
    parser.add_argument("--output", type=Path, default=Path("report.md"), help="default report.md")
    parser.add_argument("--timeout", type=float, default=1800, help="seconds that a step may take")
    try:
        report = examine(parser.parse_args())
    except PhoneError as error:
        sys.exit(f"{error}\n{error.output}".rstrip())
    except OSError as error:
        sys.exit(f"cannot use {error.filename}: {error.strerror}; check the path")
    except KeyboardInterrupt:
        sys.exit(130)
    print(f"The report is in {report.path}")
    sys.exit(f"Failed: {', '.join(report.failed)}" if report.failed else 0)


if __name__ == "__main__":
    main()

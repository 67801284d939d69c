"""Choosing an Android device, and running commands on it, through adb."""

import os
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path


class PhoneError(Exception):
    """A cause and its remedy, and any output that shows more."""

    def __init__(self, message: str, output: str = "") -> None:
        super().__init__(message)
        self.output = output


def find_adb() -> str:
    sdk = os.environ.get("ANDROID_HOME")
    found = shutil.which("adb") or (sdk and shutil.which(f"{sdk}/platform-tools/adb"))
    if not found:
        raise PhoneError(
            "adb is not on the PATH; install Android's platform tools (Debian: adb; Homebrew: "
            "android-platform-tools)"
        )
    return found


def call(command: list[str], timeout_s: float) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=timeout_s,
        )
    except subprocess.TimeoutExpired:
        raise PhoneError(f"adb did not finish in {timeout_s:g} s; raise --timeout") from None


@dataclass(frozen=True)
class Device:
    program: str
    serial: str
    timeout_s: float

    def adb(self, *words: str | Path) -> str:
        result = call([self.program, "-s", self.serial, *map(str, words)], self.timeout_s)
        if result.returncode != 0:
            raise PhoneError(
                f"`adb {' '.join(map(str, words))}` exited with {result.returncode}",
                result.stdout + result.stderr,
            )
        return result.stdout

    def run(self, *words: str) -> str:
        """adb hands a command to the device's shell as one string, so each word is quoted."""
        return self.adb("shell", shlex.join(words))

    def ask(self, *words: str) -> str:
        """What a command prints, which is nothing if it fails. Losing the device still raises."""
        return self.adb("shell", f"{shlex.join(words)} 2>/dev/null || true").strip()

    def size_of(self, path: str) -> int | None:
        answer = self.ask("stat", "-c", "%s", path)
        return int(answer) if answer else None


def connect(serial: str | None, timeout_s: float) -> Device:
    """The device with this serial number, or else the only one."""
    program = find_adb()
    listing = call([program, "devices"], timeout_s)
    if listing.returncode != 0:
        raise PhoneError("`adb devices` failed; try `adb kill-server`", listing.stderr)
    states = dict(line.split("\t", 1) for line in listing.stdout.splitlines() if "\t" in line)
    serials = ", ".join(states)
    if not states:
        raise PhoneError("adb sees no device; connect the phone and turn on USB debugging")
    if not serial and len(states) > 1:
        raise PhoneError(f"adb sees several devices; choose with --serial among {serials}")
    serial = serial or serials
    if serial not in states:
        raise PhoneError(f"adb does not see {serial}; choose with --serial among {serials}")
    if states[serial] == "unauthorized":
        raise PhoneError(f"{serial} does not trust this computer; unlock it and allow debugging")
    if states[serial].startswith("no permissions"):
        raise PhoneError(f"this user may not open {serial}; add a udev rule, and join plugdev")
    if states[serial] != "device":
        raise PhoneError(f"{serial} is {states[serial]}; start Android, and connect it again")
    return Device(program, serial, timeout_s)

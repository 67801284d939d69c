#!/usr/bin/env python3
"""Check that Android 10 and later can load junco's JNI library, alone or in an APK or an AAR."""

import argparse
import os
import re
import shutil
import struct
import subprocess
import sys
import tempfile
import zipfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

LIBRARY = "libjunco_jni.so"
API = 29
PAGE_BYTES = 16384
MAX_ARM64_BYTES = 2_000_000
SYSTEM_LIBRARIES = ("libc.so", "libm.so", "libdl.so")
ABIS = {"AArch64": "arm64-v8a", "Advanced Micro Devices X86-64": "x86_64"}
SYMBOLS = Path(__file__).resolve().parents[1] / "android" / "sysroot" / "symbols.txt"


class CheckError(Exception):
    """Something that stops a file from being checked at all."""


@dataclass(frozen=True)
class Elf:
    """Symbols are written name@version, if they have a version."""

    abi: str
    alignment: int
    needed: set[str]
    imports: set[str]
    exports: set[str]
    stripped_bytes: int


def output_of(choices: tuple[str, ...], *arguments: str | Path) -> str:
    program = next(filter(None, map(shutil.which, choices)), None)
    if not program:
        raise CheckError(f"{choices[-1]} is not on the PATH; install it")
    env = os.environ | {"LC_ALL": "C.UTF-8"}
    result = subprocess.run([program, *arguments], capture_output=True, encoding="utf-8", env=env)
    if result.returncode != 0:
        raise CheckError(f"{choices[-1]} cannot read it: {' '.join(result.stderr.split())}")
    return result.stdout


def read_elf(path: Path) -> Elf:
    programs = ("llvm-readelf-22", "llvm-readelf", "readelf")
    listing = output_of(programs, "-WhlSd", "--dyn-syms", path.absolute())

    def rows(pattern: str) -> list[str]:
        return re.findall(pattern, listing, re.MULTILINE)

    machine = "".join(rows(r"^ +Machine: +(.*)"))
    symbol = r"^ *\d+: \w+ +\w+ \w+ +"
    removable = rows(r"\] \.(?:debug_\w+|symtab|strtab) +\w+ +\w+ \w+ (\w+)")
    return Elf(
        abi=ABIS.get(machine, machine),
        alignment=min((int(n, 16) for n in rows(r"^ +LOAD .* (0x\w+)$")), default=0),
        needed=set(rows(r"\(NEEDED\).*\[(.*)\]")),
        imports=set(rows(symbol + r"GLOBAL .* UND (\S+)")),
        exports={
            name.replace("@@", "@") for name in rows(symbol + r"(?:GLOBAL|WEAK) .* \d+ (\S+)$")
        },
        stripped_bytes=path.stat().st_size - sum(int(n, 16) for n in removable),
    )


def mangle(name: str) -> str:
    escapes = {".": "_", "/": "_", "_": "_1", ";": "_2", "[": "_3"}
    return re.sub("[^A-Za-z0-9]", lambda m: escapes.get(m[0], f"_0{ord(m[0]):04x}"), name)


def native_names(jar: Path) -> set[str]:
    """The function that the JVM looks for, for each native method."""
    with zipfile.ZipFile(jar) as archive:
        files = [name for name in archive.namelist() if not name.startswith("META-INF/")]
    classes = [name.removesuffix(".class") for name in files if name.endswith(".class")]
    listing = output_of(("javap",), "-p", "-s", "-cp", jar, *classes) if classes else ""
    methods = [
        (f"Java_{mangle(owner)}_{mangle(name)}", mangle(arguments))
        for owner, body in re.findall(
            r"(?:class|interface) ([^\s<]+).*\{\n((?:[^}].*\n)*)", listing
        )
        for name, arguments in re.findall(r" native .*?(\S+)\(.*\n +descriptor: \((.*)\)", body)
    ]
    if not methods:
        raise CheckError("it has no native methods; give the jar of the SDK's core")
    uses = Counter(name for name, _ in methods)
    return {name if uses[name] == 1 else f"{name}__{arguments}" for name, arguments in methods}


def available(abi: str, ndk: str | None) -> dict[str, set[str]]:
    """What each system library exports at our API level."""
    if not ndk:
        rows = re.findall(r"^(\w+) +(\w+) +(\w+) +(\d+)", SYMBOLS.read_text("utf-8"), re.MULTILINE)
        found: dict[str, set[str]] = {library: set() for library in SYSTEM_LIBRARIES}
        for name, library, version, level in rows:
            if int(level) <= API:
                found[f"{library}.so"].add(f"{name}@{version}")
        return found
    triple = f"{abi.replace('arm64-v8a', 'aarch64')}-linux-android"
    for stubs in Path(ndk).glob(f"toolchains/llvm/prebuilt/*/sysroot/usr/lib/{triple}/{API}"):
        return {library: read_elf(stubs / library).exports for library in SYSTEM_LIBRARIES}
    raise CheckError(f"{ndk} has no libraries for {triple}{API}; name an NDK, or pass --ndk=")


def check_alignment(elf: Elf) -> Iterator[str]:
    if elf.alignment < PAGE_BYTES:
        yield f"its segments are aligned to {elf.alignment}; link with -z max-page-size=16384"


def check_library(elf: Elf, natives: set[str], ndk: str | None) -> Iterator[str]:
    if elf.abi not in ABIS.values():
        yield f"it is for {elf.abi}; build it for arm64-v8a or x86_64"
        return
    yield from check_alignment(elf)
    for name in sorted(natives - elf.exports):
        yield f"it lacks {name}; define that, or remove the external declaration"
    for name in sorted(elf.exports - natives):
        yield f"it exports {name}, which is no native method; hide it, or declare it in Kotlin"
    for name in sorted(elf.needed - set(SYSTEM_LIBRARIES)):
        yield f"it needs {name}; open that at run time instead"
    system = available(elf.abi, ndk)
    offered = {name for library in elf.needed for name in system.get(library, ())}
    offered |= {name.split("@")[0] for name in offered}
    for name in sorted(elf.imports - offered):
        remedy = "" if ndk else f", or add it to {SYMBOLS.name} if it is there"
        yield f"it imports {name}, which is not known at API {API}; do without it{remedy}"
    if elf.abi == "arm64-v8a" and elf.stripped_bytes >= MAX_ARM64_BYTES:
        yield f"stripped, it has {elf.stripped_bytes} bytes; bring it under {MAX_ARM64_BYTES}"


def check_storage(apk: Path, entry: zipfile.ZipInfo) -> Iterator[str]:
    """Android maps a library straight from the APK."""
    with apk.open("rb") as file:
        file.seek(entry.header_offset + 26)  # to the lengths of the name and of the padding
        offset = entry.header_offset + 30 + sum(struct.unpack("<HH", file.read(4)))
    if entry.compress_type != zipfile.ZIP_STORED:
        yield "it is compressed; turn off useLegacyPackaging"
    elif offset % PAGE_BYTES:
        yield f"it is stored at offset {offset}; align it with `zipalign -P 16`"


def check_archive(path: Path, natives: set[str], ndk: str | None) -> Iterator[str]:
    """Other projects' libraries must suit 16 KB pages too, and bring no ABI that junco lacks."""
    with zipfile.ZipFile(path) as archive, tempfile.TemporaryDirectory() as scratch:
        names = [n for n in archive.namelist() if re.fullmatch(r"(lib|jni)/[^/]+/[^/]+\.so", n)]
        for folder in sorted({name.rsplit("/", 1)[0] for name in names}) or ["the archive"]:
            if f"{folder}/{LIBRARY}" not in names:
                yield f"{folder} has no {LIBRARY}; package it for just the ABIs in abiFilters"
        for name in names:
            _, abi, file = name.split("/")
            if abi not in ABIS.values() and file != LIBRARY:
                continue
            elf = read_elf(Path(archive.extract(name, scratch)))
            found = [
                *(check_library(elf, natives, ndk) if file == LIBRARY else check_alignment(elf))
            ]
            if elf.abi != abi:
                found.append(f"it is for {elf.abi}; move it to that folder")
            if name.startswith("lib/"):
                found += check_storage(path, archive.getinfo(name))
            yield from (f"{name}: {finding}" for finding in found)


def check_file(path: Path, natives: set[str], ndk: str | None) -> Iterator[str]:
    try:
        if path.suffix == ".so":
            yield from check_library(read_elf(path), natives, ndk)
        else:
            yield from check_archive(path, natives, ndk)
    except (OSError, zipfile.BadZipFile) as error:
        yield f"cannot read it ({error}); give an APK, an AAR or a .so"
    except CheckError as error:
        yield str(error)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+", help="APKs, AARs or libraries")
    parser.add_argument("--classes", type=Path, required=True, help="the jar of the SDK's core")
    parser.add_argument(
        "--ndk",
        default=os.environ.get("ANDROID_NDK_HOME") or os.environ.get("ANDROID_NDK_ROOT"),
        help=f"check imports against this NDK instead of {SYMBOLS.name}; default $ANDROID_NDK_HOME",
    )
    options = parser.parse_args()
    try:
        natives = native_names(options.classes)
    except (OSError, zipfile.BadZipFile, CheckError) as error:
        sys.exit(f"cannot use --classes {options.classes}: {error}")
    findings = [
        f"{path}: {finding}"
        for path in options.files
        for finding in check_file(path, natives, options.ndk)
    ]
    print("\n".join(findings) or f"No findings, with {len(natives)} native methods")
    sys.exit(bool(findings))


if __name__ == "__main__":
    main()

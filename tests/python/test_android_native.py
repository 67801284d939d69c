"""The Android builds, and tools/check_android_library.py on libraries with one fault each."""

import os
import re
import shutil
import sys
import zipfile

import pytest

import check_android_library as checker
from engines import ROOT, built, run

pytestmark = pytest.mark.slow  # they need Clang, LLD and a JDK, and some the Android builds

ABIS = ["arm64-v8a", "x86_64"]
JAVA = """package a_b;
class Native<T> {
    static native void plain();
    native int twice(int[] values);
    native int twice(String text);
    static void ordinary() {}
    static class Inner { private native void go(); }
}"""
NATIVES = [
    "Java_a_1b_Native_plain",
    "Java_a_1b_Native_twice___3I",
    "Java_a_1b_Native_twice__Ljava_lang_String_2",
    "Java_a_1b_Native_00024Inner_go",
]


@pytest.fixture(scope="module")
def jar(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    (folder / "Native.java").write_text(JAVA)
    run("javac", "-d", ".", "Native.java", cwd=folder)
    run("jar", "cf", "my core.jar", "a_b", cwd=folder)
    return folder / "my core.jar"


def link(path, source, *flags, cpu="aarch64"):
    path.parent.mkdir(parents=True, exist_ok=True)
    clang = ["clang-22", f"--target={cpu}-linux-android29", "-fuse-ld=lld", "-nostdlib", "-shared"]
    run(*clang, "-g", "-w", "-fno-builtin", *flags, "-xc", "-", "-o", path, stdin=source.encode())
    return path


def stub(folder, name, function, version="LIBC"):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "map").write_text(f"{version} {{ {function}; }};")
    script = f"-Wl,-soname,{name},--version-script,{folder / 'map'}"
    return link(folder / name, f"void {function}(void) {{}}", script)


def library(folder, *flags, natives=NATIVES, more="", cpu="aarch64", calls=None):
    source = "".join(f"void {name}(void) {{}}\n" for name in natives) + more
    if calls:
        source += f"void {calls}(void); __attribute__((used)) static void f(void) {{ {calls}(); }}"
    return link(folder / checker.LIBRARY, source, *flags, cpu=cpu)


def pack(path, files, alignment=16384, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w") as archive:
        for name, file in files.items():
            entry = zipfile.ZipInfo(name)
            entry.extra = bytes(-(archive.fp.tell() + 30 + len(name)) % alignment)
            archive.writestr(entry, file.read_bytes(), compression)
    return path


def check(jar, *files, ndk="", status=None):
    tool = ROOT / "tools" / "check_android_library.py"
    return run(sys.executable, tool, "--classes", jar, f"--ndk={ndk}", *files, status=status)


def finding(jar, file, **options):
    (line,) = check(jar, file, status=1, **options).stdout.decode().splitlines()
    return line


def test_sound_files_pass(jar, tmp_path):
    arm = library(tmp_path / "arm", stub(tmp_path, "libc.so", "malloc"), calls="malloc")
    x86 = library(tmp_path / "x86", cpu="x86_64")
    files = {f"arm64-v8a/{arm.name}": arm, f"x86_64/{x86.name}": x86}
    files["x86_64/libother.so"] = link(tmp_path / "libother.so", "int other;", cpu="x86_64")
    apk = pack(tmp_path / "a.apk", {f"lib/{name}": file for name, file in files.items()})
    in_aar = {f"jni/{name}": file for name, file in files.items()}
    aar = pack(tmp_path / "a.aar", in_aar, 1, zipfile.ZIP_DEFLATED)
    assert check(jar, arm, x86, apk, aar, status=0).stdout.startswith(b"No findings, with 4 ")


@pytest.mark.parametrize(
    ("flags", "options", "message"),
    [
        (["-Wl,-z,max-page-size=4096"], {}, "aligned to 4096"),
        ([], {"natives": NATIVES[1:]}, "lacks Java_a_1b_Native_plain;"),
        ([], {"more": "void junco_version(void) {}"}, "exports junco_version,"),
        ([], {"more": "__attribute__((weak)) int big[99999];"}, "exports big,"),
        ([], {"more": "__attribute__((used)) static char big[2000000] = {1};"}, "bring it under"),
        ([], {"cpu": "i686"}, "it is for Intel 80386"),
    ],
)
def test_a_fault_in_the_library(jar, tmp_path, flags, options, message):
    assert message in finding(jar, library(tmp_path, *flags, **options))


@pytest.mark.parametrize(
    ("name", "function", "version"),
    [("libc.so", "qsort_r", "LIBC"), ("libc.so", "malloc", "LIBC_R"), ("libm.so", "free", "LIBC")],
)
def test_an_import_that_android_10_lacks(jar, tmp_path, name, function, version):
    bad = library(tmp_path, stub(tmp_path, name, function, version), calls=function)
    assert f"imports {function}@{version}, which is not known at API 29" in finding(jar, bad)


def test_a_listed_import_of_a_later_level_is_not_available(tmp_path, monkeypatch):
    monkeypatch.setattr(checker, "SYMBOLS", tmp_path / "symbols.txt")
    checker.SYMBOLS.write_text("old libc LIBC_Q 29\nnew libc LIBC_R 30\n")
    assert checker.available("x86_64", None)["libc.so"] == {"old@LIBC_Q"}


def test_another_needed_library(jar, tmp_path):
    assert "needs liblog.so" in finding(jar, library(tmp_path, stub(tmp_path, "liblog.so", "log")))


def test_an_ndk_takes_the_place_of_the_list(jar, tmp_path):
    ndk = tmp_path / "ndk"
    stubs = ndk / "toolchains/llvm/prebuilt/host/sysroot/usr/lib/aarch64-linux-android/29"
    libc, *_ = (stub(stubs, name, "getpid") for name in checker.SYSTEM_LIBRARIES)
    unlisted = library(tmp_path, libc, calls="getpid")
    check(jar, unlisted, ndk=ndk, status=0)
    assert "imports getpid" in finding(jar, unlisted)
    assert "name an NDK" in finding(jar, unlisted, ndk=tmp_path)
    listed = library(tmp_path, stub(tmp_path, "libc.so", "malloc"), calls="malloc")
    assert "imports malloc" in finding(jar, listed, ndk=ndk)


def test_a_fault_in_the_packaging(jar, tmp_path):
    good, apk = library(tmp_path), tmp_path / "a.apk"
    files = {f"lib/arm64-v8a/{good.name}": good}
    other = link(tmp_path / "libother.so", "int other;", "-Wl,-z,max-page-size=4096")
    assert "stored at offset 4096" in finding(jar, pack(apk, files, 4096))
    assert "compressed" in finding(jar, pack(apk, files, compression=zipfile.ZIP_DEFLATED))
    assert "the archive has no libjunco_jni.so" in finding(jar, pack(apk, {}))
    assert "lib/x86 has no" in finding(jar, pack(apk, files | {"lib/x86/libother.so": other}))
    assert "it is for arm64-v8a" in finding(jar, pack(apk, {f"lib/x86_64/{good.name}": good}))
    files["lib/arm64-v8a/libother.so"] = other
    assert "libother.so: its segments are aligned to 4096" in finding(jar, pack(apk, files))


def test_files_that_cannot_be_checked_do_not_pass(jar, tmp_path):
    for name in ("text.so", "text.apk"):
        (tmp_path / name).write_text("a bird")
        assert "cannot read it" in finding(jar, tmp_path / name)
    assert "cannot read it" in finding(jar, tmp_path / "missing.aar")
    empty = pack(tmp_path / "empty.jar", {})
    assert b"no native methods" in check(empty, library(tmp_path, natives=[]), status=1).stderr


@pytest.mark.parametrize("abi", ABIS)
@pytest.mark.parametrize("name", [checker.LIBRARY, "libjunco.so", "junco", "junco-check-kernels"])
def test_what_is_built_suits_android(tmp_path, abi, name):
    path = built(ROOT / "build-android" / abi / name)
    elf = checker.read_elf(path)
    assert elf.abi == abi
    assert "__stack_chk_fail@LIBC" in elf.imports
    ndk = os.environ.get("ANDROID_NDK_HOME") or os.environ.get("ANDROID_NDK_ROOT")
    assert list(checker.check_library(elf, elf.exports, ndk)) == []
    listing = run("llvm-readelf-22", "-WlSdn", path).stdout.decode()
    for part in ("GNU_RELRO", "BIND_NOW", "Build ID", ".debug_line", "description data: 1d 00"):
        assert part in listing
    assert re.search(r"GNU_STACK .* RW ", listing)
    run("llvm-strip-22", path, "-o", tmp_path / name)
    assert elf.stripped_bytes == pytest.approx((tmp_path / name).stat().st_size, abs=2000)


def test_every_declared_function_is_listed():
    headers = "".join(path.read_text() for path in checker.SYMBOLS.parent.rglob("*.h"))
    declared = set(re.findall(r"^(?:__attribute__\S.*?\)\) )?[\w *]+?(\w+)\((?!\()", headers, re.M))
    assert {"asprintf", "pthread_self", "tanhf"} < declared
    listed = set(re.findall(r"^\w+", checker.SYMBOLS.read_text(), re.M))
    assert declared - listed == set()


def test_the_toolchain_hands_over_to_an_ndk_or_refuses_a_false_one(tmp_path):
    def configure():
        shutil.rmtree(tmp_path / "build", ignore_errors=True)
        command = ["cmake", "--preset=android-x86_64", "-B", tmp_path / "build"]
        result = run(*command, env={"ANDROID_NDK_HOME": tmp_path / "ndk"}, cwd=ROOT, status=1)
        return " ".join(result.stderr.decode().split())

    assert "is not an NDK. Correct ANDROID_NDK_HOME" in configure()
    (tmp_path / "ndk/build/cmake").mkdir(parents=True)
    toolchain = tmp_path / "ndk/build/cmake/android.toolchain.cmake"
    toolchain.write_text('message(FATAL_ERROR "given ${ANDROID_ABI} ${ANDROID_PLATFORM}")')
    assert "given x86_64 android-29" in configure()

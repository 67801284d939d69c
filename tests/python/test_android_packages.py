"""What `make android` gives, and another app that is built from its Maven artifacts."""

import re
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from engines import ROOT, built, run

pytestmark = pytest.mark.slow

ANDROID = ROOT / "android"
VERSION = re.search(r"junco VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
APP = ROOT / "build/android/junco-chat.apk"
CONSUMER = ANDROID / "consumer/build/outputs/apk/release/consumer-release.apk"
APP_CLASSES = "runtime_app_classes_jar/debug/bundleDebugClassesToRuntimeJar/classes.jar"

# What is newer than Android 10 or Java 8, and why each is safe.
NEWER = {
    "android.os.Build.SOC_MODEL",  # behind SDK_INT >= 31
    "android.app.job.JobInfo$Builder.setUserInitiated",  # this and the next two, behind 34
    "android.app.job.JobParameters.isUserInitiatedJob",
    "dev.junco.android.DownloadService.setNotification",
    "java.lang.invoke.StringConcatFactory",  # string templates: D8 rewrites both to StringBuilder
    "java.lang.invoke.StringConcatFactory.makeConcatWithConstants",
}


def artifact(name, suffix):
    return built(ROOT / f"build/android/maven/dev/junco/{name}/{VERSION}/{name}-{VERSION}{suffix}")


def unpack(archive, name, folder):
    with zipfile.ZipFile(archive) as package:
        return Path(package.extract(name, folder))


def build_id(library):
    return re.search(rb"Build ID: (\w+)", run("readelf", "--notes", library).stdout)[1]


def test_android_can_load_the_library_of_every_package():
    packages = [built(APP), built(CONSUMER), artifact("junco-android", ".aar")]
    checker = ROOT / "tools/check_android_library.py"
    run(sys.executable, checker, "--classes", artifact("junco-core", ".jar"), *packages)
    for package in packages:
        names = zipfile.ZipFile(package).namelist()
        abis = {name.split("/")[1] for name in names if name.endswith("libjunco_jni.so")}
        assert abis == {"arm64-v8a", "x86_64"}


def test_the_app_has_the_commands_aliases():
    packed = zipfile.ZipFile(built(APP)).read("dev/junco/store/aliases.tsv")
    assert packed == (ROOT / "data/aliases.tsv").read_bytes()


def test_the_app_is_signed():
    assert re.search(rb"v2\b.*: true", run("apksigner", "verify", "-v", built(APP)).stdout)


@pytest.mark.parametrize("apk", [APP, CONSUMER], ids=["app", "consumer"])
def test_shrinking_keeps_what_is_found_by_name(apk, tmp_path):
    dex = unpack(built(apk), "classes.dex", tmp_path)
    classes = run("dexdump", dex).stdout.decode(errors="replace").split("Class descriptor")
    (native,) = (text for text in classes if text.startswith("  : 'Ldev/junco/internal/Native;'"))
    library = unpack(apk, "lib/x86_64/libjunco_jni.so", tmp_path)
    exports = run("nm", "--dynamic", "--defined-only", "--just-symbols", library).stdout.decode()
    wanted = {name.rpartition("_")[2] for name in exports.split()} | {"fail"}
    assert wanted <= set(re.findall(r"name +: '(\w+)'", native))
    assert b"StringConcatFactory" not in dex.read_bytes(), "it is desugared"
    assert b"in a second process" in dex.read_bytes(), "the platform is still found"
    assert not any("'Ldev/junco/internal/EventRing;'" in text for text in classes), "it is minified"


def test_the_symbols_belong_to_the_library(tmp_path):
    for abi in "arm64-v8a", "x86_64":
        name = f"{abi}/libjunco_jni.so"
        full = unpack(artifact("junco-android", "-native-symbols.zip"), name, tmp_path)
        shipped = unpack(APP, f"lib/{name}", tmp_path)
        assert build_id(full) == build_id(shipped)
        assert b".debug_line" in full.read_bytes()
        assert b".debug_line" not in shipped.read_bytes()


def test_the_library_asks_for_no_permission(tmp_path):
    manifest = unpack(artifact("junco-android", ".aar"), "AndroidManifest.xml", tmp_path)
    assert "<provider" in manifest.read_text()
    assert "<uses-permission" not in manifest.read_text()


def test_the_desktop_artifact_brings_its_library():
    names = zipfile.ZipFile(artifact("junco-jvm", ".jar")).namelist()
    assert any(name.endswith("/libjunco_jni.so") for name in names)


def java_8(path):
    """The JDK's own record of Java 8's classes, nearly all of which Android 10 has."""
    jdk = Path(shutil.which("javac")).resolve().parents[1]
    with zipfile.ZipFile(jdk / "lib/ct.sym") as record, zipfile.ZipFile(path, "w") as jar:
        for name in record.namelist():
            if found := re.fullmatch(r"\w*8\w*/java\.base/(java/.*)\.sig", name):
                jar.writestr(f"{found[1]}.class", record.read(name))
    return path


def test_kotlin_calls_nothing_newer_than_android_10_unguarded(tmp_path):
    """Lint would say so, but only with a real SDK. R8 traces the references instead."""
    tools = built(ANDROID / "build/inspection")
    sources = [
        artifact("junco-core", ".jar"),
        unpack(artifact("junco-android", ".aar"), "classes.jar", tmp_path),
        built(ANDROID / "app/build/intermediates" / APP_CLASSES),
    ]
    words = ["java", "-cp", *tools.glob("builder-*.jar")]
    words += ["com.android.tools.r8.tracereferences.TraceReferences", "--check"]
    words += ["--lib", java_8(tmp_path / "java.jar"), "--lib", *tools.glob("android-all-*.jar")]
    words += [word for source in sources for word in ("--source", source)]
    report = run(*words, status=None).stderr.decode()
    missing = re.findall(r"Missing (?:class|(?:method|field) \S+) ([\w.$<>]+)", report)
    ours = ("android.", "java.", "javax.", "org.json.", "dev.junco.android.DownloadService.")
    assert {name for name in missing if name.startswith(ours)} == NEWER

#!/usr/bin/env python3
"""Run Gradle on android/ with the given arguments, after finding or making what it needs.

Gradle is $JUNCO_GRADLE, or comes from conda-forge, or from the wrapper's URL. The SDK is
$ANDROID_HOME, or the one that android/local.properties names, or else a stand-in in the cache. The
argument -p chooses another build.
"""

import hashlib
import os
import re
import shutil
import sys
import tempfile
import urllib.request
import zlib
from http.client import HTTPException
from pathlib import Path

import assets

ANDROID = Path(__file__).resolve().parents[1] / "android"
WRAPPER = ANDROID / "gradle/wrapper/gradle-wrapper.properties"


def download(url: str, sha256: str, folder: Path) -> None:
    """Unpacks the distribution that Gradle's wrapper would fetch."""
    with tempfile.TemporaryDirectory(dir=folder.parent) as temporary:
        archive = Path(temporary) / "gradle.zip"
        with urllib.request.urlopen(url, timeout=60) as response, archive.open("wb") as file:
            shutil.copyfileobj(response, file)
        if hashlib.sha256(archive.read_bytes()).hexdigest() != sha256:
            raise OSError("its SHA-256 is not the one in gradle-wrapper.properties")
        shutil.unpack_archive(archive, temporary)
        (start,) = Path(temporary).glob("*/bin/gradle")
        start.chmod(0o755)
        start.parents[1].rename(folder)


def program() -> Path:
    if chosen := os.environ.get("JUNCO_GRADLE"):
        return Path(chosen)
    text = WRAPPER.read_text(encoding="utf-8").replace("\\", "")
    properties = dict(re.findall(r"(?m)^(\w+)=(.*)$", text))
    url = properties["distributionUrl"]
    (version,) = re.findall(r"gradle-([\d.]+)-bin", url)

    def install(folder: Path) -> None:
        if assets.conda_create(folder, "--no-deps", f"gradle={version}"):
            return
        try:
            download(url, properties["distributionSha256Sum"], folder)
        except (OSError, HTTPException) as error:
            raise assets.UnavailableError(
                f"Cannot get {url}: {error}. Try again, install micromamba to fetch it from "
                f"conda-forge, or set JUNCO_GRADLE to the bin/gradle of a Gradle {version}."
            ) from error

    return assets.environment(f"gradle-{version}", install) / "bin/gradle"


def stand_in_sdk(gradle: Path) -> Path:
    build = ANDROID / "stand-in-sdk"
    version = zlib.crc32((build / "build.gradle.kts").read_bytes())
    return assets.cached(
        f"android/sdk-{version:08x}",
        lambda path: assets.run(gradle, "--quiet", "--no-daemon", "-p", build, f"-Pinto={path}"),
    )


def main() -> None:
    os.environ.setdefault("GRADLE_USER_HOME", str(assets.CACHE / "gradle"))
    os.environ.setdefault("JUNCO_PYTHON", sys.executable)  # with which the tests get their models
    try:
        gradle = program()
    except assets.UnavailableError as error:
        sys.exit(str(error))
    options = [] if "-p" in sys.argv else ["-p", str(ANDROID)]
    if "ANDROID_HOME" not in os.environ and not (ANDROID / "local.properties").exists():
        os.environ["ANDROID_HOME"] = str(stand_in_sdk(gradle))
        options.append("-Pandroid.builder.sdkDownload=false")
    os.execv(gradle, [str(gradle), *options, *sys.argv[1:]])


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Run Gradle on android/ with the given arguments, after finding or making what it needs.

Gradle is $JUNCO_GRADLE, or comes from conda-forge, or from PATH. The SDK is $ANDROID_HOME, or the
one that android/local.properties names, or else a stand-in in the cache. The argument -p chooses
another build.
"""

import os
import re
import shutil
import sys
import zlib
from pathlib import Path

import assets

ANDROID = Path(__file__).resolve().parents[1] / "android"


def program() -> Path:
    if chosen := os.environ.get("JUNCO_GRADLE"):
        return Path(chosen)
    properties = (ANDROID / "gradle/wrapper/gradle-wrapper.properties").read_text(encoding="utf-8")
    (version,) = re.findall(r"gradle-([\d.]+)-bin", properties)

    def install(folder: Path) -> None:
        if not assets.conda_create(folder, "--no-deps", f"gradle={version}"):
            raise assets.UnavailableError(
                f"Gradle {version} is needed: install it, or micromamba to fetch it with"
            )

    try:
        return assets.environment(f"gradle-{version}", install) / "bin/gradle"
    except assets.UnavailableError:
        if installed := shutil.which("gradle"):
            return Path(installed)
        raise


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

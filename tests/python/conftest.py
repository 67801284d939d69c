"""Fixtures that find the build under test ($JUNCO_BUILD_DIR, or build/) and the shared models.

tools/ is on the import path, so tests can also `import assets` for anything else in the cache.
"""

import os
from collections.abc import Callable
from pathlib import Path

import pytest

import assets

ROOT = Path(__file__).resolve().parents[2]


def built(path: Path) -> Path:
    if not path.exists():
        pytest.fail(f"{path} is not built; run `make test`, or set JUNCO_BUILD_DIR", pytrace=False)
    return path


@pytest.fixture(scope="session")
def root() -> Path:
    """The checkout."""
    return ROOT


@pytest.fixture(scope="session")
def build_dir() -> Path:
    return built(Path(os.environ.get("JUNCO_BUILD_DIR") or ROOT / "build").resolve())


@pytest.fixture(scope="session")
def cli(build_dir: Path) -> Path:
    return built(build_dir / "junco")


@pytest.fixture(scope="session")
def driver(build_dir: Path) -> Callable[[str], Path]:
    """driver("x") is the program built from tests/drivers/x.c."""
    return lambda name: built(build_dir / "tests" / name)


@pytest.fixture(scope="session")
def smollm() -> Path:
    """Real weights: SmolLM2-135M-Instruct in Q8_0."""
    return assets.smollm("Q8_0")

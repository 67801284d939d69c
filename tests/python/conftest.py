"""Fixtures that find the build under test ($JUNCO_BUILD_DIR, or build/) and the shared models.

tools/ is on the import path, so tests can also `import assets` for anything else in the cache.
"""

from collections.abc import Callable
from pathlib import Path

import pytest

import assets
from engines import BUILD, ROOT, built, run


@pytest.fixture(scope="session")
def root() -> Path:
    """The checkout."""
    return ROOT


@pytest.fixture(scope="session")
def build_dir() -> Path:
    return built(BUILD)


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


@pytest.fixture(scope="session")
def tiny(driver: Callable[[str], Path], tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A small quantised qwen35 with random weights, whose tokens are bytes."""
    path = tmp_path_factory.mktemp("models") / "tiny é.gguf"
    run(driver("write_tiny_model"), "qwen35", "quantised", path)
    return path

"""Fixtures that find the build under test ($JUNCO_BUILD_DIR, or build/) and the shared models.

tools/ is on the import path, so tests can also `import assets` for anything else in the cache.
"""

from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

import assets
from engines import BUILD, ROOT, built, run
from model_server import Server, Store, serving

# Files run side by side, apart from those that would disturb each other.
TOGETHER = {
    "page cache": ["test_memory", "test_true_size", "test_bench"],
    "build tree": ["test_emulated", "test_packaging"],
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    groups = {file: name for name, files in TOGETHER.items() for file in files}
    for item in items:
        item.add_marker(pytest.mark.xdist_group(groups.get(item.path.stem, item.path.stem)))
    items.sort(key=lambda item: item.path.stem not in TOGETHER["page cache"])  # the longest first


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


@pytest.fixture
def server() -> Iterator[Server]:
    with serving() as running:
        yield running


@pytest.fixture
def store(cli: Path, server: Server, tmp_path: Path) -> Store:
    return Store(cli, tmp_path / "my store é", server)

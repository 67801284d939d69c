# Short names for the usual jobs. Each installs what it needs first; CMake does the building.
#
#   make              the libraries and build/junco
#   make run          fetch a model and answer PROMPT="..."; MODEL=FILE uses your own
#   make test         the quick tests
#   make test-all     those and the slow ones
#   make lint         formatting, clang-tidy, ruff and mypy; `make format` repairs the formatting
#   make bench        junco beside llama.cpp; MODEL=FILE and BENCH_FLAGS="..." are optional
#   make check-gemma  a real Gemma 4 on a photo and on speech; MODEL=FILE MMPROJ=FILE are optional
#   make package      build/junco_*.deb

export JUNCO_CACHE ?= $(HOME)/.cache/junco
PYTHON = "$(JUNCO_CACHE)/venv/bin/python"
CTEST = ctest --output-on-failure --no-tests=error --timeout 600 --parallel $(shell nproc)
C_FILES = $(shell find include src cli examples tests tools -name '*.[ch]')

PROMPT = What is the capital of France?
MODEL =
MMPROJ =
# These reach the shell through the environment, so that quotes and dollars in them stay text.
unexport PROMPT MODEL MMPROJ
export JUNCO_RUN_PROMPT := $(value PROMPT)
export JUNCO_RUN_MODEL := $(value MODEL)
export JUNCO_RUN_MMPROJ := $(value MMPROJ)

.NOTPARALLEL:
.PHONY: all run test test-all test-sanitizers test-arm64 test-slow lint format bench package clean \
        check-gemma test-build configure-arm64

all: setup-build
	@test -f build/CMakeCache.txt || cmake --preset release
	@cmake --build build --target junco_shared junco_static junco_cli

run: all setup-python
	@model=$${JUNCO_RUN_MODEL:-$$($(PYTHON) tools/assets.py default)} && \
	    build/junco run "$$model" -p "$$JUNCO_RUN_PROMPT"

test-build: setup-test
	cmake --preset release
	cmake --build build

test: test-build
	$(CTEST) --test-dir build
	$(PYTHON) -m pytest -m "not slow"

test-all: test test-sanitizers test-arm64 test-slow

test-sanitizers: setup-slow
	cmake --preset asan
	cmake --build build-asan
	$(CTEST) --test-dir build-asan
	cmake --preset tsan
	cmake --build build-tsan
	$(CTEST) --test-dir build-tsan

configure-arm64: setup-arm64
	cmocka=$$($(PYTHON) tools/assets.py cmocka-arm64) && cmake --preset arm64 -DARM64_ROOT="$$cmocka"

test-arm64: configure-arm64
	cmake --build build-arm64
	$(CTEST) --test-dir build-arm64

# The slow Python tests use the other builds too.
test-slow: test-build test-sanitizers test-arm64 setup-slow
	$(PYTHON) -m pytest -m slow --durations=10

lint: setup-lint configure-arm64
	@clang-format-22 --dry-run --Werror $(C_FILES)
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m ruff check
	$(PYTHON) -m mypy
	shellcheck .ci/run tools/setup.sh
	cmake --preset release
	$(PYTHON) tools/clang_tidy.py build build-arm64

format: setup-lint
	@clang-format-22 -i $(C_FILES)
	$(PYTHON) -m ruff format

bench: test-build setup-bench
	model=$${JUNCO_RUN_MODEL:-$$($(PYTHON) tools/assets.py qwen3.5-0.8b)} && \
	    $(PYTHON) tools/bench.py "$$model" $(BENCH_FLAGS)

check-gemma: all setup-python
	@$(PYTHON) tools/check_gemma.py build/junco $${JUNCO_RUN_MODEL:+--model "$$JUNCO_RUN_MODEL"} \
	    $${JUNCO_RUN_MMPROJ:+--mmproj "$$JUNCO_RUN_MMPROJ"}

package: all setup-package
	cd build && cpack

clean:
	rm -rf build build-asan build-tsan build-arm64

setup-%:
	@tools/setup.sh $*

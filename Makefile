# Short names for the usual jobs. Each installs what it needs first; CMake does the building.
#
#   make              the libraries and build/junco
#   make run          pull a model and answer PROMPT="..."; MODEL=FILE or MODEL=NAME uses another
#   make android      the app, the Kotlin SDK's Maven artifacts and the command, in build/android
#   make phone        try all of that on a phone through adb; MODEL=FILE MMPROJ=FILE are optional
#   make test         the quick tests
#   make test-all     those, the Kotlin ones (`make test-kotlin`) and the slow ones
#   make lint         formatting, clang-tidy, ktlint, ruff and mypy; `make format` repairs the formatting
#   make api          record the C and Kotlin APIs in api/, to which the tests hold later changes
#   make bench        junco beside llama.cpp; MODEL=FILE and BENCH_FLAGS="..." are optional
#   make check-gemma  a real Gemma 4 on a photo and on speech; MODEL=FILE MMPROJ=FILE are optional
#   make check-npu    real weights and the 9B on the emulated NPU, which takes about half an hour
#   make check-litertlm  models from Google's exporter, beside Google's client
#   make package      build/junco_*.deb

export JUNCO_CACHE ?= $(HOME)/.cache/junco
PYTHON = "$(JUNCO_CACHE)/venv/bin/python"
CTEST = ctest --output-on-failure --no-tests=error --timeout 600 --parallel $(shell nproc)
PYTEST = $(PYTHON) -m pytest --numprocesses 2 --dist loadgroup --no-loadscope-reorder
GRADLE = $(PYTHON) tools/gradle.py --console=plain
ABIS = arm64-v8a x86_64
C_FILES = $(shell find include src cli examples tests tools android/jni android/sysroot -name '*.[ch]')

PROMPT = What is the capital of France?
MODEL =
MMPROJ =
# These reach the shell through the environment, so that quotes and dollars in them stay text.
unexport PROMPT MODEL MMPROJ
export JUNCO_RUN_PROMPT := $(value PROMPT)
export JUNCO_RUN_MODEL := $(value MODEL)
export JUNCO_RUN_MMPROJ := $(value MMPROJ)

.NOTPARALLEL:
.PHONY: all run test test-all test-sanitizers test-arm64 test-slow lint format api bench package clean \
        check-gemma check-npu check-litertlm test-build configure-arm64 android android-native phone test-kotlin

all: setup-build
	@test -f build/CMakeCache.txt || cmake --preset release
	@cmake --build build --target junco_shared junco_static junco_cli

run: all setup-python
	@model=$${JUNCO_RUN_MODEL:-$$($(PYTHON) tools/assets.py default)} && \
	    build/junco run "$$model" -p "$$JUNCO_RUN_PROMPT"

android-native: setup-android
	for abi in $(ABIS); do \
	    cmake --preset android-$$abi && cmake --build build-android/$$abi && \
	    mkdir -p build/android/bin/$$abi && \
	    cp build-android/$$abi/junco build-android/$$abi/junco-check-* build/android/bin/$$abi || exit; \
	done

android: android-native
	$(GRADLE) publish :app:copyApk

phone: all android
	@model=$${JUNCO_RUN_MODEL:-$$($(PYTHON) tools/assets.py default)} && \
	    $(PYTHON) tools/phone.py "$$model" $${JUNCO_RUN_MMPROJ:+--mmproj "$$JUNCO_RUN_MMPROJ"}

test-build: setup-test
	cmake --preset release
	cmake --build build

test: test-build
	$(CTEST) --test-dir build
	$(PYTEST) -m "not slow"

test-all: test test-kotlin test-sanitizers test-arm64 test-slow

test-kotlin: test-build setup-android
	$(GRADLE) :core:test :core:fuzz :app:testDebugUnitTest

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
test-slow: test-build test-sanitizers test-arm64 android setup-slow
	$(GRADLE) listApi inspectionTools :app:bundleDebugClassesToRuntimeJar
	$(GRADLE) -p android/consumer assembleRelease
	$(GRADLE) --stop
	$(PYTEST) -m slow --durations=10

lint: setup-lint setup-android configure-arm64
	@clang-format-22 --dry-run --Werror $(C_FILES)
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m ruff check
	$(PYTHON) -m mypy
	shellcheck .ci/run tools/setup.sh tests/python/fake_adb.sh
	$(GRADLE) ktlint
	cmake --preset release -DJUNCO_BUILD_JNI=ON
	cmake --preset android-arm64-v8a
	$(PYTHON) tools/clang_tidy.py build build-arm64 build-android/arm64-v8a

format: setup-lint setup-android
	@clang-format-22 -i $(C_FILES)
	$(PYTHON) -m ruff format
	$(GRADLE) ktlintFormat

api: setup-api
	$(GRADLE) listApi
	$(PYTHON) tools/c_api.py > android/build/c.api
	cp android/build/c.api android/build/kotlin.api api/

bench: test-build setup-bench
	model=$${JUNCO_RUN_MODEL:-$$($(PYTHON) tools/assets.py qwen3.5-0.8b)} && \
	    $(PYTHON) tools/bench.py "$$model" $(BENCH_FLAGS)

check-gemma: all setup-python
	@$(PYTHON) tools/check_gemma.py build/junco $${JUNCO_RUN_MODEL:+--model "$$JUNCO_RUN_MODEL"} \
	    $${JUNCO_RUN_MMPROJ:+--mmproj "$$JUNCO_RUN_MMPROJ"}

check-npu: all setup-test
	$(PYTHON) tools/check_npu.py build/junco

check-litertlm: test-build
	$(PYTHON) tools/check_litertlm.py

package: all setup-package
	cd build && cpack

clean:
	rm -rf build build-asan build-tsan build-arm64 build-android android/build android/*/build

setup-%:
	@tools/setup.sh $*

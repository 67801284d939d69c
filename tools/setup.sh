#!/usr/bin/env bash
# Installs what one job of the Makefile needs and this machine lacks: system packages with apt-get
# where it may, and Python packages in a virtual environment in the cache.
set -euo pipefail

cache=${JUNCO_CACHE:-$HOME/.cache/junco}
requirements=$(dirname "$0")/requirements.txt
missing=() # Debian packages
wanted=()  # Debian packages that junco can do without
needs_venv=false

has_header() { echo "#include <$1>" | "${CC:-cc}" -E - >/dev/null 2>&1; }
need() { command -v "$1" >/dev/null || missing+=("${2:-$1}"); }
need_file() { compgen -G "$1" >/dev/null || missing+=("$2"); }

for_build() {
    need "${CC:-cc}" gcc
    has_header stdio.h || missing+=(libc6-dev)
    need cmake
    need ninja ninja-build
    command -v pkg-config >/dev/null || wanted+=(pkgconf)
    has_header histedit.h || wanted+=(libedit-dev)
    has_header turbojpeg.h || wanted+=(libturbojpeg0-dev)
    has_header spng.h || wanted+=(libspng-dev)
    has_header sndfile.h || wanted+=(libsndfile1-dev)
    has_header mpg123.h || wanted+=(libmpg123-dev)
    has_header curl/curl.h || wanted+=(libcurl4-openssl-dev ca-certificates)
    has_header openssl/evp.h || wanted+=(libssl-dev)
    has_header microhttpd.h || wanted+=(libmicrohttpd-dev)
    has_header jansson.h || wanted+=(libjansson-dev)
    has_header vulkan/vulkan_core.h || wanted+=(libvulkan-dev)
    command -v glslc >/dev/null || wanted+=(glslc)
}

for_python() {
    python3 -c 'import ensurepip' 2>/dev/null || missing+=(python3-venv ca-certificates)
    needs_venv=true
}

for_test() {
    for_build
    for_python
    has_header cmocka.h || missing+=(libcmocka-dev)
    need_file '/usr/share/vulkan/icd.d/lvp_icd*.json' mesa-vulkan-drivers
    need_file '/usr/share/vulkan/explicit_layer.d/*khronos_validation*' vulkan-validationlayers
    missing+=("${wanted[@]}") # the tests cover the optional parts too
}

for_arm64() {
    for_test
    need aarch64-linux-gnu-gcc gcc-aarch64-linux-gnu
    need_file /usr/aarch64-linux-gnu/include/stdio.h libc6-dev-arm64-cross
    need qemu-aarch64 qemu-user
}

for_android() {
    for_build
    for_python
    need javac openjdk-17-jdk-headless
    if [[ -z ${ANDROID_NDK_HOME:-}${ANDROID_NDK_ROOT:-} ]]; then
        need clang-22
        need glslc
        has_header vulkan/vulkan_core.h || missing+=(libvulkan-dev)
        need ld.lld-22 lld-22
        need llvm-objcopy-22 llvm-22
    fi
}

for_api() {
    for_android
    need clang-22
}

for_package() {
    need dpkg-shlibdeps dpkg-dev
    need file
}

for_bench() {
    for_test
    need npm
}

for_slow() {
    for_arm64
    for_android
    for_package
    for_bench
    need ld.lld-22 lld-22
    need apksigner
    need dexdump
    need git
    need_file /usr/include/simde/x86/avx512.h libsimde-dev
    need c++ g++
    need clang-22
    need llvm-symbolizer-22 llvm-22
    need_file '/usr/lib/llvm-22/lib/clang/22/lib/*/libclang_rt.fuzzer*' libclang-rt-22-dev
}

for_lint() {
    for_test
    need clang-format-22
    need clang-tidy-22
    need shellcheck
}

install_packages() {
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
    command -v apt-get >/dev/null || return 1
    if ((EUID != 0)); then
        command -v sudo >/dev/null || return 1
        apt=(sudo "${apt[@]}")
    fi
    echo "Installing with apt-get: $*" >&2
    "${apt[@]}" update >&2 || true # one dead source must not stop the others from serving
    "${apt[@]}" install -y --no-install-recommends "$@" >&2
}

# What is merely wanted is no reason to ask for a password, or to fail.
install_wanted() {
    ((${#wanted[@]} > 0)) || return 0
    if ! { ((EUID == 0)) || sudo -n true 2>/dev/null; } || ! install_packages "${wanted[@]}"; then
        echo "Building without these optional Debian packages: ${wanted[*]}" >&2
    fi
}

install_missing() {
    mapfile -t missing < <(printf '%s\n' "${missing[@]}" "${wanted[@]}" | sort -u)
    if ! install_packages "${missing[@]}"; then
        echo "Install these Debian packages, or your system's equivalents: ${missing[*]}" >&2
        exit 1
    fi
}

make_venv() {
    local venv=$cache/venv
    if cmp -s "$requirements" "$venv/requirements.txt" && [[ -x $venv/bin/python ]]; then
        return
    fi
    if ! python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
        echo "The tools need Python 3.11 or later as python3; found $(python3 --version)" >&2
        exit 1
    fi
    echo "Installing Python packages in $venv" >&2
    python3 -m venv --clear "$venv"
    "$venv/bin/python" -m pip install --quiet --requirement "$requirements" >&2
    cp "$requirements" "$venv/requirements.txt"
}

case ${1:-} in
build | python | test | arm64 | android | api | package | bench | slow | lint) "for_$1" ;;
*)
    echo "usage: $0 build|python|test|arm64|android|api|package|bench|slow|lint" >&2
    exit 2
    ;;
esac
if ((${#missing[@]} > 0)); then
    install_missing
else
    install_wanted
fi
if $needs_venv; then
    make_venv
fi

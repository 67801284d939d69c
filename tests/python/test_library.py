"""What libjunco shows to the programs that link it, and what it needs of the system."""

import re

import pytest

from engines import run


def symbols(*arguments):
    return set(run("nm", "--just-symbols", *arguments).stdout.decode().split())


@pytest.fixture(scope="module")
def declared(root):
    header = run("cc", "-E", "-P", root / "include/junco.h").stdout.decode()
    names = set(re.findall(r"\b(junco_\w+)\s*\((?!\*)", header))
    assert names
    return names


def test_it_exports_exactly_the_headers_functions(build_dir, declared):
    assert symbols("--dynamic", "--defined-only", build_dir / "libjunco.so") == declared


def test_the_static_library_keeps_to_its_prefixes(build_dir, declared):
    defined = symbols("--extern-only", "--defined-only", build_dir / "libjunco.a")
    assert {name for name in defined if not name.startswith("jn_")} == declared


def test_it_has_a_soname_and_needs_only_the_c_library(build_dir):
    section = run("readelf", "--dynamic", build_dir / "libjunco.so").stdout.decode()
    assert re.findall(r"\(SONAME\).*\[(.+)\]", section) == ["libjunco.so.0"]
    needed = set(re.findall(r"\(NEEDED\).*\[(?!ld-linux)(.+?)\.so", section))
    assert {"libc"} <= needed <= {"libc", "libm", "libpthread", "libdl"}


def test_it_cannot_exit_print_or_depend_on_the_locale(build_dir):
    imported = symbols("--dynamic", "--undefined-only", build_dir / "libjunco.so")
    names = {re.sub(r"^__|(_chk)?@.*", "", name) for name in imported}
    assert "malloc" in names
    ending = {"abort", "exit", "_exit", "assert_fail"}
    printing = {"printf", "puts", "putchar", "perror", "stderr"}
    locale = {"setlocale", "ctype_b_loc", "ctype_tolower_loc", "ctype_toupper_loc", "atof"}
    assert not names & (ending | printing | locale)


def test_stdout_is_used_only_to_silence_a_vendors_library(build_dir):
    listing = run("nm", "-A", "--undefined-only", build_dir / "libjunco.a").stdout.decode()
    assert re.findall(r":(\S+): +U stdout$", listing, re.M) == ["environment.c.o"]
    imported = set(re.findall(r":environment.c.o: +U _*(\w+?)(?:_chk)?$", listing, re.M))
    assert "dup2" in imported
    assert not imported & {"fprintf", "vfprintf", "fputs", "fputc", "putc", "fwrite", "write"}


def test_front_ends_include_only_the_public_header(root):
    internal = "|".join(path.name for path in (root / "src").iterdir())
    sources = [path for name in ("cli", "examples") for path in (root / name).rglob("*.[ch]")]
    assert sources
    for path in sources:
        assert not re.search(rf'#include "(\.\./src|{internal})/', path.read_text()), path


def test_only_the_platform_layer_includes_system_headers(root):
    standard = "assert errno float inttypes limits math stdalign stdarg stdatomic stdbool stddef"
    allowed = f"{standard} stdint stdio stdlib string immintrin arm_neon".split()
    vulkan = {"vulkan/vulkan_core", "vulkan/vulkan_android"}
    for path in (root / "src").rglob("*.[ch]"):
        if "platform" not in path.relative_to(root).parts:
            included = set(re.findall(r"#include <(.+)\.h>", path.read_text()))
            assert included <= set(allowed) | (vulkan if path.parent.name == "vulkan" else set()), (
                path
            )

"""junco from outside its tree: installed, packaged, and fetched by another CMake project."""

import shutil

import pytest

from engines import run

pytestmark = pytest.mark.slow


def assert_answers(program, model, library=""):
    result = run(program, model, "What is the capital of France?", env={"LD_LIBRARY_PATH": library})
    assert b"Paris" in result.stdout


def check_installation(prefix, root, model, work):
    (library,) = {path.parent for path in prefix.rglob("libjunco.so")}
    options = ["-p", "What is the capital of France?", "--temp", 0, "-n", 7]
    assert b"Paris" in run(prefix / "bin/junco", "run", model, *options).stdout

    env = {"PKG_CONFIG_PATH": library / "pkgconfig"}
    for mode in [], ["--static"]:
        flags = (
            run("pkg-config", "--cflags", "--libs", *mode, "junco", env=env).stdout.decode().split()
        )
        flags = [library / "libjunco.a" if mode and flag == "-ljunco" else flag for flag in flags]
        run("cc", root / "examples/ask.c", "-o", work / "ask", *flags)
        assert_answers(work / "ask", model, "" if mode else library)

    run(
        "cmake",
        "-S",
        root / "examples",
        "-B",
        work / "example",
        "-GNinja",
        f"-DCMAKE_PREFIX_PATH={prefix}",
    )
    run("cmake", "--build", work / "example")
    assert_answers(work / "example/ask", model)


def test_an_installed_tree_works_after_it_is_moved(build_dir, root, smollm, tmp_path):
    run("cmake", "--install", build_dir, "--prefix", tmp_path / "first")
    check_installation((tmp_path / "first").rename(tmp_path / "moved"), root, smollm, tmp_path)


def test_the_debian_package_works(build_dir, root, smollm, tmp_path):
    run("cpack", "-B", tmp_path, cwd=build_dir)
    (package,) = tmp_path.glob("junco_*.deb")
    depends = run("dpkg-deb", "--field", package, "Depends").stdout
    for name in b"libc6", b"libturbojpeg", b"libspng", b"libsndfile", b"libmpg123":
        assert name in depends
    assert b"libcurl4, libssl3, ca-certificates, libmicrohttpd12, libjansson4" in depends
    run("dpkg-deb", "--extract", package, tmp_path / "unpacked")
    check_installation(tmp_path / "unpacked/usr", root, smollm, tmp_path)


def test_a_cmake_project_takes_it_from_a_git_url(root, smollm, tmp_path):
    repository = tmp_path / "junco"
    shutil.copytree(root, repository, ignore=shutil.ignore_patterns(".*", "build*", "shared"))
    git = ["git", "-C", repository, "-c", "user.name=junco", "-c", "user.email=junco@example.org"]
    run(*git, "init", "--initial-branch=main")
    run(*git, "add", ".")
    run(*git, "commit", "--no-gpg-sign", "--message=Copy")
    shutil.copy(root / "examples/ask.c", tmp_path)
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.22)
        project(app C)
        include(FetchContent)
        FetchContent_Declare(junco GIT_REPOSITORY {repository.as_uri()} GIT_TAG main)
        FetchContent_MakeAvailable(junco)
        add_executable(ask ask.c)
        target_link_libraries(ask PRIVATE junco::junco_static)
    """)
    run("cmake", "-S", tmp_path, "-B", tmp_path / "build", "-GNinja")
    run("cmake", "--build", tmp_path / "build")
    assert_answers(tmp_path / "build/ask", smollm)


def test_the_header_compiles_alone_as_c99_and_as_cpp(root):
    for compiler in ["cc", "-xc", "-std=c99"], ["c++", "-xc++", "-std=c++11"]:
        run(
            *compiler,
            "-Wall",
            "-Wextra",
            "-Wpedantic",
            "-Werror",
            "-fsyntax-only",
            root / "include/junco.h",
        )

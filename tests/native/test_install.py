"""The installed C libraries."""

import re

import pytest

from tests.native.tools import STRICT, cmake_build, run, under_valgrind
from tests.support import ROOT

PROGRAM = ROOT / "examples/native/c/normalise.c"
RUNS_A_MODEL = ROOT / "examples/native/classify/classify.c"


@pytest.mark.parametrize(
    ("name", "beyond_libc"), [("libpytensor", set()), ("libpytensor-run", {"libpytensor", "libdl"})]
)
def test_a_shared_library_has_a_versioned_soname_and_needs_no_runtime(prefix, name, beyond_libc):
    dynamic = run("readelf", "--dynamic", prefix / f"lib/{name}.so")
    assert f"soname: [{name}.so.0]" in dynamic
    needed = re.findall(r"Shared library: \[(\w+)", dynamic)
    assert "libc" in needed
    assert set(needed) <= {"libc", "libm", "libpthread", "ld", *beyond_libc}


@pytest.mark.parametrize(
    ("name", "macro"), [("libpytensor", "PT_API"), ("libpytensor-run", "PT_RUN_API")]
)
def test_it_exports_what_the_headers_declare_and_nothing_else(prefix, name, macro):
    headers = "".join(path.read_text() for path in prefix.glob("include/pytensor/*.h"))
    declared = set(re.findall(rf"^{macro} [^(]*?(pt_\w+)\(", headers, re.MULTILINE))
    listing = run("nm", "--dynamic", "--defined-only", "--just-symbols", prefix / f"lib/{name}.so")
    assert len(declared) > 20
    assert set(listing.split()) == declared


@pytest.mark.parametrize("library", ["libpytensor", "libpytensor-run"])
def test_a_static_library_keeps_to_its_prefix(prefix, library):
    archive = prefix / f"lib/{library}.a"
    names = run("nm", "--extern-only", "--defined-only", "--just-symbols", archive).split()
    assert {name[:3] for name in names} == {"pt_"}


def test_it_is_under_500_kb_stripped(prefix, tmp_path):
    run("strip", "-o", tmp_path / "stripped", prefix / "lib/libpytensor.so")
    assert (tmp_path / "stripped").stat().st_size < 500_000


@pytest.mark.parametrize(
    ("compiler", "language", "standard"),
    [
        ("gcc", "c", "c99"),
        ("clang", "c", "c99"),
        ("g++", "c++", "c++17"),
        ("clang++", "c++", "c++17"),
    ],
)
def test_each_header_compiles_cleanly_by_itself(prefix, tmp_path, compiler, language, standard):
    headers = list(prefix.glob("include/pytensor/*.h*" if language == "c++" else "include/*/*.h"))
    assert len(headers) > 10
    for header in headers:
        (tmp_path / f"{header.name}.in").write_text(f"#include <pytensor/{header.name}>\n")
    flags = ["-x", language, f"-std={standard}", "-fsyntax-only", f"-I{prefix}/include"]
    run(compiler, *flags, *STRICT, *tmp_path.iterdir())


def test_pkg_config_links_statically(search_paths, tmp_path):
    flags = run("pkg-config", "--static", "--cflags", "--libs", "pytensor", env=search_paths)
    run("cc", "-static", PROGRAM, *flags.split(), "-o", tmp_path / "program")
    assert "0 in use" in run(tmp_path / "program")


def test_pkg_config_links_the_archives_into_a_program_that_opens_the_runtime(
    search_paths, classify_arguments, tmp_path
):
    flags = run("pkg-config", "--static", "--cflags", "--libs", "pytensor-run", env=search_paths)
    archives = [re.sub("^-l(pytensor.*)", r"-l:lib\1.a", flag) for flag in flags.split()]
    run("cc", RUNS_A_MODEL, *archives, "-o", tmp_path / "program")
    assert run(tmp_path / "program", *classify_arguments).startswith("class ")


@pytest.mark.parametrize(
    "use",
    ["find_package(pytensor 0.1 REQUIRED)", f'add_subdirectory("{ROOT}" pytensor)'],
    ids=["find_package", "add_subdirectory"],
)
def test_a_cmake_project_links_any_library(prefix, classify_arguments, tmp_path, use):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.21)
        project(outsider C)
        {use}
        foreach(kind pytensor static)
          add_executable(with_${{kind}} "{PROGRAM}")
          target_link_libraries(with_${{kind}} pytensor::${{kind}})
        endforeach()
        foreach(kind run run_static)
          add_executable(with_${{kind}} "{RUNS_A_MODEL}")
          target_link_libraries(with_${{kind}} pytensor::${{kind}})
        endforeach()
    """)
    build = cmake_build(tmp_path, tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    for kind in "pytensor", "static", "run", "run_static":
        program = build / f"with_{kind}"
        assert " 0 in use" in run(program, *(classify_arguments if "run" in kind else []))
        assert ("libpytensor.so" in run("readelf", "-d", program)) == ("static" not in kind)


def test_the_cpp_layer(search_paths, tmp_path):
    flags = run("pkg-config", "--cflags", "--libs", "pytensor", env=search_paths).split()
    source = ROOT / "tests/native/cpp_layer.cpp"
    run("g++", "-std=c++17", "-g", *STRICT, source, *flags, "-o", tmp_path / "program")
    assert under_valgrind(tmp_path / "program", env=search_paths).startswith("ok ")


def test_a_cpp_program_finds_its_leak_and_valgrind_takes_the_suppressions(search_paths, tmp_path):
    flags = run("pkg-config", "--cflags", "--libs", "pytensor", env=search_paths).split()
    source = ROOT / "tests/native/leak_check.cpp"
    run("g++", "-std=c++17", *STRICT, source, *flags, "-o", tmp_path / "program")
    installed = run("pkg-config", "--variable=valgrind_suppressions", "pytensor", env=search_paths)
    option = f"--suppressions={installed.strip()}"
    assert under_valgrind(option, tmp_path / "program", env=search_paths).startswith(
        "1 buffer (1.0 kB) still alive:\n"
        "  1 buffer named 'frame' (1.0 kB, pool), held by 1 native reference\n"
        "No live buffers.\n\nIn use 0 B (peak 1.0 kB)"
    )

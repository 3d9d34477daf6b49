"""`pytensor config`: how to build native code that shares this package's C libraries."""

import os

import click

from pytensor import installation
from pytensor._core import system
from pytensor.services.onnxruntime.api import library_path


@click.command()
@click.option("--cflags", is_flag=True, help="The compiler's flags.")
@click.option("--libs", is_flag=True, help="The linker's flags.")
@click.option("--run-libs", is_flag=True, help="The same, for code that also runs models.")
@click.option("--cmake-dir", is_flag=True, help="The folder to give CMake as pytensor_DIR.")
@click.option(
    "--onnxruntime", is_flag=True, help="The runtime that pip installed, for runtime_library."
)
def config(cflags: bool, libs: bool, run_libs: bool, cmake_dir: bool, onnxruntime: bool) -> None:
    """Print how to build native code against this package."""
    flags = [f"-I{installation.get_include()}"] if cflags else []
    flags += installation.link_arguments(runs_models=run_libs) if libs or run_libs else []
    # As with pkg-config, flags are quoted for a shell and a lone path is not.
    lines = [system.command_line(flags)] if flags else []
    lines += [installation.cmake_dir()] if cmake_dir else []
    lines += [str(library_path())] if onnxruntime else []
    if not lines:
        raise click.UsageError("give --cflags, --libs, --run-libs, --cmake-dir or --onnxruntime")
    click.echo(os.fsencode("\n".join(lines)))  # a pipe's encoding may not hold every path

"""`pytensor config`: how to build native code that shares this package's C library."""

import shlex

import click

from pytensor import _config


@click.command()
@click.option("--cflags", is_flag=True, help="The compiler's flags.")
@click.option("--libs", is_flag=True, help="The linker's flags.")
@click.option("--cmake-dir", is_flag=True, help="The folder to give CMake as pytensor_DIR.")
def config(cflags: bool, libs: bool, cmake_dir: bool) -> None:
    """Print how to build native code against this package."""
    if not (cflags or libs or cmake_dir):
        raise click.UsageError("give --cflags, --libs or --cmake-dir")
    flags = [f"-I{_config.get_include()}"] if cflags else []
    flags += _config.link_arguments() if libs else []
    # As with pkg-config, flags are quoted for a shell and a lone path is not.
    if flags:
        click.echo(shlex.join(flags))
    if cmake_dir:
        click.echo(_config.cmake_dir())

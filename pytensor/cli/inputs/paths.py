"""Which files, of those on the command line, go to which of a model's inputs."""

from __future__ import annotations

import errno
import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NoReturn

import pytensor as pt
from pytensor._core import system
from pytensor.cli.inputs.foreign import foreign_kind, why_unreadable
from pytensor.cli.text import complain
from pytensor.comparing.values import is_text
from pytensor.formats.kinds import TENSOR_SUFFIXES, kind_of
from pytensor.programs.shape import by_name, unknown_name

# What a folder is searched for.
IMAGE_SUFFIXES = (
    ".avif", ".bmp", ".gif", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg", ".pbm", ".pgm", ".png",
    ".pnm", ".ppm", ".qoi", ".tga", ".tif", ".tiff", ".webp", ".heic", ".heif",
)  # fmt: skip


def is_image(path: str) -> bool:
    return not path.lower().endswith(TENSOR_SUFFIXES) and foreign_kind(path) is None


def split_name(argument: str, names: Collection[str]) -> tuple[str | None, str]:
    """`name=value`, where both may hold "=" too; or None and the whole."""
    fitting = [name for name in names if argument.startswith(f"{name}=")]
    name = max(fitting, key=len, default=None)
    return name, argument if name is None else argument[len(name) + 1 :]


def paths_by_input(shape: pt.ProgramShape, arguments: Iterable[str]) -> dict[str, list[str]]:
    """The paths for each input that has any, in the model's order."""
    ports = by_name(shape.parameters)
    paths: dict[str, list[str]] = {name: [] for name in ports}
    unnamed = []
    for argument in chain.from_iterable(map(system.expand_wildcards, arguments)):
        name, path = split_name(argument, ports)
        if name is None and "=" in path and not os.path.lexists(path):
            raise unknown_name("input", path.partition("=")[0], ports)
        if not path:
            raise pt.ArgumentError(f"no path follows {argument!r}" if name else "a path is empty")
        if name is not None:
            paths[name].append(path)
        elif len(ports) > 1 and (held := _names_in(path)):
            if ports.keys().isdisjoint(held):
                raise unknown_name("input", held[0], ports)
            for each in ports.keys() & held:
                paths[each].append(path)
            if unused := ", ".join(repr(each) for each in held if each not in ports):
                complain(f"Note: the model has no input for {unused} in {path!r}")
        else:
            unnamed.append(path)

    missing = [name for name in ports if not paths[name] and name not in shape.optional]
    if unnamed:
        takers = list(ports) if len(ports) == 1 else missing
        if len(takers) != 1:
            raise pt.ArgumentError(
                f"cannot tell which input {unnamed[0]!r} is for. Write NAME=PATH: the model has "
                f"{', '.join(map(repr, ports)) or 'none'}"
            )
        paths[takers[0]] += unnamed
    elif missing:
        wanted = ", ".join(f"{name!r} ({ports[name]})" for name in missing)
        raise pt.ArgumentError(f"no file is given for input {wanted}: add NAME=PATH")
    return {name: given for name, given in paths.items() if given}


def _names_in(path: str) -> list[str]:
    kind = kind_of(Path(path))
    return list(kind.describe(Path(path))) if kind.has_names else []


def find_input_with_many_files(paths: dict[str, list[str]], *, insist: bool) -> str | None:
    """The input that has a folder or several files. With `insist` one is found, an image first."""
    names = [name for name, given in paths.items() if len(given) > 1 or Path(given[0]).is_dir()]
    if len(names) > 1:
        raise pt.ArgumentError(
            f"only one input can have a folder or several files, but {names[0]!r} and "
            f"{names[1]!r} both do"
        )
    if insist:
        names += sorted(paths, key=lambda name: not is_image(paths[name][0]))
    return names[0] if names else None


def list_files(paths: Sequence[str], port: pt.TensorInfo) -> tuple[list[str], int]:
    """With the files that suit the port in each folder's place; and how many others there were."""
    files, ignored = [], 0
    kind, suffixes = (".txt", (".txt",)) if is_text(port) else ("images", IMAGE_SUFFIXES)
    for path in paths:
        if not Path(path).is_dir():
            files.append(path)
            continue
        suiting, others = list[str](), list[str]()
        for file in _walk(path):
            # Opening a pipe would wait for ever. A broken link is kept, to be reported.
            suits = file.name.lower().endswith((*suffixes, ".npy")) and not file.is_fifo()
            (suiting if suits else others).append(str(file))
        if not suiting:
            reason = next(filter(None, (why_unreadable(port, each) for each in others)), None)
            said = f"The folder has no {kind} or .npy files" + (f". {reason}" if reason else "")
            raise FileNotFoundError(errno.ENOENT, said, path)
        files += suiting
        ignored += len(others)
    return files, ignored


def by_number(name: str) -> tuple[list[str | int], str]:
    """The key that sorts 2.png before 10.png."""
    parts = re.split(r"([0-9]+)", name)  # every second one is a number
    # A digit in a number's place keeps the order of names that differ elsewhere.
    texts = [f"{text}0" for text in parts[:-1:2]] + parts[-1:]
    return [int(part) if at % 2 else texts[at // 2] for at, part in enumerate(parts)], name


def _walk(top: str) -> Iterator[Path]:
    """The files that are not hidden. Each folder is entered once, by its own name if it has one."""
    root, seen = Path(top).resolve(), set[Path]()

    def is_second_name(folder: Path) -> bool:
        target = folder.resolve()
        if not folder.is_symlink() or not target.is_relative_to(root):
            return False
        return not any(part.startswith(".") for part in target.relative_to(root).parts)

    for parent, folders, names in os.walk(top, onerror=_raise, followlinks=True):
        if (real := Path(parent).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = [each for each in _shown(folders) if not is_second_name(Path(parent, each))]
        yield from (Path(parent, name) for name in _shown(names))


def _shown(names: Iterable[str]) -> list[str]:
    return sorted((name for name in names if not name.startswith(".")), key=by_number)


def _raise(error: OSError) -> NoReturn:
    raise error

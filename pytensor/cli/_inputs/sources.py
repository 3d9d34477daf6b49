"""All that a command line says of a model's inputs: the files, and a feed for each input."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pytensor as pt
from pytensor.cli._account import Account
from pytensor.cli._inputs.feeds import Feed
from pytensor.cli._inputs.paths import (
    find_input_with_many_files,
    is_image,
    list_files,
    paths_by_input,
    split_name,
)
from pytensor.cli._inputs.pictures import picture_layout
from pytensor.cli._inputs.preprocessing import Preprocessing
from pytensor.comparing.values import is_text, require_usable_inputs
from pytensor.programs.shape import by_name, unknown_name


@dataclass(frozen=True)
class Sources:
    model: Path
    feeds: dict[str, Feed]  # for each input that is given a file, in the model's order
    single: dict[str, str]  # the one file of each input but `varying`
    varying: str | None  # the input that takes each of `files` in turn
    files: list[str]
    ignored: int  # how many files of other kinds its folders hold

    @classmethod
    def find(
        cls,
        model: Path,
        shape: pt.ProgramShape,
        arguments: Sequence[str],
        steps: Preprocessing,
        layouts: Sequence[str],
        account: Account,
        *,
        always_varies: bool = False,
    ) -> Sources:
        """Whatever would be wrong for every file is raised here, before the first is read."""
        ports, paths = by_name(shape.parameters), paths_by_input(shape, arguments)
        require_usable_inputs(shape, paths)
        varying = find_input_with_many_files(paths, insist=always_varies)
        single = {name: given[0] for name, given in paths.items() if name != varying}
        files, ignored = list[str](), 0
        if varying is not None:
            files, ignored = list_files(paths[varying], is_text=is_text(ports[varying]))
            paths[varying] = files

        numeric = [name for name in paths if not is_text(ports[name])]
        with_images = [name for name in numeric if any(map(is_image, paths[name]))]
        prepared = with_images or (numeric if len(numeric) == 1 else [])
        if not prepared and steps != Preprocessing():
            raise _unclear_input()
        if not with_images and (steps.size or steps.fitting or steps.background):
            raise pt.ArgumentError(
                "--size, --recipe and the options for fitting are for images, and none is given"
            )
        if with_images:
            steps.suggest_recipe(model)
        for name, layout in read_layouts(layouts, ports, prepared).items():
            ports[name] = replace(ports[name], layout=layout)
        for name in with_images:
            ports[name] = replace(ports[name], layout=picture_layout(ports[name]))
        feeds = {
            name: Feed(ports[name], steps if name in prepared else Preprocessing(), account)
            for name in paths
        }
        for name in with_images:
            _ = feeds[name].picture_form
        return cls(model, feeds, single, varying, files, ignored)


def read_layouts(
    arguments: Sequence[str], ports: dict[str, pt.TensorInfo], unnamed: Sequence[str]
) -> dict[str, str]:
    """By port, from `NAME=LAYOUT`, or from a bare `LAYOUT`, which is for those in `unnamed`."""
    layouts = {}
    for name, layout in (split_name(each, ports) for each in arguments):
        if name is None and "=" in layout:
            raise unknown_name("input", layout.partition("=")[0], ports)
        if name is None and not unnamed:
            raise _unclear_input()
        for each in unnamed if name is None else [name]:
            try:
                pt.TensorInfo(ports[each].shape, layout=layout.upper())
            except pt.ShapeError as error:
                raise pt.ShapeError(f"--layout does not suit input {each!r}: {error}") from None
            layouts[each] = layout.upper()
    return layouts


def _unclear_input() -> pt.ArgumentError:
    return pt.ArgumentError(
        "cannot tell which input the preprocessing options are for: they apply to images, or to "
        "an array that is the only one given"
    )

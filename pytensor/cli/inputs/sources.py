"""All that a command line says of a model's inputs: the files, and a feed for each input."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pytensor as pt
from pytensor.cli.account import Account
from pytensor.cli.inputs.feeds import Feed
from pytensor.cli.inputs.foreign import check_readable, why_unreadable
from pytensor.cli.inputs.paths import (
    find_input_with_many_files,
    is_image,
    list_files,
    paths_by_input,
    split_name,
)
from pytensor.cli.inputs.pictures import picture_layout
from pytensor.cli.inputs.preprocessing import Preprocessing
from pytensor.cli.inputs.steps import Steps
from pytensor.comparing.values import is_text, require_usable_inputs
from pytensor.programs.batching import batch_axis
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
        steps: Steps,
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
            files, ignored = list_files(paths[varying], ports[varying])
            paths[varying] = files

        for name, given in paths.items():
            if all(why_unreadable(ports[name], path) for path in given):
                check_readable(ports[name], given[0])

        numeric = [name for name in paths if not is_text(ports[name])]
        with_images = [name for name in numeric if any(map(is_image, paths[name]))]
        prepared = with_images or (numeric if len(numeric) == 1 else [])
        _check_steps(steps, ports, numeric, prepared, has_images=bool(with_images))
        own = {name: steps.for_input(name, takes_unnamed=name in prepared) for name in paths}
        if with_images:
            own[with_images[0]].suggest_recipe(model)
        for name, layout in read_layouts(layouts, ports, prepared).items():
            ports[name] = replace(ports[name], layout=layout)
        feeds = {}
        for name in paths:
            port = ports[name]
            if name in with_images:
                port = replace(port, layout=picture_layout(port))
            # A guessed layout calls any first axis N, even one that the model names for time.
            can_batch = batch_axis(port) == batch_axis(ports[name])
            feeds[name] = Feed(port, own[name], account, can_batch=can_batch)
        for name in with_images:
            _ = feeds[name].recipe
        return cls(model, feeds, single, varying, files, ignored)


def _check_steps(
    steps: Steps,
    ports: dict[str, pt.TensorInfo],
    numeric: Sequence[str],
    prepared: Sequence[str],
    *,
    has_images: bool,
) -> None:
    for name, given in steps.named.items():
        if name not in ports:
            raise unknown_name("input", name, ports)
        if name not in numeric:
            raise pt.ArgumentError(
                f"--{next(iter(given))} names input {name!r}, which is given no image or array"
            )
    unnamed = steps.unnamed
    if not prepared and unnamed != Preprocessing():
        raise _unclear_input()
    if not has_images and (unnamed.size or unnamed.fitting or unnamed.background or unnamed.draft):
        raise pt.ArgumentError(
            "--size, --recipe and the options for fitting are for images, and none is given"
        )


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
        "an array that is the only one given. --scale, --mean, --std and --layout can name one, "
        "as in --scale NAME=1/32768"
    )

"""What the options say to do to a file's values before a model gets them."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Final, Literal

from pytensor.cli._text import complain
from pytensor.errors import ArgumentError
from pytensor.image import Recipe
from pytensor.image._files import find_published

PerChannel = tuple[float, ...]  # one value stands for every channel
Background = tuple[int, ...] | Literal["none"]  # red, green and blue

NO_BACKGROUND: Final = "none"  # the alpha is dropped
_DEFAULT_FITTING: dict[str, Any] = {"fit": "cover", "filter": "pillow-bicubic"}
_CENTRE_FITS = ("crop", "squash")  # those that have a short side
_FITTING_FIELDS = ("fit", "filter", "short_side", "crop_rounding", "pad")


@dataclass(frozen=True)
class Preprocessing:
    """The options of these names, with the file of `--recipe` merged in."""

    scale: PerChannel | None = None
    mean: PerChannel | None = None
    std: PerChannel | None = None
    bgr: bool = False
    size: tuple[int | None, int | None] | None = None  # width and height
    background: Background | None = None
    # The arguments of a Recipe that only pytensor.image can follow. Empty if none was asked for.
    fitting: dict[str, Any] = field(default_factory=dict)
    size_origin: str = field(default="--size", compare=False)  # for messages
    needs_grey: bool = False

    @classmethod
    def from_options(cls, recipe: Path | None = None, **options: Any) -> Preprocessing:
        given = {key: value for key, value in options.items() if value}
        fitting = {key: given.pop(key) for key in _FITTING_FIELDS if key in given}
        if 0 in given.get("std", ()):
            raise ArgumentError("--std divides, so it cannot be 0")
        steps = cls() if recipe is None else cls._from_file(recipe, bgr="bgr" in given)
        merged = steps.fitting | fitting
        if merged.get("fit") not in _CENTRE_FITS:
            if "short_side" not in fitting:
                merged.pop("short_side", None)
            elif "fit" in fitting:
                raise ArgumentError(
                    f"--short-side is for --fit crop or squash, not {merged['fit']}"
                )
            else:
                merged["fit"] = "crop"
        if "pad" in fitting and merged.get("fit") in (None, "cover", "stretch"):
            complain("Note: --pad has no effect without --fit letterbox or --fit pad")
        if "size" in given:
            given["size_origin"] = "--size"
        return replace(steps, **given, fitting=merged)

    @classmethod
    def _from_file(cls, path: Path, *, bgr: bool) -> Preprocessing:
        recipe = Recipe.from_file(path)
        # With --bgr, each of the file's values stays with its colour.
        step = -1 if bgr and recipe.channels == "RGB" else 1

        def per_channel(value: Any) -> PerChannel:
            return tuple(value)[::step] if isinstance(value, (tuple, list)) else (value,)

        fitting = {key: getattr(recipe, key) for key in _FITTING_FIELDS}
        return cls(
            scale=per_channel(recipe.scale),
            mean=per_channel(recipe.mean),
            std=per_channel(recipe.std),
            bgr=recipe.channels == "BGR",
            size=recipe.size and (recipe.size[1], recipe.size[0]),
            background=_background_of(recipe),
            fitting=fitting | {"pad": per_channel(recipe.pad)},
            size_origin=f"the size in {str(path)!r}",
            needs_grey=recipe.channels == "GREY",
        )

    @property
    def cuts_out_centre(self) -> bool:
        return self.fitting.get("fit") in _CENTRE_FITS

    @property
    def normalisation(self) -> dict[str, Any]:
        """The arguments for `copy_from`, or none."""
        given = {"scale": self.scale, "mean": self.mean, "std": self.std}
        found = {key: each[0] if len(each) == 1 else each for key, each in given.items() if each}
        return found and {"scale": 1.0, **found}

    def make_recipe(self, channels: int, *, normalises: bool) -> Recipe:
        """For a port with 1 or 3 channels. Its size is the destination's."""
        order = "GREY" if channels == 1 else "BGR" if self.bgr else "RGB"
        normalisation = self.normalisation if normalises else {}
        return Recipe(**_DEFAULT_FITTING | self.fitting | normalisation, channels=order)

    def check_channels(self, channels: int, port: str) -> None:
        """`port` names it in the message."""
        held = "1 channel" if channels == 1 else f"{channels} channels"
        given = {"scale": self.scale, "mean": self.mean, "std": self.std}
        for key, values in (given | {"pad": self.fitting.get("pad")}).items():
            if values and len(values) not in (1, channels):
                raise ArgumentError(f"--{key} has {len(values)} values, but {port} has {held}")
        if self.needs_grey and channels != 1:
            raise ArgumentError(f"--recipe makes grey pixels, but {port} has {held}")

    def suggest_recipe(self, model: Path) -> None:
        """For a model that is given images. Hugging Face keeps exports in a folder `onnx`."""
        if self.normalisation or self.fitting:
            return
        folders = [model, model.parent, *[model.parent.parent] * (model.parent.name == "onnx")]
        for folder in folders:
            if recipe := find_published(folder):
                complain(
                    f"Note: pixels go in as 0 to 255, though {str(recipe)!r} lies beside the "
                    "model. To prepare images as it says, give it to --recipe."
                )
                return


def _background_of(recipe: Recipe) -> Background:
    if recipe.background is None:
        return NO_BACKGROUND
    if isinstance(recipe.background, int):
        return (recipe.background,) * 3
    return tuple(recipe.background)[:: -1 if recipe.channels == "BGR" else 1]

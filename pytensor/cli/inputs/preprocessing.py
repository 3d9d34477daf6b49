"""What the options say to do to a file's values before a model gets them."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Final, Literal

from pytensor.cli.text import complain
from pytensor.errors import ArgumentError
from pytensor.image import Recipe
from pytensor.image.recipe_fields import channel_count
from pytensor.image.recipe_files import find_published

PerChannel = tuple[float, ...]  # one value stands for every channel
Background = tuple[int, ...] | Literal["none"]  # red, green and blue

NO_BACKGROUND: Final = "none"  # the alpha is dropped
_DEFAULT_FITTING: dict[str, Any] = {"fit": "cover", "filter": "pillow-bicubic"}
_CENTRE_FITS = ("crop", "squash")  # those that have a short side
_RULE_FIELDS = ("size_rule", "long_side", "target_size", "multiple_of")
_FITTING_FIELDS = (
    "fit", "filter", "short_side", "crop_rounding", "pad", "zero_padding", *_RULE_FIELDS,
)  # fmt: skip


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
    channels: int | None = None  # how many the file of `--recipe` makes, unless that is 3
    draft: bool = False

    @classmethod
    def from_options(cls, recipe: Path | None = None, **options: Any) -> Preprocessing:
        given = {key: value for key, value in options.items() if value}
        fitting = {key: given.pop(key) for key in _FITTING_FIELDS if key in given}
        if 0 in given.get("std", ()):
            raise ArgumentError("--std divides, so it cannot be 0")
        steps = cls() if recipe is None else cls._from_file(recipe, bgr="bgr" in given)
        merged = steps.fitting | fitting
        if merged.get("size_rule") and ("size" in given or "fit" in fitting):
            dropped = {*_RULE_FIELDS, "short_side"} - fitting.keys()
            merged = {key: value for key, value in merged.items() if key not in dropped}
        if "pad" in fitting:
            merged.pop("zero_padding", None)
        if merged.get("fit") not in _CENTRE_FITS and not merged.get("size_rule"):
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
        swaps = bgr and recipe.channels.startswith("RGB")

        def per_channel(value: Any) -> PerChannel:
            values = tuple(value) if isinstance(value, (tuple, list)) else (value,)
            return (*values[2::-1], *values[3:]) if swaps else values

        count = channel_count(recipe.channels)
        fitting = {key: getattr(recipe, key) for key in _FITTING_FIELDS}
        return cls(
            scale=per_channel(recipe.scale),
            mean=per_channel(recipe.mean),
            std=per_channel(recipe.std),
            bgr=recipe.channels.startswith("BGR"),
            size=recipe.size and (recipe.size[1], recipe.size[0]),
            background=None if count == 4 else _background_of(recipe),
            fitting=fitting | {"pad": per_channel(recipe.pad)},
            size_origin=f"the size in {str(path)!r}",
            channels=None if count == 3 else count,
            draft=recipe.draft,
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

    def make_recipe(self, channels: int) -> Recipe:
        """For a port with that many channels. It has no size."""
        order = "GREY" if channels == 1 else ("BGRA" if self.bgr else "RGBA")[:channels]
        fields = _DEFAULT_FITTING | self.fitting | self.normalisation
        if self.background == NO_BACKGROUND:
            fields["background"] = None
        elif self.background and channels == 3:
            fields["background"] = self.background[:: -1 if self.bgr else 1]
        return Recipe(**fields, channels=order, draft=self.draft)

    def check_channels(self, channels: int, port: str) -> None:
        """`port` names it in the message."""
        held = "1 channel" if channels == 1 else f"{channels} channels"
        given = {"scale": self.scale, "mean": self.mean, "std": self.std}
        for key, values in (given | {"pad": self.fitting.get("pad")}).items():
            if values and len(values) not in (1, channels):
                raise ArgumentError(f"--{key} has {len(values)} values, but {port} has {held}")
        if self.channels not in (None, channels):
            made = "grey pixels" if self.channels == 1 else "pixels with alpha"
            raise ArgumentError(f"--recipe makes {made}, but {port} has {held}")

    def suggest_recipe(self, model: Path) -> None:
        """For a model that is given images."""
        if self.normalisation or self.fitting:
            return
        for folder in folders_of(model):
            if recipe := find_published(folder):
                complain(
                    f"Note: pixels go in as 0 to 255, though {str(recipe)!r} lies beside the "
                    "model. To prepare images as it says, give it to --recipe."
                )
                return


def folders_of(model: Path) -> list[Path]:
    """Where its published files may be. Hugging Face keeps exports in a folder `onnx`."""
    return [model, model.parent, *[model.parent.parent] * (model.parent.name == "onnx")]


def _background_of(recipe: Recipe) -> Background:
    if recipe.background is None:
        return NO_BACKGROUND
    if isinstance(recipe.background, int):
        return (recipe.background,) * 3
    return tuple(recipe.background)[:: -1 if recipe.channels == "BGR" else 1]

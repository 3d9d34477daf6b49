"""A recipe for a model's input, which may fix sides that the recipe leaves open."""

from __future__ import annotations

from dataclasses import replace

from pytensor.image.recipe import Recipe


def with_fixed_sides(recipe: Recipe, height: int | None, width: int | None) -> Recipe:
    """So that `size_for` gives what the input takes. A rule that stretches has no room."""
    if recipe.size_rule and recipe.fit == "stretch":
        return recipe
    own_height, own_width = recipe.size or (None, None)
    return replace(recipe, size=(own_height or height, own_width or width))

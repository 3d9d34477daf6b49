"""From a frame to a model's input in one call, with the pixels that training used.

A `Recipe` says how a model wants its pictures. It reads files, arrays, Pillow images, PyAV frames
and any `Frame`, and returns a `Placement`, which maps the model's answers back to the picture.
"""

from pytensor.image.frame import Frame
from pytensor.image.placement import Placement
from pytensor.image.recipe import Recipe

__all__ = ["Frame", "Placement", "Recipe"]

# Pickles and help() name them here, wherever they are written.
Frame.__module__ = Placement.__module__ = Recipe.__module__ = __name__

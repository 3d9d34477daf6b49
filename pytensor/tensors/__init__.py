"""Tensors, and the classes that hold them, window them and stand in for them."""

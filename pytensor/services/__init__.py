"""A module or package for each runtime. Each has a `SERVICE`, and loads its runtime on demand."""

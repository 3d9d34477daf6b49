"""The programs of the group `programs`: a file for each way of writing each one.

A file has all that its author would write, and its `main` is a generator. That takes an endless
stream of inputs and then its settings, and yields an answer for each input.
"""

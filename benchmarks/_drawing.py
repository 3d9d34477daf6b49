"""Sizes and alignments drawn from the run's seed, so that no copy can be tuned to them."""

import math

import numpy as np


class _Run:
    seed = 0


def use_seed(seed: int) -> None:
    _Run.seed = seed


def generator() -> np.random.Generator:
    return np.random.default_rng(_Run.seed)


def draw_size(random: np.random.Generator, low: int, high: int) -> int:
    """Each doubling between the two is as likely as any other."""
    return round(math.exp(random.uniform(math.log(low), math.log(high))))


def draw_skip(random: np.random.Generator) -> int:
    """How far into a cache line an array starts: half are aligned, and half as malloc has them."""
    return int(random.choice([0, 0, 0, 16, 32, 48]))

"""The state evolution recursions, generic in the number type.

`get_overlap` maps an effective snr to the overlap of a scalar channel, in floats or in exact numbers.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from derive.scalar_channel.balls import Real

type OverlapFunction = Callable[[Real], Real]


class EvolutionStep(NamedTuple):
    """One denoising step: the effective snr of its scalar channel, and the resulting overlap."""

    snr: Real
    overlap: Real


def iterate_wigner(
    get_overlap: OverlapFunction, lam: Real, q: Real, order: int = 2
) -> Iterator[EvolutionStep]:
    """Yield the steps to q_1, q_2, ... of (3.2.2), from q_0 = `q`."""
    while True:
        snr = lam * q ** (order - 1)
        q = get_overlap(snr)
        yield EvolutionStep(snr, q)


def iterate_wishart(
    get_overlap_u: OverlapFunction,
    get_overlap_v: OverlapFunction,
    lam: Real,
    alpha: Real,
    q_v: Real,
    gamma: Real = 0,
    q_u: Real = 0,
) -> Iterator[EvolutionStep]:
    """Yield the steps to q_u^0, q_v^1, q_u^1, ... of (4.2.2), from q_v^0 = `q_v` and q_u^-1 = `q_u`."""
    while True:
        snr = lam * alpha * q_v + gamma * q_u
        q_u = get_overlap_u(snr)
        yield EvolutionStep(snr, q_u)
        snr = lam * q_u
        q_v = get_overlap_v(snr)
        yield EvolutionStep(snr, q_v)

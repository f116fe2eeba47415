"""Chebyshev interpolation in log snr, which reduces the number of integrals in a long sweep."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.polynomial import chebyshev

from derive.scalar_channel.balls import Array

_DEGREES = (28, 56, 112)  # nested: each degree reuses the nodes of the previous one
_TAIL_TOLERANCE = 1.5e-13  # of the last coefficients; a piece that exceeds it is refined
_OCTAVES = (4.0, 2.0, 1.0, 0.5)  # the widths of pieces, in log2 snr


class LogChebyshevInterpolant:
    """A piecewise interpolant of `function`, which maps a flat array of snr to five rows of positive values.

    Interpolating the logarithm keeps the relative accuracy. A piece is fitted once a call has more points in
    it than it has nodes. Pieces end at the largest snr of the first long call, since integrals at larger snr
    are the most expensive. The range of float64 bounds the number of cached pieces.
    """

    def __init__(self, function: Callable[[Array], Array]) -> None:
        self._function = function
        self._pieces: dict[tuple[float, float], tuple[Array, Array] | None] = {}
        self._reference_snr = 0.0

    def __call__(self, snr: Array) -> Array:
        if len(snr) <= _DEGREES[0] and not self._pieces:
            return self._function(snr)
        table, pending = np.full((5, len(snr)), np.nan), np.flatnonzero(snr > 0)
        if not self._pieces:
            self._reference_snr = snr.max()
        for width in _OCTAVES:
            if not len(pending):
                break
            index = np.ceil(np.log2(snr[pending] / self._reference_snr) / width)
            keys, inverse, sizes = np.unique(index, return_inverse=True, return_counts=True)
            counts = dict(zip(keys, sizes, strict=True))
            # Each call of the function has a fixed cost, and at high snr the lowest degree rarely converges.
            unfitted = {k: count for k, count in counts.items() if (width, k) not in self._pieces}
            degrees = _DEGREES[1:] if max(unfitted.values(), default=0) > 3 * _DEGREES[1] else _DEGREES
            if to_fit := {k: count for k, count in unfitted.items() if count > degrees[0] + 1}:
                direct_points = pending[np.array([k in unfitted and k not in to_fit for k in keys])[inverse]]
                table[:, direct_points] = self._fit_pieces(width, to_fit, degrees, snr[direct_points])
            failed = np.zeros(len(pending), bool)
            for k in counts:
                if piece := self._pieces.get((width, k)):
                    rows, (middle, series) = pending[index == k], piece
                    abscissa = np.log2(snr[rows] / self._get_piece_centre(width, k)) * (2 / width)
                    terms = chebyshev.chebvander(abscissa, series.shape[1] - 1)
                    table[:, rows] = middle * np.exp(series @ terms.T)
                elif (width, k) in self._pieces:
                    failed |= index == k
            pending = pending[failed]
        is_missing = np.isnan(table[0])
        if is_missing.any():
            table[:, is_missing] = self._function(snr[is_missing])
        return table

    def _get_piece_centre(self, width: float, index: float) -> float:
        return float(self._reference_snr * 2 ** (width * (index - 0.5)))

    def _fit_pieces(
        self, width: float, counts: dict[float, int], degrees: tuple[int, ...], direct_points: Array
    ) -> Array:
        """Fit the pieces of `width` whose point `counts` exceed their node counts; store None for a failed
        fit.

        Return the function at `direct_points`, which are evaluated in the first batch of nodes.
        """
        node_values: dict[float, Array] = {}
        indices, direct_values = list(counts), []
        for degree in degrees:
            nodes = chebyshev.chebpts2(degree + 1)
            new = nodes[1::2] if node_values else nodes
            if not (indices := [k for k in indices if counts[k] > len(new)]):
                break
            snr = np.outer([self._get_piece_centre(width, k) for k in indices], 2 ** (new * width / 2))
            table = self._function(np.append(snr, [] if node_values else direct_points))
            direct_values.append(table[:, snr.size :])
            table = table[:, : snr.size].reshape(5, *snr.shape)
            for k, values in zip(indices, table.swapaxes(0, 1), strict=True):
                gaps = range(1, len(new) + 1)
                node_values[k] = (
                    np.insert(node_values[k], gaps, values, axis=1) if k in node_values else values
                )
                self._pieces[width, k] = _fit_series(node_values[k])
            # No degree fits a function that underflows on part of the piece.
            indices = [k for k in indices if not self._pieces[width, k] and node_values[k].min() > 1e-300]
        return direct_values[0]


def _fit_series(values: Array) -> tuple[Array, Array] | None:
    """Return the middle column of `values` and the series of log(values / middle), or None if it has not
    converged.
    """
    degree = values.shape[1] - 1
    middle = values[:, [degree // 2]]
    with np.errstate(all="ignore"):
        series = np.log(values / middle) @ _get_interpolation_matrix(degree)
    series[(values == 0).all(axis=1)] = 0  # underflow throughout
    # The coefficients of a longer series decay more slowly, so more of them are tested.
    return (middle, series) if np.abs(series[:, -degree // 8 :]).max() < _TAIL_TOLERANCE else None


@lru_cache(maxsize=len(_DEGREES))
def _get_interpolation_matrix(degree: int) -> Array:
    """Return the matrix that maps values at the Chebyshev points to the coefficients of a series of
    `degree`.
    """
    return np.linalg.inv(chebyshev.chebvander(chebyshev.chebpts2(degree + 1), degree)).T

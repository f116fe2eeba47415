"""Observations with a finite law.

An observation is a draw whose entries are uniform on its values, and which carries a `Likelihood`: the
density of its conditional law. So the dependence on the signal is a factor that every rule can see, as the
Gibbs weight of a replica is.
"""

from collections.abc import Sequence
from math import prod

from sympy import Expr

from derive.calculus.ir import functions
from derive.calculus.ir.polynomial import IDENTITY, Poly
from derive.calculus.ir.templates import Template
from derive.calculus.ir.vertices import DELTA, ENTRY, FreeVertex, get_site_range
from derive.errors import Unsupported


class Likelihood(Template):
    """The weight of the observation G in the first slot. The other slots are its parents.

    Each of `args` stores a function f of the sites as the sum of G[sites] f(sites): first the indicator of
    the observed range, then the probability of each value in `label`. Every entry has this law, observed or
    not.
    """

    label: tuple[Expr, ...]
    is_open = False
    weighted_count = 1

    def build(self, args: Sequence[Poly], vertices: Sequence[FreeVertex]) -> Poly:
        if vertices[0] not in args[0].free:
            raise Unsupported("a substitution for an observation under its own likelihood")
        head, slot_values = Likelihood.of(self.label, args, vertices[:1])
        return Poly.factor(head, *slot_values)

    def create_sites(self) -> list[FreeVertex]:
        """Return new free sites that index one entry."""
        return [FreeVertex(get_site_range(size)) for size in self.slots[0].family.shape]

    def get_range_indicator(self, sites: Sequence[FreeVertex]) -> Poly:
        """Return 1 if the entry at `sites` is observed, and 0 otherwise."""
        return self._evaluate(self.args[0], sites)

    def list_weights(self, sites: Sequence[FreeVertex]) -> list[Poly]:
        """Return the probability of each value for the entry at `sites`, on the slots."""
        return [self._evaluate(arg, sites) for arg in self.args[1:]]

    def get_entry_likelihood(self, sites: Sequence[FreeVertex]) -> Poly:
        """Return the probability of the value that the entry at `sites` has, on the slots."""
        entry = Poly.entry(self.slots[0], *sites)
        return Poly.sum(
            weight * make_value_indicator(entry, value, self.label)
            for value, weight in zip(self.label, self.list_weights(sites), strict=True)
        )

    def get_log_likelihood(self) -> Poly:
        """Return the log-likelihood of the observed entries, on the slots."""
        sites = self.create_sites()
        log_weight = functions.make_log(self.get_entry_likelihood(sites))
        return (self.get_range_indicator(sites) * log_weight).bind(sites)

    def _evaluate(self, stored: Poly, sites: Sequence[FreeVertex]) -> Poly:
        result = Poly()
        for (kinds, factors), weight in stored.terms.items():
            [marker] = [f for f in factors if f.head == ENTRY and f.vertices[0] == self.slots[0]]
            deltas = [(DELTA, pair, 1) for pair in zip(marker.vertices[1:], sites, strict=True)]
            result.add_raw(kinds, [*(factor for factor in factors if factor is not marker), *deltas], weight)
        return result


def make_likelihood(
    draw: FreeVertex, sites: Sequence[FreeVertex], observed: Poly, law: Sequence[tuple[Expr, Poly]]
) -> Poly:
    """Return the weight of `draw`, whose entry at `sites` has the (value, probability) pairs in `law`.

    `observed` is the sum of the entries of `draw` over its range.
    """
    stored = [(Poly.entry(draw, *sites) * weight).bind(sites) for _, weight in law]
    head, vertices = Likelihood.of(tuple(value for value, _ in law), [observed, *stored], [draw])
    return Poly.factor(head, *vertices)


def make_value_indicator(entry: Poly, value: Expr, values: Sequence[Expr]) -> Poly:
    """Return the Lagrange polynomial in `entry` that is 1 at `value` and 0 at the other `values`."""
    others = (other for other in values if other != value)
    return prod(
        ((entry - Poly.scalar(other)) * Poly.scalar(1 / (value - other)) for other in others), start=IDENTITY
    )

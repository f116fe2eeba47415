"""Gibbs weights and log partition functions.

A replica is a draw from the prior that carries the weight exp(H - log Z). A measure is identified by its
canonical Hamiltonian, so two ways of writing one model give the same head.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

from derive.calculus.ir.pointwise import simplify_pointwise
from derive.calculus.ir.polynomial import IDENTITY, Poly, has_any_vertex
from derive.calculus.ir.templates import Template
from derive.calculus.ir.vertices import FreeVertex, Head


class Gibbs(Template):
    """The weight of the replica in the first `spin_count` slots. The other slots are the disorder."""

    is_open = False

    def __init__(self, label: int, args: tuple[Poly, ...], slots: tuple[FreeVertex, ...]) -> None:
        super().__init__(label, args, slots)
        self.spin_count = self.weighted_count = label
        self.hamiltonian = args[0]
        self.spins, self.disorder = slots[:label], slots[label:]

    def build(self, args: Sequence[Poly], vertices: Sequence[FreeVertex]) -> Poly:
        return make_measure(args[0], vertices[: self.spin_count]).weight

    def mean(self, observable: Poly) -> Poly:
        """Return <`observable`>, for an observable on the slots."""
        return (observable * Poly.factor(self, *self.slots)).bind(self.spins)

    @cached_property
    def log_z(self) -> LogPartition:
        return LogPartition(self, self.args, self.disorder)


class LogPartition(Template):
    """The log Z of the Gibbs weight `label`, as a function of its disorder."""

    label: Gibbs
    is_open = False

    def rebuild(self, transform: Callable[[Poly], Poly], vertices: Sequence[FreeVertex]) -> Poly:
        hamiltonian, spins = self.instantiate_hamiltonian(vertices)
        return make_measure(transform(hamiltonian), spins).log_z

    def instantiate_hamiltonian(self, vertices: Sequence[FreeVertex]) -> tuple[Poly, list[FreeVertex]]:
        """Return the Hamiltonian with the disorder `vertices` on new spins, and those spins."""
        spins = [FreeVertex(slot.kind) for slot in self.label.spins]
        return self.args[0].rename(self.label.map_slots([*spins, *vertices])), spins


class GibbsMeasure(NamedTuple):
    """A Hamiltonian as `head` on `vertices`, plus an `offset` that contains no spin."""

    head: Gibbs | None
    vertices: tuple[FreeVertex, ...]
    offset: Poly

    @property
    def weight(self) -> Poly:
        return IDENTITY if self.head is None else Poly.factor(self.head, *self.vertices)

    @property
    def log_z(self) -> Poly:
        if self.head is None:
            return self.offset
        return self.offset + Poly.factor(self.head.log_z, *self.vertices[self.head.spin_count :])


def make_measure(hamiltonian: Poly, spins: Sequence[FreeVertex]) -> GibbsMeasure:
    """Return the Gibbs measure of the free draws `spins` under `hamiltonian`."""
    spin_terms, offset = simplify_pointwise(hamiltonian).split(
        lambda monomial: has_any_vertex(monomial, spins)
    )
    if not spin_terms:
        return GibbsMeasure(None, (), offset)
    present = [spin for spin in spins if spin in spin_terms.free]
    head, vertices = Gibbs.of(len(present), [spin_terms], present, keep_constants=True)
    return GibbsMeasure(head, vertices, offset)


def get_gibbs(head: Head) -> Gibbs | None:
    """Return the measure of `head` if it is a Gibbs weight or a log Z, else None."""
    return head if isinstance(head, Gibbs) else head.label if isinstance(head, LogPartition) else None

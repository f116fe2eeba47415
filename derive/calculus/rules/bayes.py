"""The Nishimori identity, and the test of Bayes-optimality that is its precondition."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple, cast

from derive.calculus.ir.caches import bounded_cache
from derive.calculus.ir.derivatives import differentiate_in_entry, may_use_unobserved_entry
from derive.calculus.ir.measures import Gibbs, get_gibbs
from derive.calculus.ir.monomials import list_vertices, rename_vertices
from derive.calculus.ir.observations import Likelihood
from derive.calculus.ir.pointwise import simplify_pointwise
from derive.calculus.ir.polynomial import Poly, has_any_vertex, unbind_vertices
from derive.calculus.ir.rewriting import Rewrite, Rewriter
from derive.calculus.ir.scalars import ONE
from derive.calculus.ir.templates import Template, map_factors
from derive.calculus.ir.vertices import ENTRY, ORDERED, Factor, Family, FreeVertex, Monomial, get_free_vertex
from derive.calculus.rules.gaussian import (
    compute_covariance,
    find_design_noises,
    get_degree,
    get_noise_degree,
)


class OptimalityDiagnosis(NamedTuple):
    """How a Hamiltonian compares with the log-likelihood of the observations that its disorder defines."""

    planted: tuple[FreeVertex, ...] = ()  # the slot of the true value of each spin
    noises: tuple[FreeVertex, ...] = ()  # those of the Gaussian channels
    obstacle: str = ""  # why there are no such observations, or why the priors differ
    excess: Poly | None = None  # H minus that log-likelihood

    @property
    def is_optimal(self) -> bool:
        return not (self.obstacle or self.excess)


@bounded_cache()
def diagnose_optimality(
    gibbs: Gibbs, likelihoods: tuple[Factor[FreeVertex], ...] = ()
) -> OptimalityDiagnosis:
    """`gibbs` is a posterior when the priors agree and H is the log-likelihood, up to terms without x.

    A term Z_a f_a(x) of H defines the observation f_a(X) + Z_a, which contributes f_a(x) (Z_a + f_a(X)) -
    f_a(x)^2/2. Each of `likelihoods`, from `attach_likelihoods`, contributes its logarithm at x.
    """
    parents = list_vertices(likelihoods)
    draws = [slot for slot in dict.fromkeys([*gibbs.disorder, *parents]) if isinstance(slot.kind, Family)]
    weighted = [factor.vertices[0] for factor in likelihoods]
    if unknown := [s for s in gibbs.disorder if s in draws and s.family.is_observation and s not in weighted]:
        return OptimalityDiagnosis(obstacle=f"the observation {unknown[0].family.source} is not averaged")
    design = find_design_noises(gibbs).union(parents)
    noises = [slot for slot in draws if slot.kind.is_gaussian_noise and slot not in design]
    planted, obstacle = list[FreeVertex](), ""
    for spin in gibbs.spins:
        matches = [s for s in draws if s.family.source == spin.family.source and s.family.is_signal]
        if len(matches) != 1 or matches[0] in planted:
            return OptimalityDiagnosis(
                obstacle=f"the Hamiltonian holds no planted value of {spin.family.source}"
            )
        planted.append(matches[0])
        if not _has_same_law(matches[0].family, spin.family):
            obstacle = (
                f"the posterior assumes {spin.family.prior}, but the truth is {matches[0].family.prior}"
            )
    noisy, rest = gibbs.hamiltonian.split(lambda term: has_any_vertex(term, noises))
    for term in noisy.terms:
        if (
            get_noise_degree(term, design) != 1
            or has_any_vertex(term, planted)
            or None in [get_degree(term, z) for z in noises]
        ):
            return OptimalityDiagnosis(
                obstacle="the noise does not enter the Hamiltonian as that of a Gaussian channel"
            )
    at_planted = noisy.rename(dict(zip(gibbs.spins, planted, strict=True)))
    log_likelihood = compute_covariance(noisy, at_planted - noisy.scale(1, 2), noises)
    for head, vertices, _ in rename_vertices(likelihoods, dict(zip(planted, gibbs.spins, strict=True))):
        assert isinstance(head, Likelihood)
        log_likelihood = log_likelihood + head.get_log_likelihood().rename(head.map_slots(vertices))
    excess, _ = simplify_pointwise(rest - log_likelihood).split(lambda t: has_any_vertex(t, gibbs.spins))
    return OptimalityDiagnosis(tuple(planted), tuple(noises), obstacle, excess)


def _has_same_law(first: Family, second: Family) -> bool:
    laws = [set(getattr(kind.prior, "components", [kind.prior])) for kind in (first, second)]
    return laws[0] == laws[1] and first.shape == second.shape


def attach_likelihoods[V: int](
    gibbs: Gibbs, disorder: Sequence[V], factors: Iterable[Factor[V]]
) -> tuple[tuple[Factor[FreeVertex], ...], dict[FreeVertex, V]]:
    """Return the likelihoods in `factors` of the observations in `disorder`, on the slots of `gibbs`.

    A parent outside `disorder` gets a placeholder. The second result maps slots and placeholders back.
    """
    slots = dict(zip(disorder, gibbs.disorder, strict=True))
    own = [f for f in factors if isinstance(f.head, Likelihood) and f.vertices[0] in slots]
    for head, vertices, _ in own:
        for slot, vertex in cast(Likelihood, head).map_slots(vertices).items():
            slots.setdefault(vertex, get_free_vertex(slot.kind, ("parent", len(slots))))
    likelihoods = tuple(Factor(head, tuple(slots[v] for v in vertices), 1) for head, vertices, _ in own)
    return likelihoods, {slot: vertex for vertex, slot in slots.items()}


class _Posterior[V: int](NamedTuple):
    """The measure `gibbs` on the vertices `disorder` of one term, with its `planted` signals and `noises`."""

    gibbs: Gibbs
    disorder: tuple[V, ...]
    planted: tuple[V, ...]
    noises: tuple[V, ...]

    def owns(self, factor: Factor[V]) -> bool:
        """Return whether `factor` is a weight or the log Z of the measure, or the law of its observation."""
        head, vertices, _ = factor
        if isinstance(head, Likelihood):
            return vertices[0] in self.disorder
        return get_gibbs(head) is self.gibbs and vertices[head.spin_count :] == self.disorder

    def unbind(self, bound: Sequence[FreeVertex]) -> _Posterior[FreeVertex]:
        parts = (self.disorder, self.planted, self.noises)
        return _Posterior(
            self.gibbs, *(tuple(v if isinstance(v, FreeVertex) else bound[v] for v in part) for part in parts)
        )


@Rewriter
def apply_nishimori(monomial: Monomial) -> Rewrite | None:
    return exchange_planted_signal(monomial, is_eligible=lambda diagnosis: diagnosis.is_optimal)


def exchange_planted_signal(
    monomial: Monomial, is_eligible: Callable[[OptimalityDiagnosis], bool]
) -> Rewrite | None:
    """Replace the planted signal by a new replica, or an only replica by the planted signal."""
    weights = [(head, vs[head.spin_count :]) for head, vs, _ in monomial.factors if isinstance(head, Gibbs)]
    for gibbs, disorder in dict.fromkeys(weights):
        if len(set(disorder)) < len(disorder):
            continue
        likelihoods, slot_values = attach_likelihoods(gibbs, disorder, monomial.factors)
        diagnosis = diagnose_optimality(gibbs, likelihoods) if likelihoods else diagnose_optimality(gibbs)
        if not is_eligible(diagnosis):
            continue
        planted, noises = (tuple(map(slot_values.__getitem__, part)) for part in diagnosis[:2])
        posterior = _Posterior(gibbs, disorder, planted, noises)
        if min(planted + noises) < 0 or (likelihoods and not _has_only_observed_entries(monomial, posterior)):
            continue
        if (result := _replace_planted_by_replica(monomial, posterior)) is None:
            continue
        names = ", ".join(f"{spin.family.source}" for spin in gibbs.spins)
        detail = f"{names.upper()} and a replica of {names}"
        if result.terms != {monomial: ONE}:
            return Rewrite(result, detail)
        # X now occurs only inside Y, so that E<g(x, Y)> = E g(X, Y).
        positions = [k for k, f in enumerate(monomial.factors) if f.head == gibbs and posterior.owns(f)]
        if len(positions) == 1:
            planted_renaming = dict(zip(monomial.factors[positions[0]][1], planted, strict=False))
            return Rewrite(
                Poly.product(
                    rename_vertices(monomial.drop_factor(positions[0]), planted_renaming), monomial.kinds
                ),
                detail,
            )
    return None


def _has_only_observed_entries(monomial: Monomial, posterior: _Posterior[int]) -> bool:
    """An entry outside the range of its observation depends on X, but the posterior is not given it."""
    return all(
        factor.vertices[0] >= 0 and not may_use_unobserved_entry(monomial, position)
        for position, factor in enumerate(monomial.factors)
        if isinstance(factor.head, Likelihood) and posterior.owns(factor)
    )


class NotObservableError(Exception):
    """A factor depends on the disorder through another measure, or through bare noise."""


def _replace_planted_by_replica(monomial: Monomial, posterior: _Posterior[int]) -> Poly | None:
    """(X, Z) has the law of (x, Y - f(x)) jointly with Y, and the measure itself is a function of Y."""
    gibbs, disorder, planted, noises = posterior
    others = [factor for factor in monomial.factors if not posterior.owns(factor)]
    if any(head == ENTRY and vertices[0] in noises for head, vertices, _ in others):
        return None  # integration by parts comes first
    if not any(isinstance(head, Template) and set(vs) & {*planted, *noises} for head, vs, _ in others):
        new = {vertex: len(monomial.kinds) + k for k, vertex in enumerate(planted)}
        if not any(vertices[0] in new for head, vertices, _ in others if head == ENTRY):
            return Poly({monomial: ONE})
        measure_factors = filter(posterior.owns, monomial.factors)
        factors = [*measure_factors, (gibbs, (*new.values(), *disorder), 1), *rename_vertices(others, new)]
        return Poly.product(factors, [*monomial.kinds, *(spin.kind for spin in gibbs.spins)])
    opened_factors, bound = unbind_vertices(monomial)
    opened, spins = posterior.unbind(bound), [FreeVertex(spin.kind) for spin in gibbs.spins]
    try:
        moved = _resample_planted(Poly.product(opened_factors), opened, spins)
    except NotObservableError:
        return None
    if _is_inside_a_bracket(moved, set(spins)):  # valid, but the result has no notation
        return None
    return (moved * Poly.factor(gibbs, *spins, *opened.disorder)).bind([*bound, *spins])


def _is_inside_a_bracket(poly: Poly, spins: set[FreeVertex]) -> bool:
    """Return whether one of `spins` occurs in a bracket that is itself inside a function."""
    for head, vertices, _ in poly.factors:
        if isinstance(head, Template) and head.is_open:
            slots = {slot for slot, vertex in head.map_slots(vertices).items() if vertex in spins}
            terms = (term for arg in head.args for term in arg.terms if has_any_vertex(term, slots))
            if any(f.head.spin_count for term in terms for f in term.factors) or any(
                _is_inside_a_bracket(arg, slots) for arg in head.args
            ):
                return True
    return False


def _resample_planted(
    poly: Poly,
    posterior: _Posterior[FreeVertex],
    spins: list[FreeVertex],
    outer_orders: tuple[Factor, ...] = (),
) -> Poly:
    """Substitute `spins` for X at fixed Y. `outer_orders` are the order constraints of enclosing terms."""
    gibbs, disorder, planted, noises = posterior
    replica_of = dict(zip(planted, spins, strict=True))

    def transform(factor: Factor[FreeVertex], outer_orders: tuple[Factor, ...]) -> Poly | None:
        head, vertices, _ = factor
        if posterior.owns(factor) or not set(vertices) & {*planted, *noises}:
            return None
        if get_gibbs(head) or isinstance(head, Likelihood):
            raise NotObservableError
        if isinstance(head, Template):
            return head.rebuild(
                lambda arg: simplify_pointwise(_resample_planted(arg, posterior, spins, outer_orders)),
                vertices,
            )
        draw, *sites = vertices
        if draw in replica_of:
            return Poly.entry(replica_of[draw], *sites)
        at_planted, at_replica = (
            differentiate_in_entry(
                gibbs.hamiltonian.rename(gibbs.map_slots([*point, *disorder])), draw, sites
            )
            for point in (replica_of, spins)
        )
        shift = (at_planted - at_replica).map_terms(
            lambda m: Poly.product(set(m.factors) - set(outer_orders), m.kinds)
        )
        return Poly.entry(*vertices) + shift

    def resample_term(monomial: Monomial) -> Poly:
        factors, bound = unbind_vertices(monomial)
        orders = (*outer_orders, *(factor for factor in factors if factor.head == ORDERED))
        return map_factors(Monomial((), tuple(factors)), partial(transform, outer_orders=orders)).bind(bound)

    return poly.map_terms(resample_term)

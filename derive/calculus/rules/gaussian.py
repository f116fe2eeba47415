"""Rules for Gaussian variables: integration by parts, the moment-generating function, Gaussian posteriors."""

from functools import partial
from typing import NamedTuple

import sympy

from derive.calculus.ir import functions, scalars
from derive.calculus.ir.caches import bounded_cache
from derive.calculus.ir.derivatives import differentiate_in_entry, differentiate_monomial
from derive.calculus.ir.functions import EXP, Apply
from derive.calculus.ir.measures import Gibbs, LogPartition, get_gibbs
from derive.calculus.ir.polynomial import Poly, has_any_vertex, replace_factor, unbind_vertices
from derive.calculus.ir.rewriting import Rewrite, Rewriter
from derive.calculus.ir.templates import Template, substitute_entries
from derive.calculus.ir.vertices import (
    ENTRY,
    Family,
    FreeVertex,
    Monomial,
    get_free_vertex,
    get_noise_family,
    get_site_range,
)
from derive.expressions import Noise
from derive.priors import Mixture


@Rewriter
def integrate_by_parts(monomial: Monomial) -> Rewrite | None:
    """E[Z f(Z)] = E[f'(Z)], for an averaged noise in which the other factors are smooth."""
    for position, (head, vertices, _) in enumerate(monomial.factors):
        draw = vertices[0] if head == ENTRY else -1
        if draw >= 0 and monomial.kind(draw).is_gaussian_noise and _is_integrable_by_parts(monomial, draw):
            rest = Monomial(monomial.kinds, tuple(monomial.drop_factor(position, 1)))
            return Rewrite(
                differentiate_monomial(rest, draw, vertices[1:]), format_noise(monomial.get_family(draw))
            )
    return None


def format_noise(family: Family) -> str:
    indices = ",".join("ijklpqrs"[: len(family.shape)])
    return f"{family.source or 'Z'}[{indices}]" if indices else str(family.source or "Z")


def _is_integrable_by_parts(monomial: Monomial, draw: int) -> bool:
    templates = [(head, vertices) for head, vertices, _ in monomial.factors if isinstance(head, Template)]
    return all(
        _is_head_integrable_by_parts(h, slot)
        for h, vs in templates
        for slot, v in zip(h.slots, vs, strict=True)
        if v == draw
    )


@bounded_cache()
def _is_head_integrable_by_parts(head: Template, slot: FreeVertex) -> bool:
    """Return whether `head` is smooth in `slot` and its derivative adds no noise, so the rule terminates."""
    if not (get_gibbs(head) or (isinstance(head, Apply) and head.is_smooth)):
        return False
    return all(
        get_noise_degree(monomial, find_design_noises(head)) <= (1 if _has_entry(monomial, slot) else 0)
        and slot not in find_design_noises(head)
        and _is_integrable_by_parts(monomial, slot)
        and not (_has_entry(monomial, slot) and _is_inside_function(monomial, slot))
        for arg in head.args
        for monomial in arg.terms
        if has_any_vertex(monomial, [slot])
    )


@bounded_cache()
def find_design_noises(head: Template) -> frozenset[FreeVertex]:
    """Return the noises that occur squared, as a design matrix does. They are not integrated by parts."""
    terms = [term for arg in head.args for term in arg.terms]
    noises = (slot for slot in head.slots if slot.kind.is_gaussian_noise)
    return frozenset(slot for slot in noises if any((get_degree(term, slot) or 0) > 1 for term in terms))


def get_noise_degree(monomial: Monomial, excluded: frozenset[FreeVertex]) -> int:
    """Return the degree in the free noises outside every function, other than those `excluded`."""
    entries = [(vs[0], power) for head, vs, power in monomial.factors if head == ENTRY and vs[0] < 0]
    return sum(
        power for draw, power in entries if monomial.kind(draw).is_gaussian_noise and draw not in excluded
    )


def _has_entry(monomial: Monomial, draw: int) -> bool:
    return any(head == ENTRY and vertices[0] == draw for head, vertices, _ in monomial.factors)


def _is_inside_function(monomial: Monomial, draw: int) -> bool:
    return any(head != ENTRY and draw in vertices for head, vertices, _ in monomial.factors)


def get_degree(monomial: Monomial, draw: int) -> int | None:
    """Return the degree in the entries of `draw`, or None if it also occurs inside a function."""
    if _is_inside_function(monomial, draw):
        return None
    return sum(power for _, vertices, power in monomial.factors if vertices[:1] == (draw,))


def compute_covariance(first: Poly, second: Poly, noises: list[FreeVertex]) -> Poly:
    """Return E[`first` `second`] over the free `noises`, in which both are linear."""
    return integrate_by_parts.apply_repeatedly((first * second).bind(noises))


@Rewriter
def average_exponential(monomial: Monomial) -> Rewrite | None:
    """E exp(a Z) = exp(a^2/2), for an averaged noise that occurs in no other factor."""
    for position, (head, vertices, power) in enumerate(monomial.factors):
        if not (isinstance(head, Apply) and head.label == EXP and power == 1):
            continue
        for slot, draw in zip(head.slots, vertices, strict=True):
            family = monomial.kind(draw)
            if not (draw >= 0 and isinstance(family, Family) and family.is_gaussian_noise):
                continue
            linear, rest = head.args[0].split(partial(has_any_vertex, vertices=[slot]))
            is_alone = sum(other.count(draw) for _, other, _ in monomial.factors) == 1
            if is_alone and all(get_degree(term, slot) == 1 for term in linear.terms):
                averaged = functions.make_exp(rest + compute_covariance(linear, linear, [slot]).scale(1, 2))
                return Rewrite(
                    replace_factor(monomial, position, averaged, head.map_slots(vertices)),
                    format_noise(family),
                )
    return None


class _GaussianPosterior(NamedTuple):
    """The `mean` of the entry at the placeholder `site`, its standard `deviation`, and `log_z`."""

    mean: Poly
    deviation: Poly
    log_z: Poly
    site: list[FreeVertex]


def _make_posterior_entry(
    posterior: _GaussianPosterior,
    slot_values: dict[FreeVertex, FreeVertex],
    noise: FreeVertex,
    *site: FreeVertex,
) -> Poly:
    renaming = slot_values | dict(zip(posterior.site, site, strict=True))
    return posterior.mean.rename(renaming) + posterior.deviation.rename(renaming) * Poly.entry(noise, *site)


@Rewriter
def solve_gaussian_posterior(monomial: Monomial) -> Rewrite | None:
    """Under a Gaussian prior and H = sum of a_i x_i - b_i x_i^2/2, the posterior is an explicit Gaussian."""
    for position, (head, vertices, _) in enumerate(monomial.factors):
        gibbs = get_gibbs(head)
        if not isinstance(head, Template) or gibbs is None or (posterior := _complete_square(gibbs)) is None:
            continue
        name = str(gibbs.spins[0].family.source)
        if isinstance(head, LogPartition):
            return Rewrite(
                replace_factor(monomial, position, posterior.log_z, head.map_slots(vertices)), name
            )
        spins = {vs[0] for h, vs, _ in monomial.factors if h == head}
        dependents = (h for h, vs, _ in monomial.factors if h not in (ENTRY, head) and spins & set(vs))
        if not all(isinstance(dependent, Apply) and dependent.label == EXP for dependent in dependents):
            continue  # the new noise could not be integrated out again
        factors, bound = unbind_vertices(monomial)
        spin = factors[position].vertices[0]
        noise = FreeVertex(get_noise_family(Noise("xi"), spin.family.shape))
        renaming = head.map_slots(factors.pop(position).vertices)
        sample = partial(_make_posterior_entry, posterior, renaming, noise)
        return Rewrite(substitute_entries(Poly.product(factors), {spin: sample}).bind([*bound, noise]), name)
    return None


@bounded_cache()
def _complete_square(gibbs: Gibbs) -> _GaussianPosterior | None:
    """Return the posterior of `gibbs` if it is Gaussian with independent entries, else None."""
    spin = gibbs.spins[0]
    family = spin.family
    prior = family.prior
    if gibbs.spin_count > 1 or not isinstance(prior, Mixture) or len(prior.components) > 1 or prior.support:
        return None
    if any(get_degree(term, spin) not in (1, 2) for term in gibbs.hamiltonian.terms):
        return None
    if not all(size.is_Symbol for size in family.shape) or any(v.is_constant for v in gibbs.hamiltonian.free):
        return None
    site = [get_free_vertex(get_site_range(size), ("posterior", k)) for k, size in enumerate(family.shape)]
    linear, quadratic = gibbs.hamiltonian.split(lambda term: get_degree(term, spin) == 1)
    curvature = differentiate_in_entry(differentiate_in_entry(quadratic, spin, site), spin, site)
    is_diagonal = not (quadratic.scale(2) - (curvature * Poly.entry(spin, *site) ** 2).bind(site)).reduce()
    is_random = any(v.kind.is_random for v in curvature.free) or any(term.kinds for term in curvature.terms)
    if is_random or not is_diagonal:
        return None
    _, centre, variance = prior.components[0]
    precision = (Poly.scalar(1 / variance) - curvature).reduce()
    scalar = precision.as_scalar
    if not (functions.is_positive(precision) if scalar is None else scalars.get_sign(scalar) == 1):
        return None
    field = differentiate_in_entry(linear, spin, site) + Poly.scalar(centre / variance)
    mean = field * functions.make_power(precision, -sympy.S.One)
    constant = Poly.scalar(centre**2 / variance) + functions.make_log(precision * Poly.scalar(variance))
    log_z = (field * mean - constant).scale(1, 2).bind(site)
    return _GaussianPosterior(mean, functions.make_power(precision, -sympy.S.Half), log_z, site)

"""Concentration and information inequalities, each with its hypotheses checked."""

from collections.abc import Callable, Sequence

import sympy
from sympy import Expr, Tuple

from derive.calculus.certificates.goals import Goal, Inference, require
from derive.calculus.certificates.ranges import bound_magnitude, get_support_ends
from derive.calculus.certificates.terms import is_deterministic
from derive.calculus.ir.derivatives import differentiate_in_entry
from derive.calculus.ir.functions import Apply
from derive.calculus.ir.lowering import Lowering
from derive.calculus.ir.pointwise import simplify_pointwise
from derive.calculus.ir.polynomial import Poly
from derive.calculus.ir.templates import iterate_nested
from derive.calculus.ir.vertices import FreeVertex, SiteRange, get_site_range
from derive.calculus.rules.bayes import diagnose_optimality
from derive.expressions import (
    PLANTED,
    Copy,
    E,
    Entry,
    Index,
    Model,
    Noise,
    Observation,
    Signal,
    Source,
    find_free_sources,
    find_instances,
    information,
    replace_copies,
)
from derive.priors import AnyPrior


def _require_smooth(poly: Poly) -> None:
    for inner in iterate_nested(poly):
        is_smooth = all(head.is_smooth for head, _, _ in inner.factors if isinstance(head, Apply))
        require(is_smooth, "a function may have a kink or a pole")
        require(
            not any(isinstance(v.kind, SiteRange) and v.kind.is_appended for v in inner.free),
            "a site is past the size",
        )


def _require_no_observation(body: Expr, sources: Sequence[Source]) -> None:
    """A derivative in `sources` would miss that they move the law of an observation."""
    parents = {parent for observation in find_instances(body, Observation) for parent in observation.parents}
    require(parents.isdisjoint(sources), f"the law of an observation depends on {sources}")


def compute_squared_gradient(poly: Poly, noises: Sequence[Noise]) -> Poly:
    """The sum of the squared derivatives of `poly` in all entries of the Gaussian `noises`."""
    _require_smooth(poly)
    total = Poly()
    for draw in (vertex for vertex in poly.free if vertex.name in noises):
        sites = [FreeVertex(get_site_range(size, False)) for size in draw.family.shape]
        total.add((differentiate_in_entry(poly, draw, sites) ** 2).bind(sites))
    return simplify_pointwise(total)


def use_poincare(goal: Goal, body: Expr, noises: tuple[Noise, ...], gradient: Expr) -> Inference:
    """The variance of `body` in Gaussian `noises` is at most the mean of its squared `gradient`."""
    is_gaussian = all(isinstance(noise, Noise) and noise.is_gaussian for noise in noises)
    require(noises and is_gaussian, f"{noises} are not Gaussian noises")
    _require_no_observation(body, noises)
    lower = Lowering.of(Tuple(body, gradient))
    difference = compute_squared_gradient(lower(body), noises) - lower(gradient)
    require(not simplify_pointwise(difference), "the squared gradient is wrong")
    return Inference(E(gradient, noises) - E(body**2, noises) + E(body, noises) ** 2, is_strict=False)


def compute_entry_slope(body: Expr, signal: Signal, index: Index, lower: Lowering) -> Poly:
    """The derivative of `body` in the planted entry `index`, where entries fill the hull of their support."""
    planted = Copy.from_parts(signal, PLANTED)
    ends = get_support_ends(signal.prior) if signal.is_planted else None
    is_correlated = signal.columns is not None or getattr(signal.prior, "is_correlated", False)
    _require_no_observation(body, [planted])
    require(
        ends and not is_correlated, f"the entries of {signal} are not known to be independent and bounded"
    )
    hull = AnyPrior("hull", bound=sympy.Max(*map(sympy.Abs, ends or ())))
    relaxed = Copy.from_parts(Signal(signal.name, signal.size, hull), PLANTED)
    require(
        hull not in find_instances(body, AnyPrior) and index not in body.free_symbols,
        f"{hull} or {index} is in use",
    )
    poly = lower(replace_copies(body, {planted: relaxed}))
    _require_smooth(poly)
    sites = [] if signal.size is None else [lower.site(index)]
    return simplify_pointwise(differentiate_in_entry(poly, lower.draw(relaxed), sites))


def use_efron_stein(goal: Goal, body: Expr, signal: Signal, index: Index, slope: Expr) -> Inference:
    """The variance of `body` in the entries of `signal`, through its derivative `slope` in the entry `index`.

    Resampling one entry changes `body` by at most the step times the largest slope on the way.
    """
    count, lower = 1 if signal.size is None else signal.size, Lowering.of(Tuple(body, slope))
    difference = compute_entry_slope(body, signal, index, lower) - lower(slope)
    require(index.size == count and not simplify_pointwise(difference), f"the slope in {signal} is wrong")
    bound = bound_magnitude(slope)
    require(is_deterministic(bound), f"the slope in {signal} has no uniform bound")
    entry = signal.planted if signal.size is None else signal.planted[1]
    variance = E(body**2, signal) - E(body, signal) ** 2
    return Inference(count * bound**2 * (E(entry**2) - E(entry) ** 2) - variance, is_strict=False)


def use_pinsker(
    goal: Goal, model: Model, entries: Sequence[Expr], laws: Sequence[tuple[Model, int]]
) -> Inference:
    """2 D_TV^2 <= D_KL, for the law of `entries` against one joint law or a product of marginal `laws`."""
    require(
        all(isinstance(entry, Entry) and isinstance(entry.source, Copy) for entry in entries), "no entries"
    )
    priors = [entry.source.prior for entry in entries]
    require(
        len(set(priors)) == 1 and all(entry.source.label for entry in entries), "no replicas of one prior"
    )
    signals = {entry.source.signal for entry in entries}
    require(all(signal.columns is None for signal in signals), "an entry is part of a row")
    require(
        all(signals <= set(other.signals) for other, _ in [(model, 0), *laws]), "an entry is not averaged"
    )
    counts = [count for _, count in laws]
    require(
        counts in ([len(entries)], [1] * len(entries)), f"the laws cover {counts} of {len(entries)} entries"
    )
    other: Callable[..., Expr] = information.law(laws[0][0], *entries)
    if len(laws) > 1:
        marginals = (information.law(own, entry) for (own, _), entry in zip(laws, entries, strict=True))
        other = information.independent(*marginals)
    distance = information.total_variation(priors[0], information.law(model, *entries), other)
    return Inference(
        information.relative_entropy(model, list(entries), other) - 2 * distance**2, is_strict=False
    )


def use_conditioning(
    goal: Goal, finer: Model, coarser: Model, observables: Sequence[Expr], over: object
) -> Inference:
    """Further Gaussian channels, which `finer` adds to `coarser`, lower the entropy of `observables`."""
    require(finer.signals == coarser.signals, "the models have different signals")
    require(all(s.is_planted and s.prior == s.assumed for s in finer.signals), "a prior is mismatched")
    require(not (finer.observations or coarser.observations), "a channel is not Gaussian")
    replicas = {Copy.from_parts(signal, 1) for signal in finer.signals}
    require(
        find_free_sources(Tuple(*observables)) <= replicas, f"{observables} depend on more than the signal"
    )
    lower = Lowering.of(Tuple(finer, coarser))
    extra = Model(finer.signals, finer.hamiltonian - coarser.hamiltonian)
    measures = [measure for measure in map(lower.measure, (coarser, extra)) if measure.head is not None]
    require(
        all(diagnose_optimality(measure.head).is_optimal for measure in measures), "a model is no posterior"
    )
    noises = [vertex for measure in measures for vertex in measure.vertices if isinstance(vertex.name, Noise)]
    require(len(set(noises)) == len(noises), "the further channels share a noise with the first ones")
    before, after = (information.entropy(model, *observables, over=over) for model in (coarser, finer))
    return Inference(before - after, is_strict=False)

"""Compilation of the nodes of a model: entries, sums over sites, expectations and Gibbs averages."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import combinations, pairwise

import sympy
from sympy import Expr

from derive.errors import Unsupported
from derive.expressions import (
    Bracket,
    Copy,
    Entry,
    Expect,
    LogZ,
    Model,
    Noise,
    Observation,
    Overlap,
    ParameterEntry,
    SiteSum,
    Source,
    binds_source,
    find_free_sources,
    find_instances,
    replace_copies,
)
from derive.numeric.binders import Disorder, GibbsAverage
from derive.numeric.compiler import MAX_SMALL_SIZE, MAX_TERMS, CompileContext, compile_node
from derive.numeric.discretized_priors import DiscretizedPrior, Draw, Draws
from derive.numeric.observation_means import build_observation_mean
from derive.numeric.occupation_numbers import OccupationPlan, SiteGroup, SiteState
from derive.numeric.piecewise_quadrature import build_expectation
from derive.numeric.replica_factorization import factorize_bracket
from derive.numeric.terms import (
    Constant,
    Term,
    Variable,
    VariableId,
    build_product,
    build_sum,
    sort_variables,
)

type _Average = Expect | Bracket | LogZ

# Enumeration factorizes over replicas but needs a term for each site, so it wins only by a wide margin.
_MAX_CLASSES_PER_CONFIGURATION = 8


@compile_node.register(Entry)
def _compile_entry(entry: Entry, context: CompileContext) -> Term:
    group = _get_site_group(entry.source, context)
    if group and len(entry.sites) == 1 and isinstance(state := context.compile(entry.sites[0]), SiteState):
        return group.build_entry(entry.source, state)
    return _build_entry(entry.source, tuple(map(context.compile_integer, entry.sites)), context)


def _build_entry(source: Source, sites: tuple[int, ...], context: CompileContext) -> Term:
    if isinstance(source, Observation):
        _require_sites(source, sites, source.shape, context)
    if isinstance(source, Copy):
        _require_sites(source, sites, source.signal.shape, context)
        if group := _get_site_group(source, context):
            return group.build_entry(source, sites[0])
    return Variable(VariableId(source, sites))


@compile_node.register(ParameterEntry)
def _compile_parameter_entry(entry: ParameterEntry, context: CompileContext) -> Term:
    sites = tuple(map(context.compile_integer, entry.sites))
    _require_sites(entry.array, sites, entry.array.shape, context)
    return Variable(VariableId(entry.array, sites))


def _require_sites(
    family: object, sites: tuple[int, ...], shape: tuple[Expr, ...], context: CompileContext
) -> None:
    sizes = map(context.compile_integer, shape)
    if len(sites) != len(shape) or not all(
        1 <= site <= size for site, size in zip(sites, sizes, strict=True)
    ):
        raise Unsupported(f"{family} has no entry {list(sites)} at this size")


def _get_size(copy: Copy, context: CompileContext) -> int:
    return 0 if copy.signal.size is None else context.compile_integer(copy.signal.size)


def _get_site_group(source: Source, context: CompileContext) -> SiteGroup | None:
    return None if context.occupations is None else context.occupations.group_by_copy.get(source)


@compile_node.register(Overlap)
def _compile_overlap(node: Overlap, context: CompileContext) -> Term:
    size = context.compile_integer(node.size)
    groups = {_get_site_group(copy, context) for copy in node.args}
    if groups == {None}:
        if size > MAX_TERMS:
            raise Unsupported(f"an overlap has too many terms at this size (more than {MAX_TERMS})")
        summands = [
            build_product(_build_entry(copy, (site,), context) for copy in node.args)
            for site in range(1, size + 1)
        ]
    elif len(groups) == 1 and (group := groups.pop()):
        summands = [
            build_product([count, *(group.build_entry(copy, state) for copy in node.args)])
            for [state], count in group.enumerate_subsets(1)
        ]
    else:
        raise Unsupported("an overlap couples two groups of sites")
    return build_product([Constant(sympy.Rational(1, size)), build_sum(summands)])


@compile_node.register(SiteSum)
def _compile_site_sum(node: SiteSum, context: CompileContext) -> Term:
    size, indices = context.compile_integer(node.size), node.indices

    def compile_summand(sites: Sequence[int | Term]) -> Term:
        return context.with_values(dict(zip(indices, sites, strict=True))).compile(node.body)

    if group := _find_summed_group(node, size, context):
        if any(node.body.xreplace({i: j, j: i}) != node.body for i, j in pairwise(indices)):
            raise Unsupported("the summand is not symmetric in its indices")
        subsets = group.enumerate_subsets(len(indices))
        return build_sum(build_product([count, compile_summand(states)]) for states, count in subsets)
    if math.comb(size, len(indices)) > MAX_TERMS:
        raise Unsupported(f"a sum has too many terms at this size (more than {MAX_TERMS})")
    return build_sum(map(compile_summand, combinations(range(1, size + 1), len(indices))))


def _find_summed_group(node: SiteSum, size: int, context: CompileContext) -> SiteGroup | None:
    """Return the group of sites over which `node` ranges, inside a sum over occupation numbers."""
    if context.occupations is None:
        return None
    indexed = [entry.source for entry in find_instances(node.body, Entry) if node.indices[0] in entry.sites]
    sources = indexed or sorted(find_free_sources(node), key=str)
    groups = (_get_site_group(source, context) for source in sources)
    return next((group for group in groups if group and group.size == size), None)


def _create_draws(variables: Iterable[Variable], context: CompileContext) -> Draws:
    """Group `variables` by their family and law. None of them is a standard Gaussian noise."""
    groups: dict[tuple[Source, DiscretizedPrior], list[Variable]] = defaultdict(list)
    for variable in sort_variables(variables):
        groups[variable.source, _compile_law(variable, context)].append(variable)
    draws = []
    for (source, prior), entries in groups.items():
        if prior.is_correlated and (size := _get_size(source, context)):
            entries = [Variable(VariableId(source, (site,))) for site in range(1, size + 1)]
        draws.append(Draw(prior, tuple(entries)))
    return tuple(draws)


def _compile_law(variable: Variable, context: CompileContext) -> DiscretizedPrior:
    law = context.compile_law(variable)
    assert law is not None
    return law


def _find_averaged_variables(node: _Average, term: Term) -> list[Variable]:
    return [v for v in term.free if isinstance(v.source, Source) and binds_source(node, v.source)]


def _exit_occupations(context: CompileContext) -> CompileContext:
    """Return the context inside an average, which may bind the same copies as an enclosing one."""
    return context if context.occupations is None else replace(context, occupations=None)


@compile_node.register(Expect)
def _compile_expectation(node: Expect, context: CompileContext) -> Term:
    context = _exit_occupations(context)
    sources = [source for source in find_free_sources(node.body) if binds_source(node, source)]
    vectors = [source for source in sources if isinstance(source, Copy) and source.signal.size is not None]
    if any(isinstance(source, Observation) for source in sources):
        body = context.compile(node.body)
        observed = (v for v in _find_averaged_variables(node, body) if isinstance(v.source, Observation))
        draws = tuple(Draw(_compile_law(v, context), (v,)) for v in sort_variables(observed))
        body = build_observation_mean(draws, body)
    else:
        body = _compile_by_occupations(node, vectors, [], context) or context.compile(node.body)
    averaged = _find_averaged_variables(node, body)
    noises = sort_variables(v for v in averaged if isinstance(v.source, Noise) and v.source.is_gaussian)
    if not averaged:
        return body
    return build_expectation(Disorder(_create_draws(set(averaged) - set(noises), context), noises), body)


@compile_node.register(LogZ)
def _compile_log_z(node: LogZ, context: CompileContext) -> Term:
    context = _exit_occupations(context)
    if term := _compile_replicas_by_occupations(node, [1], context):
        return term
    hamiltonian = context.compile(node.model.hamiltonian)
    return GibbsAverage(_create_draws(_find_averaged_variables(node, hamiltonian), context), hamiltonian)


@compile_node.register(Bracket)
def _compile_bracket(node: Bracket, context: CompileContext) -> Term:
    context = _exit_occupations(context)
    labels = {
        source.label
        for source in find_free_sources(node.body)
        if isinstance(source, Copy) and binds_source(node, source)
    }
    if term := _compile_replicas_by_occupations(node, sorted(labels), context):
        return term
    body = context.compile(node.body)
    spins_by_label: dict[int, frozenset[Variable]] = defaultdict(frozenset)
    for variable in _find_averaged_variables(node, body):
        spins_by_label[variable.source.label] |= {variable}
    return factorize_bracket(
        body, spins_by_label, lambda observable, label: _get_replica_mean(observable, node, label, context)
    )


def _compile_replicas_by_occupations(
    node: Bracket | LogZ, labels: list[int], context: CompileContext
) -> Term | None:
    copies = [Copy.from_parts(signal, label) for label in labels for signal in node.model.signals]
    return _compile_by_occupations(node, copies, labels, context)


def _compile_by_occupations(
    node: _Average, copies: list[Copy], labels: list[int], context: CompileContext
) -> Term | None:
    """Compile the average of `node` over `copies`, with one Hamiltonian for each replica in `labels`.

    Return None if the sizes are small, the sites are not exchangeable, or enumeration is cheaper.
    """
    if any(copy.signal.columns is not None for copy in copies):
        return None
    try:
        sizes = {copy: _get_size(copy, context) for copy in sorted(copies, key=str)}
        if max(sizes.values(), default=0) <= MAX_SMALL_SIZE or not all(sizes.values()):
            return None
        priors = {copy: context.compile_prior(copy.prior) for copy in sizes}
    except Unsupported:  # enumeration may not need this size or prior
        return None
    if not find_instances(node, (SiteSum, Overlap)) or any(
        p.is_correlated or not p.is_finite for p in priors.values()
    ):
        return None
    configuration_count = math.prod(
        {copy.signal: len(priors[copy].components) ** sizes[copy] for copy in sizes}.values()
    )
    for partition in _list_partitions(sizes, priors):
        with suppress(Unsupported):
            plan = OccupationPlan(context.depth, partition)
            inner = replace(context, depth=context.depth + 1, occupations=plan)
            hamiltonian = build_sum(
                inner.compile(_relabel_hamiltonian(node.model, label)) for label in labels
            )
            average = plan.build_average(
                hamiltonian, *([] if isinstance(node, LogZ) else [inner.compile(node.body)])
            )
            if average.data.class_count <= _MAX_CLASSES_PER_CONFIGURATION * configuration_count:
                return average
    return None


def _list_partitions(
    sizes: Mapping[Copy, int], priors: Mapping[Copy, DiscretizedPrior]
) -> list[list[tuple[int, dict[Copy, DiscretizedPrior]]]]:
    """List the groupings to try: each vector alone, then all vectors of one size together."""
    separate = [(size, {copy: priors[copy]}) for copy, size in sizes.items()]
    joint = [
        (size, {copy: priors[copy] for copy in sizes if sizes[copy] == size})
        for size in sorted(set(sizes.values()))
    ]
    return [separate] if len(joint) == len(separate) else [separate, joint]


def _get_replica_mean(observable: Term, node: Bracket, label: int, context: CompileContext) -> Term:
    cache, key = context.compiler.term_cache, (observable, node.model, label, *context.values.items())
    if key not in cache:
        cache[key] = _build_replica_mean(observable, node, label, context)
    return cache[key]


def _build_replica_mean(observable: Term, node: Bracket, label: int, context: CompileContext) -> Term:
    """Average over the replica `label`, renamed to replica 1 if possible so that equal means are one term."""
    averaged = _find_averaged_variables(node, observable)
    spins = [variable for variable in averaged if variable.source.label == label]
    to_first = {v: Variable(VariableId(Copy.from_parts(v.source.signal, 1), v.data.sites)) for v in spins}
    if len(spins) == len(averaged) and (renamed := observable.rename_variables(to_first)):
        observable, spins, label = renamed, list(to_first.values()), 1
    hamiltonian = context.compile(_relabel_hamiltonian(node.model, label))
    draws = _create_draws({*spins, *_find_averaged_variables(node, hamiltonian)}, context)
    return GibbsAverage(draws, hamiltonian, observable)


@lru_cache(maxsize=256)
def _relabel_hamiltonian(model: Model, label: int) -> Expr:
    mapping = {Copy.from_parts(signal, 1): Copy.from_parts(signal, label) for signal in model.signals}
    return replace_copies(model.hamiltonian, mapping)

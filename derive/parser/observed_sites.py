"""Whether an entry of an observation lies in its range, and whether it has its noise to itself."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

from sympy import Basic, Expr, Integer, Tuple

from derive.errors import InputError
from derive.expressions import Call, Channel, ChannelOutput, Index, Observation, find_free_sources
from derive.expressions.ranges import SiteLink, format_chain, satisfies_links

_MAX_ASSIGNMENTS = 50_000


def describe_observed_range(observation: Channel | Observation) -> str:
    index_range = observation.range
    extent = ", ".join(map(format_chain, (*index_range.chains, *index_range.conditions)))
    where = "at increasing indices" if index_range.is_increasing else f"for {extent}"
    return f"{observation.name} is observed {where} only"


def is_never_observed(observation: Channel | Observation, sites: Sequence[Expr]) -> bool:
    """Whether `sites` lie outside the range of `observation` at every value of their indices."""
    links = _substitute_links(observation, sites)
    if isinstance(observation, Channel):  # its formula holds at every site, so sum(i, Y[i,1]) has a value
        links = [link for link in links if not (isinstance(link[0], Index) and link[2] == 1)]
    return not any(satisfies_links(links, values) for values in _iterate_assignments(links))


def is_always_observed(
    observation: Channel | Observation, sites: Sequence[Expr], known: Sequence[Basic]
) -> bool:
    """Whether the relations `known`, of the enclosing sums, put `sites` in the range of `observation`."""
    if not (links := _substitute_links(observation, sites)):
        return True
    premises = [link for relation in known if (link := _convert_to_link(relation))]
    assignments = (v for v in _iterate_assignments([*links, *premises]) if satisfies_links(premises, v))
    return all(satisfies_links(links, values) for values in assignments)


def require_own_noise(target: Expr, observations: Mapping[str, Channel | Observation]) -> None:
    """Raises `InputError` if `target` is an observed entry whose noise enters another channel too."""
    if not (isinstance(target, Call) and isinstance(target.definition, ChannelOutput)):
        return
    channels = {name: channel for name, channel in observations.items() if isinstance(channel, Channel)}
    own = channels.pop(target.definition.name)
    noise = own.noise.source
    for name, other in channels.items():
        is_shared = other.noise.source == noise and not _have_disjoint_noises(own, other)
        if is_shared or noise in find_free_sources(other.signal):
            raise InputError(f"{own.name} cannot vary with {name} fixed, since both hold the noise {noise}")


def _have_disjoint_noises(first: Channel, second: Channel) -> bool:
    """Whether no entry of the noise serves both channels, as with Z[i,j] for i < j and Z[i,i]."""
    renamed = {index: Index(f"{index.name}'", index.size) for index in second.indices}
    links = [*first.range.links, *_substitute_links(second, [renamed[index] for index in second.indices])]
    for site, other in zip(first.noise.sites, second.noise.xreplace(renamed).sites, strict=True):
        links += [(site, "<=", other), (other, "<=", site)]
    return not any(satisfies_links(links, values) for values in _iterate_assignments(links))


def _substitute_links(observation: Channel | Observation, sites: Sequence[Expr]) -> list[SiteLink]:
    values = dict(zip(observation.indices, sites, strict=True))
    return [(values.get(a, a), symbol, values.get(b, b)) for a, symbol, b in observation.range.links]


def _convert_to_link(relation: Basic) -> SiteLink | None:
    """`relation` as a comparison of two sites, if it is one."""
    if not (relation.has(Index) and all(side.is_Atom and side.is_integer for side in relation.args)):
        return None
    ascending = relation.reversed if relation.rel_op in (">", ">=") else relation
    return ascending.lhs, ascending.rel_op, ascending.rhs


def _iterate_assignments(links: Sequence[SiteLink]) -> Iterator[dict[Expr, int]]:
    """Values of the indices and sizes of `links` that realise each order of their sites, at a large size."""
    sites = Tuple(*(site for left, _, right in links for site in (left, right)))
    indices = sorted(sites.atoms(Index), key=str)
    numbers = {1, *(int(site) for site in sites if isinstance(site, Integer))}
    size = max(numbers) + len(indices) + 1
    nearby = {number + step for number in numbers for step in range(-len(indices), len(indices) + 2)}
    sizes = {site: size for site in sites if not isinstance(site, Index | Integer)}
    candidates = [
        [value for value in sorted(nearby) if 1 <= value <= (index.size if index.size.is_Integer else size)]
        for index in indices
    ]
    for values in itertools.islice(itertools.product(*candidates), _MAX_ASSIGNMENTS):
        yield sizes | dict(zip(indices, values, strict=True))

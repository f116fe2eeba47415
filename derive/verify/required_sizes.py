"""The sizes that the form of a statement calls for: where its sites exist, and where they can differ."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from sympy import Add, Basic, Expr, KroneckerDelta, Mul, Symbol

from derive.expressions import (
    Copy,
    Entry,
    EntryDerivative,
    Index,
    Noise,
    ParameterEntry,
    SiteSum,
    find_instances,
)
from derive.priors import RowPrior

type _SitesBySize = dict[Symbol, set[Expr]]


def list_entries(root: Basic) -> list[Entry | ParameterEntry]:
    """The entries in `root`, with those in which it is differentiated."""
    targets = (form.entry for form in find_instances(root, EntryDerivative))
    return [*find_instances(root, Entry | ParameterEntry), *targets]


def _find_named_sites(root: Basic) -> _SitesBySize:
    """For each size, the numbers and the size itself, where they stand as sites on an axis of that size."""
    axis_sizes: dict[tuple[Basic, int], set[Symbol]] = defaultdict(set)
    named_sites = []
    for entry in list_entries(root):
        family = entry.args[0]
        for axis, site in enumerate(entry.sites):
            if isinstance(family, Noise):  # it has no shape of its own
                size = site.size if isinstance(site, Index) else site
            else:
                size = (family.signal if isinstance(family, Copy) else family).shape[axis]
            axis_sizes[family, axis] |= size.free_symbols
            named_sites += [] if isinstance(site, Index) else [(site, (family, axis))]
    sites_by_size: _SitesBySize = defaultdict(set)
    for site, key in named_sites:
        for size in axis_sizes[key]:
            sites_by_size[size].add(site)
    return sites_by_size


def find_min_sizes(root: Basic, sizes: Sequence[Symbol]) -> dict[Symbol, int]:
    """The smallest values of `sizes` at which every numbered site of `root` exists."""
    sites = _find_named_sites(root)
    return {n: max([1, *(int(site) for site in sites[n] if site.is_Integer)]) for n in sizes}


def find_last_site_sizes(root: Basic) -> list[Symbol]:
    """The sizes that stand as a site, as in x[n]. At a small size, that site is also a numbered one."""
    return [n for n, sites in _find_named_sites(root).items() if n in sites]


def find_preferred_sizes(root: Basic, sizes: Sequence[Symbol], indices: Sequence[Index]) -> dict[Symbol, int]:
    """The smallest `sizes` with no empty sum, rows of two entries, and distinct free and named sites."""
    named_sites, min_sizes = _find_named_sites(root), find_min_sizes(root, sizes)
    counts = [(node.size, len(node.indices)) for node in find_instances(root, SiteSum)]
    counts += [(prior.dimension, 2) for prior in find_instances(root, RowPrior)]
    counts += _count_excluded_sites(root)
    for n in sizes:
        has_last_site = n in named_sites[n]
        counts.append((n, sum(index.size == n for index in indices) + has_last_site))
        counts.append((n, min_sizes[n] + (has_last_site and len(named_sites[n]) > 1)))
    return {n: max(count for size, count in counts if size == n) for n in sizes}


def _count_excluded_sites(root: Basic) -> Iterator[tuple[Expr, int]]:
    """For each product with factors 1 - delta(i, j), the size of its indices and the number of its sites."""
    for product in find_instances(root, Mul | Add) if find_instances(root, KroneckerDelta) else ():
        sums = (factor.args for factor in Mul.make_args(product) if factor.is_Add and 1 in factor.args)
        deltas = (-term for terms in sums for term in terms if isinstance(-term, KroneckerDelta))
        sites: dict[Expr, set[Expr]] = defaultdict(set)
        for delta in deltas:
            for index in (site for site in delta.args if isinstance(site, Index)):
                sites[index.size].update(delta.args)
        yield from ((size, len(distinct_sites)) for size, distinct_sites in sites.items())

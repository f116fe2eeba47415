"""Ranges of indices: i, i < j, i <= j, i != j, and conditions on other sites."""

import itertools
import operator
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import sympy
from sympy import Basic, Expr, Tuple
from sympy.core.symbol import Str

from derive.errors import InputError
from derive.exact import to_exact
from derive.expressions.symbols import Index

_COMPARISONS = frozendict({"<": operator.lt, "<=": operator.le, "!=": operator.ne})
_MIRRORED = frozendict({">": "<", ">=": "<="})

type SiteLink = tuple[Expr, str, Expr]  # a comparison of two sites


class SiteChain(NamedTuple):
    """`sites[0] operators[0] sites[1] ...`, with the operators `<`, `<=` and `!=`; or one index."""

    sites: tuple[Expr, ...]
    operators: tuple[str, ...] = ()

    @property
    def indices(self) -> tuple[Index, ...]:
        return tuple(site for site in self.sites if isinstance(site, Index))

    @property
    def links(self) -> list[SiteLink]:
        """The comparisons of adjacent sites."""
        return list(zip(self.sites, self.operators, self.sites[1:], strict=False))

    @property
    def is_increasing(self) -> bool:
        """Whether this is one index, or a run i < j < ... of indices."""
        return self.indices == self.sites and set(self.operators) <= {"<"}


class IndexRange(NamedTuple):
    """The values of the indices of `chains` that satisfy those chains and `conditions`.

    Each index occurs in one chain. A condition may also hold outer indices, numbers and the size.
    """

    chains: tuple[SiteChain, ...] = ()
    conditions: tuple[SiteChain, ...] = ()

    @property
    def indices(self) -> tuple[Index, ...]:
        return tuple(index for chain in self.chains for index in chain.indices)

    @property
    def is_increasing(self) -> bool:
        """Whether this is a product of increasing runs."""
        return not self.conditions and all(chain.is_increasing for chain in self.chains)

    @property
    def links(self) -> list[SiteLink]:
        return [link for chain in (*self.chains, *self.conditions) for link in chain.links]

    @property
    def relations(self) -> tuple[Basic, ...]:
        """`links` as unevaluated SymPy relations."""
        return tuple(sympy.Rel(left, right, symbol, evaluate=False) for left, symbol, right in self.links)

    def contains(self, values: Mapping[Expr, int]) -> bool:
        """Whether every comparison holds at `values`, which has each index and each size that they name."""
        return satisfies_links(self.links, values)

    def encode(self) -> Tuple:
        """The range as a SymPy tree, which substitution can reach."""
        return Tuple(
            *(
                Tuple(*(Tuple(Tuple(*sites), Tuple(*map(Str, symbols))) for sites, symbols in part))
                for part in self
            )
        )

    @staticmethod
    def decode(tree: Tuple) -> IndexRange:
        chains, conditions = (
            tuple(
                SiteChain(tuple(sites), tuple(symbol.name for symbol in symbols)) for sites, symbols in part
            )
            for part in tree
        )
        return IndexRange(chains, conditions)


def satisfies_links(links: Iterable[SiteLink], values: Mapping[Expr, int]) -> bool:
    def get_value(site: Expr) -> int:
        return int(site) if site.is_Integer else values[site]

    return all(_COMPARISONS[symbol](get_value(left), get_value(right)) for left, symbol, right in links)


def increasing(*sites: Index) -> SiteChain:
    """The range i < j < k, which Python's chained comparison cannot express."""
    return SiteChain(sites, ("<",) * (len(sites) - 1))


def distinct(*sites: Any) -> tuple[SiteChain, ...]:
    """The range in which `sites` differ pairwise. In Python, `i != j` is a boolean and no range."""
    if len(sites) < 2:
        raise InputError(f"distinct takes two or more sites, not {len(sites)}")
    values = [to_exact(site, "a site") for site in sites]
    return tuple(SiteChain(pair, ("!=",)) for pair in itertools.combinations(values, 2))


def build_range(over: Any, where: Any = ()) -> IndexRange:
    """The range of the indices in `over`, restricted by the conditions in `where`.

    Each is an index, `i < j`, `i <= j`, `increasing(i, j, k)`, `distinct(i, j)`, or a tuple of those.
    """
    if isinstance(over, IndexRange):
        over, where = over.chains, (over.conditions, where)
    chains: list[SiteChain] = []
    conditions: list[SiteChain] = []
    for chain in _iterate_chains(over):
        bound = IndexRange(tuple(chains)).indices
        new = [index for index in chain.indices if index not in bound]
        if len(new) == len(chain.sites):
            chains.append(chain)
        elif chain.operators:
            chains += [SiteChain((index,)) for index in new]
            conditions.append(chain)
        else:
            raise InputError(f"the index {chain.sites[0]} stands twice in this range")
    result = IndexRange(tuple(chains), (*conditions, *_iterate_chains(where)))
    for condition in result.conditions:
        if not condition.operators or set(condition.indices).isdisjoint(result.indices):
            raise InputError(f"the condition {format_chain(condition)} restricts no index of this range")
    return result


def format_chain(chain: SiteChain) -> str:
    return " ".join([str(chain.sites[0]), *(f"{symbol} {site}" for _, symbol, site in chain.links)])


def _iterate_chains(over: Any) -> Iterator[SiteChain]:
    if isinstance(over, Index):
        yield SiteChain((over,))
    elif isinstance(over, SiteChain):
        yield _validate_chain(over)
    elif isinstance(over, sympy.Rel) and over.rel_op in _COMPARISONS:
        yield _validate_chain(SiteChain(over.args, (over.rel_op,)))
    elif isinstance(over, sympy.Rel) and over.rel_op in _MIRRORED:
        yield _validate_chain(SiteChain(over.args[::-1], (_MIRRORED[over.rel_op],)))
    elif isinstance(over, tuple | list):
        for part in over:
            yield from _iterate_chains(part)
    else:
        hint = "; write i != j as distinct(i, j)" if isinstance(over, bool) else ""
        raise InputError(f"{over} is no range of indices{hint}")


def _validate_chain(chain: SiteChain) -> SiteChain:
    if not chain.indices or len(set(chain.sites)) < len(chain.sites):
        raise InputError(f"{format_chain(chain) if chain.sites else 'a range'} needs distinct indices")
    size = chain.indices[0].size
    if any(index.size != size for index in chain.indices):
        raise InputError(f"the indices of {format_chain(chain)} run over different sizes")
    if "!=" in chain.operators and len(chain.operators) > 1:
        raise InputError(f"{format_chain(chain)} is ambiguous; list each pair of sites that differ")
    for site in chain.sites:
        is_number = isinstance(site, sympy.Integer) and site >= 1 and not (site - size).is_positive
        if not (isinstance(site, Index) or site == size or is_number):
            raise InputError(f"in {format_chain(chain)}, {site} is no site from 1 to {size}")
    return chain

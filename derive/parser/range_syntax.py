"""The ranges of `sum` and `for`, from their syntax trees to ascending chains of tokens."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from lark import Token

from derive.parser.source import SyntaxNode
from derive.parser.symbol_table import SymbolTable

_ASCENDING = frozendict({">": "<", ">=": "<=", ">==": "<=", "≥": "<="})


class TokenChain(NamedTuple):
    """The tokens of a `SiteChain`."""

    sites: tuple[Token, ...]
    operators: tuple[str, ...] = ()
    is_reversed: bool = False  # whether it was typed with > or >=


@dataclass
class RangeSyntax:
    """`chains` introduce the indices, and `conditions` restrict them. `ends` pairs an index with its size."""

    chains: list[TokenChain] = field(default_factory=list)
    conditions: list[TokenChain] = field(default_factory=list)
    ends: list[tuple[Token, Token]] = field(default_factory=list)

    def iterate_binders(self) -> Iterator[Token]:
        """The names in `chains`. A comparison may repeat the name of an earlier chain, as in i<j, j<k."""
        earlier: set[str] = set()
        for chain in self.chains:
            yield from (site for site in chain.sites if site not in earlier or not chain.operators)
            earlier.update(chain.sites)


def read_range(tree: SyntaxNode | None, symbols: SymbolTable) -> RangeSyntax:
    """The range in `tree`, a node `index_range`; an empty range for None."""
    result = RangeSyntax()
    *items, conditions = tree.children if tree else (None,)
    for chain_tree, lower, upper in (item.children for item in items):
        chain = _split_fixed_ends(_read_chain(chain_tree, symbols), result, symbols)
        is_condition = len(chain.sites) == 1 < len(chain_tree.children)  # as `2 <= i` is after `i`
        if not (is_condition and chain.sites[0] in result.iterate_binders()):
            result.chains.append(chain)
        if lower is not None:
            is_ordered = "!=" not in chain.operators
            for index in chain.sites[:1] if is_ordered else chain.sites:
                _add_lower_end(result, *_read_end(lower, "+", symbols), index)
            for index in chain.sites[-1:] if is_ordered else chain.sites:
                _add_upper_end(result, index, *_read_end(upper, "-", symbols), symbols)
    for chain_tree in conditions.children if conditions else ():
        result.conditions.append(_read_chain(chain_tree, symbols))
        if not result.conditions[-1].operators:
            raise symbols.source.make_error(chain_tree, "a condition compares sites, as in j != i or j < i")
    return result


def _read_chain(tree: SyntaxNode, symbols: SymbolTable) -> TokenChain:
    sites, operators = tuple(tree.children[::2]), tuple(map(str, tree.children[1::2]))
    if not any(operator in _ASCENDING for operator in operators):
        return TokenChain(sites, operators)
    if not all(operator in _ASCENDING for operator in operators):
        raise symbols.source.make_error(tree, "the comparisons of one range must point in one direction")
    return TokenChain(sites[::-1], tuple(_ASCENDING[operator] for operator in reversed(operators)), True)


def _is_fixed(site: Token, symbols: SymbolTable) -> bool:
    return site.type == "NUMBER" or symbols.is_size(site)


def _split_fixed_ends(chain: TokenChain, result: RangeSyntax, symbols: SymbolTable) -> TokenChain:
    """`chain` without a number or a size at either end, as in 1 <= i < j <= n. Those go to `result`."""
    sites, operators, is_reversed = chain
    if operators and _is_fixed(sites[-1], symbols):
        _add_upper_end(result, sites[-2], sites[-1], operators[-1], symbols)
        sites, operators = sites[:-1], operators[:-1]
    if operators and _is_fixed(sites[0], symbols):
        _add_lower_end(result, sites[0], operators[0], sites[1])
        sites, operators = sites[1:], operators[1:]
    return TokenChain(sites, operators, is_reversed)


def _read_end(tree: SyntaxNode, inward_sign: str, symbols: SymbolTable) -> tuple[Token, str]:
    """The site at one end of `a..b`, and `<` if the range stops next to it or `<=` if it includes it."""
    site, sign, offset = tree.children
    if sign is not None and (sign, offset) != (inward_sign, "1"):
        cause = "a range runs from a site or the one after it, to a site or the one before it, as in i+1..n-1"
        raise symbols.source.make_error(tree, cause)
    return site, "<=" if sign is None else "<"


def _add_lower_end(result: RangeSyntax, end: Token, operator: str, index: Token) -> None:
    if (end, operator) != ("1", "<="):
        result.conditions.append(TokenChain((end, index), (operator,)))


def _add_upper_end(
    result: RangeSyntax, index: Token, end: Token, operator: str, symbols: SymbolTable
) -> None:
    if operator == "<=" and _is_fixed(end, symbols):
        result.ends.append((index, end))
    else:
        result.conditions.append(TokenChain((index, end), (operator,)))

"""The summation signs of a range of indices."""

from collections.abc import Callable, Sequence

from sympy import Expr, S

from derive.expressions import Index, IndexRange, SiteChain

type _FormatPart = Callable[[Expr], str]

_COMPARISONS = frozendict({"<": "<", "<=": r" \le ", "!=": r" \ne "})


def format_sum_signs(index_range: IndexRange, format_part: _FormatPart, shows_size: bool) -> str:
    """One sign for each chain, with the conditions under the last. `shows_size` writes i<j<=n for i<j."""
    *outer, last = index_range.chains
    signs = [_format_sign(chain, (), format_part, shows_size) for chain in outer]
    return " ".join([*signs, _format_sign(last, index_range.conditions, format_part, shows_size)])


def _format_sign(
    chain: SiteChain, conditions: Sequence[SiteChain], format_part: _FormatPart, shows_size: bool
) -> str:
    index = chain.indices[0]
    if chain.operators:
        is_implied = str(index.size) == "n" and not shows_size
        head = _format_chain(chain, format_part) + ("" if is_implied else rf" \le {format_part(index.size)}")
        above = ""
    else:
        lower, upper, conditions = _extract_limits(index, conditions)
        head = f"{format_part(index)}={_format_limit(lower, format_part)}"
        above = f"^{{{_format_limit(upper, format_part)}}}"
    below = r",\,".join([head, *(_format_chain(condition, format_part) for condition in conditions)])
    return rf"\sum_{{{below}}}{above}"


def _extract_limits(index: Index, conditions: Sequence[SiteChain]) -> tuple[Expr, Expr, list[SiteChain]]:
    """The first and last values of `index` that single comparisons set, and the other `conditions`."""
    lower, upper, others = S.One, index.size, []
    for condition in conditions:
        left, symbol, right = condition.links[0]
        is_order = len(condition.links) == 1 and symbol != "!="
        if is_order and right == index and lower == 1:
            lower = left + int(symbol == "<")
        elif is_order and left == index and upper == index.size and not right.is_Integer:
            upper = right - int(symbol == "<")
        else:
            others.append(condition)
    return lower, upper, others


def _format_limit(limit: Expr, format_part: _FormatPart) -> str:
    """`limit`, with the offset of an index last, as in i + 1."""
    offset, site = limit.as_coeff_Add()
    return f"{format_part(site)} + 1" if offset == 1 and isinstance(site, Index) else format_part(limit)


def _format_chain(chain: SiteChain, format_part: _FormatPart) -> str:
    links = (_COMPARISONS[symbol] + format_part(site) for _, symbol, site in chain.links)
    return format_part(chain.sites[0]) + "".join(links)

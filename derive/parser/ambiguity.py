"""Ambiguous forms. Each is rejected with an error that gives both readings."""

from derive.parser.source import LocatedError, SourceText, SyntaxNode, are_adjacent, get_span

_DELIMITED = ("group", "bracket", "absolute")


def make_ambiguity_error(
    source: SourceText, first: SyntaxNode, last: SyntaxNode, reading: str, alternative: str
) -> LocatedError:
    return source.make_error(
        first, f"`{source.quote(first, last)}` can be read in two ways; write `{reading}` or `{alternative}`"
    )


def is_average(tree: SyntaxNode) -> bool:
    """Whether `tree` is E<...>."""
    return bool(tree.data == "call" and tree.children[0] == "E" and tree.children[-1].data == "bracket")


def reject_ambiguous_power(source: SourceText, base: SyntaxNode, power: SyntaxNode) -> None:
    """Rejects E<f>^2 and log x^2."""
    if base.data == "call" and base.children[-1].data not in ("group", "absolute"):
        _reject_open_argument(source, base, power, "^")


def reject_ambiguous_product(
    source: SourceText, before: str, left: SyntaxNode, operator: str, right: SyntaxNode
) -> None:
    """Checks two adjacent factors. `before` is the operator of `left`; juxtaposition is ""."""
    end = _get_last_atom(left)
    if _is_bare_call(end) and not _is_argument_closed(source, end, operator, right):
        _reject_open_argument(source, end, right, operator or " ")
    if operator:
        return
    start, first, second = _get_first_atom(right), source.quote(left), source.quote(right)
    if end.data == start.data == "number":
        raise source.make_error(right, f"an operator is missing between `{first}` and `{second}`")
    if not are_adjacent(left, right):
        return
    if before == "/" and (source.text[get_span(left)[1] - 1] != ")" or start.data == "group"):
        raise source.make_error(
            left,
            f"`/{source.quote(left, right)}` can be read in two ways; "
            f"write `/({first} {second})` to divide by both, or `/{first} * {second}`",
        )
    if left.data == "power" and end.data in ("number", "name") and right.data in ("name", "number"):
        base, power = (source.quote(part) for part in left.children)
        raise make_ambiguity_error(source, left, right, f"{base}^({power} {second})", f"{first} {second}")


def _is_bare_call(tree: SyntaxNode) -> bool:
    """Whether `tree` is a function with nothing to mark the end of its argument, as in sqrt x."""
    return tree.data == "call" and tree.children[-1].data not in _DELIMITED


def _is_argument_closed(source: SourceText, call: SyntaxNode, operator: str, right: SyntaxNode) -> bool:
    """By convention, true in √s X and √2/2, but not in √2n or √t/n; and in E logZ/n."""
    name, _, argument = call.children
    if name != "√":
        return bool(name == "E" and operator == "/" and source.quote(argument) == "logZ")
    if operator == "/":
        return bool(argument.data == "number")
    return operator == "*" or not are_adjacent(call, right)


def _reject_open_argument(source: SourceText, call: SyntaxNode, rest: SyntaxNode, operator: str) -> None:
    name, tail = call.children[0], operator + source.quote(rest)
    inside = source.quote(call.children[-1]) + tail
    whole = f"E[{inside}]" if name == "E" else f"{name}({inside})"
    raise make_ambiguity_error(source, call, rest, whole, f"({source.quote(call)}){tail}")


def _get_first_atom(tree: SyntaxNode) -> SyntaxNode:
    return _get_first_atom(tree.children[0]) if tree.data == "power" else tree


def _get_last_atom(tree: SyntaxNode) -> SyntaxNode:
    return _get_last_atom(tree.children[-1]) if tree.data in ("power", "signed") else tree

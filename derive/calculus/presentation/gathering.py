"""Several averages under one bracket, as a derivation writes them."""

from collections import defaultdict
from collections.abc import Sequence

from sympy import Add, Expr, Mul

from derive.expressions import Bracket, Copy, Expect, Model, Node, find_free_sources
from derive.output.typesetting.term_order import extract_common_factor


def gather_averages(expr: Expr) -> Expr:
    """Write a E<f> + b E<g> as E<a f + b g>, for terms with the same model and number of replicas."""
    groups: dict[tuple[Model, int], list[Expr]] = defaultdict(list)
    gathered: list[Expr] = []
    for term in Add.make_args(expr):
        (groups[key] if (key := _get_group_key(term)) else gathered).append(term)
    for (model, _), terms in groups.items():
        factored = [term.as_independent(Node, as_Add=False) for term in terms]
        bodies = [coefficient * average.body.body for coefficient, average in factored]
        gathered.append(build_average(bodies, model) if len(terms) > 1 else terms[0])
    return Add(*gathered)


def build_average(terms: Sequence[Expr], model: Model) -> Expr:
    """E<the sum of `terms`>, with their common coefficient in front."""
    scale = Mul(*Mul.make_args(extract_common_factor(terms)[0])) if len(terms) > 1 else 1
    scale *= -1 if all((term / scale).could_extract_minus_sign() for term in terms) else 1
    return scale * model.E(Add(*(term / scale for term in terms)))


def _get_group_key(term: Expr) -> tuple[Model, int] | None:
    average = term.as_independent(Node, as_Add=False)[1]
    if type(average) is not Expect or average.over or type(average.body) is not Bracket:
        return None
    labels = [copy.label for copy in find_free_sources(average.body.body) if isinstance(copy, Copy)]
    return average.body.model, max(labels, default=0)

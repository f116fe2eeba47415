"""Plans that follow the form of an expression: sums, products, squares and averages of known signs.

A plan is a certificate in which a premise may be missing; the search fills it in.
"""

from functools import lru_cache

from sympy import Add, Expr, KroneckerDelta, Mul, S, Symbol

from derive.calculus.certificates.goals import Certificate, Context
from derive.calculus.certificates.ranges import list_range_inequalities
from derive.calculus.ir.scalars import get_sign
from derive.calculus.prover.samples import get_samples, is_elementary
from derive.calculus.prover.unfolding import collect_terms, make_fresh, open_binder, split_coefficient, unfold
from derive.errors import Unsupported
from derive.expressions import Call, Entry, find_instances

type Part = tuple[Expr, Certificate | None]


def plan_sum(*terms: Part) -> Certificate:
    """The goal as the sum of `terms`, each with its own plan."""
    return Certificate("sum", tuple(term for term, _ in terms), tuple(plan for _, plan in terms))


def plan_product(*factors: Part) -> Certificate:
    return Certificate("product", tuple(factor for factor, _ in factors), tuple(plan for _, plan in factors))


@lru_cache(maxsize=1 << 13)
def plan_positivity(expr: Expr, is_strict: bool, context: Context) -> Certificate | None:
    """A plan for `expr` >= 0, or > 0, if its form shows that."""
    try:
        return _plan_leaf(expr, is_strict, context) or _plan_operation(expr, is_strict, context)
    except Unsupported:
        return None


def estimate_sign(expr: Expr, context: Context) -> int:
    """1 or -1 where the samples or the form of `expr` suggest that sign, and otherwise 0."""
    if is_elementary(expr):
        return get_samples(context).get_sign(expr)
    if (terms := collect_terms(unfold(expr))).keys() == {S.One}:
        return get_samples(context).get_sign(terms[S.One])
    return next((sign for sign in (1, -1) if plan_positivity(sign * expr, False, context)), 0)


def _plan_leaf(expr: Expr, is_strict: bool, context: Context) -> Certificate | None:
    if is_elementary(expr) and (expr.is_positive or (not is_strict and get_sign(expr) == 1)):
        return Certificate("sign")
    if expr.is_Function and (expr.is_positive or (not is_strict and expr.is_nonnegative)):
        return Certificate("sign")
    for hypothesis in context.hypotheses:
        if hypothesis.expr == expr and hypothesis.is_strict >= is_strict:
            return Certificate("hypothesis", (hypothesis,))
    for term in Add.make_args(expr):
        part = term.as_coeff_Mul()[1]
        for index, bound in enumerate(list_range_inequalities(part)):
            margin = expr - bound.expr
            if margin == 0 and bound.is_strict >= is_strict:
                return Certificate("range", (part, index))
            if margin.is_number and margin.is_positive:
                return plan_sum((margin, None), (bound.expr, Certificate("range", (part, index))))
    return None


def _plan_part(expr: Expr, is_strict: bool, context: Context, is_optimistic: bool) -> Part | None:
    """With `is_optimistic`, an elementary part of the right sign is left to the search."""
    if plan := plan_positivity(expr, is_strict, context):
        return expr, plan
    is_likely = is_optimistic and is_elementary(expr) and get_samples(context).get_sign(expr) == 1
    return (expr, None) if is_likely else None


def _plan_for_all_arguments(call: Call, is_strict: bool, context: Context) -> Certificate | None:
    """The sign of `call` from that of its function, with a new symbol for each random argument."""
    values: dict[Expr, Symbol] = {}
    for argument in (argument for argument in call.arguments if not is_elementary(argument)):
        values[argument] = make_fresh(Symbol("y", real=True), context, call, *values.values())
    template = call.func(*(values.get(argument, argument) for argument in call.args))
    plan = plan_positivity(template, is_strict, context.declare(*values.values()))
    substitution = tuple((symbol, argument) for argument, symbol in values.items())
    return plan and Certificate("generalize", (template, (), substitution), (plan,))


def _plan_operation(expr: Expr, is_strict: bool, context: Context) -> Certificate | None:
    has_atoms = not is_elementary(expr)
    if expr.is_Add:
        scalar = Add(*filter(is_elementary, expr.args)) if has_atoms else S.Zero
        terms = [*Add.make_args(expr - scalar), *([scalar] if scalar != 0 else [])]
        parts = [_plan_part(term, False, context, has_atoms) for term in terms]
        for index, term in enumerate(terms if all(parts) else ()):
            if first := _plan_part(term, is_strict, context, has_atoms):
                return plan_sum(first, *filter(None, parts[:index] + parts[index + 1 :]))
        return None
    if expr.is_Mul:
        scalar, rest = split_coefficient(expr) if has_atoms else expr.as_coeff_Mul()
        factors = []
        for factor in Mul.make_args(rest):
            signs = (1, -1) if factor.is_Add else (1,)
            candidates = (_plan_part(sign * factor, is_strict, context, False) for sign in signs)
            if not (part := next(filter(None, candidates), None)):
                return None
            factors.append(part)
            scalar = scalar if part[0] == factor else -scalar
        weight = _plan_part(scalar, is_strict, context, True)
        return weight and plan_product(*([weight] if scalar != 1 else []), *factors)
    if expr.is_Pow:
        if expr.exp.is_even and not is_strict:
            return Certificate("square", (expr.base ** (expr.exp / 2),))
        for base in (expr.base, -expr.base) if expr.exp.is_even else (expr.base,):
            if part := _plan_part(base, is_strict, context, True):
                return Certificate("power", (base, expr.exp), (part[1],))
        return None
    if opened := open_binder(expr, context):
        body = _plan_part(opened[1], is_strict, opened[0].enter(context)[0], True)
        return body and Certificate("average", opened, (body[1],))
    if isinstance(expr, Call) and find_instances(expr.definition, KroneckerDelta) and expr.has(Entry):
        return _plan_for_all_arguments(expr, is_strict, context)
    if isinstance(expr, Call) and (unfolded := unfold(expr, True)) != expr:
        body = _plan_part(unfolded, is_strict, context, True)
        return body and plan_sum(body)
    return None

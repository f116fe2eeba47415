"""A checked proof as lines to read, and the reason why a goal has none."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

import sympy
from sympy import Expr, S

from derive.calculus.certificates.checker import CheckedStep
from derive.calculus.certificates.goals import Goal, Lemma
from derive.calculus.ir.polynomial import Poly
from derive.calculus.prover.linear_forms import LinearSpace
from derive.calculus.prover.positivity import plan_positivity
from derive.calculus.prover.samples import is_elementary
from derive.calculus.rules.rule_types import Assumption
from derive.claims import ProofStep
from derive.errors import Unsupported
from derive.expressions import Bracket, Call, Expect, Node, SiteSum

MAX_UNSIGNED_TERMS = 3
# The rules that a reader applies at a glance.
_EVIDENT = frozenset({"sum", "product", "square", "power", "average", "sign", "range", "hypothesis"})
_RULE_NAMES: Mapping[str, str] = frozendict({
    "triangle": "triangle inequality", "enclosure": "ball arithmetic", "hoelder": "Cauchy-Schwarz",
    "jensen": "Jensen", "monotone": "sign of a derivative", "attain": "value at a point",
    "extremum": "bound at every point", "poincare": "Gaussian Poincaré", "efron-stein": "Efron-Stein",
    "pinsker": "Pinsker", "conditioning": "conditioning lowers entropy", "square": "square",
})  # fmt: skip
_JUSTIFICATIONS: Mapping[str, str] = frozendict({
    "sum": "each term is non-negative", "product": "each factor is non-negative", "square": "a square",
    "power": "a power of a non-negative base", "cancel": "times a positive factor",
    "sign": "by the ranges of the parameters",
    "root": "raising both sides to a power", "hypothesis": "by hypothesis",
    "range": "by the range of a function or a prior",
    "contradiction": "this case cannot occur", "branch": "in this case",
    "triangle": "triangle inequality, on the support of the prior",
})  # fmt: skip


def _get_rule_name(step: CheckedStep) -> str:
    rule, arguments, _ = step.certificate
    return "Hölder" if rule == "hoelder" and len(arguments[1]) > 2 else _RULE_NAMES.get(rule, "")


def list_rule_names(proof: CheckedStep) -> tuple[str, ...]:
    """The named rules of `proof`, and those of the equalities in it."""
    names = (
        name
        for step in proof.iterate_steps()
        for name in (*(step.equality.rule_names if step.equality else ()), _get_rule_name(step))
    )
    return tuple(dict.fromkeys(filter(None, names)))


def list_assumptions(proof: CheckedStep) -> tuple[str, ...]:
    equalities = (step.equality for step in proof.iterate_steps() if step.equality)
    assumptions = [assumption for equality in equalities for assumption in equality.assumptions]
    paths = (
        step.certificate.arguments[0] for step in proof.iterate_steps() if step.certificate.rule == "monotone"
    )
    if any(path.has(Node) for path in paths):  # an average must be continuous at the ends of the path
        assumptions.append(Assumption.CONTINUOUS_INTEGRANDS.value)
    return tuple(dict.fromkeys(assumptions))


def list_lemma_ids(proof: CheckedStep) -> tuple[str, ...]:
    arguments = (argument for step in proof.iterate_steps() for argument in step.certificate.arguments)
    return tuple(dict.fromkeys(argument.id for argument in arguments if isinstance(argument, Lemma)))


def _is_evident(step: CheckedStep) -> bool:
    return all(inner.certificate.rule in _EVIDENT for inner in step.iterate_steps())


def _name_function(template: Expr) -> str:
    function = template.as_coeff_Mul()[1]
    if function.is_Pow:
        return {2: "the square", -1: "the reciprocal", S.Half: "the square root"}.get(function.exp, "a power")
    if isinstance(function, Call):
        return function.definition.name or "this function"
    return "log cosh" if function.has(sympy.log) and function.has(sympy.cosh) else str(function.func)


def _justify_step(step: CheckedStep) -> str:
    rule, arguments, _ = step.certificate
    match rule:
        case "jensen":
            return f"Jensen, for {_name_function(arguments[1])}"
        case "average" if list_lemma_ids(step) and step.premises[0].certificate.rule == "lemma":
            verb = {sympy.Integral: "integrating", SiteSum: "summing"}.get(arguments[0].kind, "averaging")
            return f"{verb} {list_lemma_ids(step)[0]}"
        case "lemma":
            return f"by {arguments[0].id}"
        case "monotone":
            return f"its derivative in {arguments[1]} is non-negative from {arguments[2]} to {arguments[3]}"
        case "average":
            noun = {Expect: "an average", Bracket: "an average", sympy.Integral: "an integral"}.get(
                arguments[0].kind, "a sum"
            )
            return f"{noun} of a non-negative quantity"
        case "cases":
            return "by cases"
        case "generalize":
            return "an instance of the next line"
    return _JUSTIFICATIONS.get(rule) or _get_rule_name(step)


def _list_shown_premises(step: CheckedStep) -> list[CheckedStep]:
    """The premises that carry the argument, without evident ones and side conditions."""
    rule, arguments, _ = step.certificate
    count = (
        len(arguments)
        if rule in ("sum", "product")
        else {"cases": 2, "generalize": len(step.premises)}.get(rule, 1)
    )
    if rule == "average" and step.premises[0].certificate.rule == "lemma":
        return []
    is_essential = rule in ("cases", "monotone", "hoelder", "root", "extremum")
    shown = [
        p
        for p in step.premises[:count]
        if (is_essential and p.goal.expr != 0)
        or not (_is_evident(p) or (rule == "lemma" and is_elementary(p.goal.expr)))
    ]
    return shown or ([step.premises[0]] if rule == "generalize" else [])


def _skip_restatements(step: CheckedStep) -> CheckedStep:
    """The step that carries the argument of `step`, past those that only restate or rescale its goal."""
    rule, arguments, _ = step.certificate
    shown = _list_shown_premises(step)
    is_single = (rule == "sum" and len(arguments) == 1) or rule in ("product", "branch")
    return _skip_restatements(shown[0]) if is_single and len(shown) == 1 else step


def _describe_scope(step: CheckedStep, premise: CheckedStep) -> tuple[Expr | str, ...]:
    """The case, or the values of the new symbols, under which `step` uses `premise`."""
    rule, arguments, _ = step.certificate
    if rule == "generalize" and premise is step.premises[0]:
        pairs = enumerate(arguments[2])
        return tuple(
            part for k, (symbol, value) in pairs for part in ("and" if k else "for", symbol, "=", value)
        )
    new = [each for each in premise.goal.context.hypotheses if each not in step.goal.context.hypotheses]
    return ("if", new[0].expr, ">" if new[0].is_strict else ">=", S.Zero) if rule == "cases" and new else ()


def _iterate_lines(
    step: CheckedStep, depth: int, subject: Expr | str, scope: tuple[Expr | str, ...]
) -> Iterator[ProofStep]:
    inner = _skip_restatements(step)
    is_rewritten = isinstance(subject, str) or step.equality is not None
    sides = (subject, "=", step.conclusion) if is_rewritten else (step.conclusion,)
    squares = (each for each in step.iterate_steps() if each.certificate.rule == "square")
    is_square = _is_evident(step) and any(not is_elementary(each.goal.expr) for each in squares)
    justification = "squares are non-negative" if is_square else _justify_step(inner)
    yield ProofStep(depth, justification, (*sides, ">" if step.goal.is_strict else ">=", S.Zero, *scope))
    for premise in _list_shown_premises(inner):
        yield from _iterate_lines(premise, depth + 1, premise.goal.expr, _describe_scope(inner, premise))


def explain_proof(proof: CheckedStep, subject: str) -> tuple[ProofStep, ...]:
    """The lines of `proof`. `subject` names its goal, as in "right minus left"."""
    return tuple(_iterate_lines(proof, 0, subject, ()))


def list_unsigned_terms(goal: Goal) -> list[Expr]:
    """The first few terms of the normal form of `goal` whose form does not show them to be non-negative."""
    with suppress(Unsupported):
        space = LinearSpace(goal)
        terms = (space.builder(Poly({monomial: weight})) for monomial, weight in space.poly.terms.items())
        unsigned = (term for term in terms if not plan_positivity(term, False, goal.context))
        return [term for term, _ in zip(unsigned, range(MAX_UNSIGNED_TERMS), strict=False)]
    return []

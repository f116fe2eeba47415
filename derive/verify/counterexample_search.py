"""The search for a counterexample to an inequality, as a sequence of stages."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from sympy import Symbol

from derive.calculus import Comparison
from derive.claims import Link, Measurement
from derive.errors import Unsupported
from derive.expressions import find_instances
from derive.expressions.extrema import Extremum
from derive.numeric.precision import FLOAT64
from derive.verify import closed_forms, size_growth, tuning
from derive.verify.comparator import NumericComparator
from derive.verify.differences import NumericDifference, Sides
from derive.verify.instance_selection import Batch, generate_varied_batches, select_precise_instance
from derive.verify.local_search import minimize_slack
from derive.verify.measurements import describe_difference
from derive.verify.monte_carlo_screening import screen_inequality
from derive.verify.special_values import generate_special_batches
from derive.verify.step_checks import are_numerically_equal
from derive.verify.witnesses import find_witness


@dataclass(frozen=True)
class SearchResult:
    """`differences` are the larger side minus the smaller, so a violation is negative."""

    differences: tuple[NumericDifference, ...] = ()
    witness: Measurement | None = None  # with the sides in the stated order
    inconclusive_reasons: tuple[str, ...] = ()

    @property
    def has_distinct_sides(self) -> bool:
        return any(abs(each.slack) > tuning.DISTINCT_SIDES_SLACK for each in self.differences)

    @property
    def is_final(self) -> bool:
        """Whether further stages are pointless."""
        return bool(self.witness) or len(self.inconclusive_reasons) >= tuning.MAX_UNCONFIRMED_VIOLATIONS

    def merge(self, later: SearchResult) -> SearchResult:
        reasons = self.inconclusive_reasons + later.inconclusive_reasons
        return SearchResult(self.differences + later.differences, self.witness or later.witness, reasons)


class Inequality(NamedTuple):
    """A link, with the comparator of its instances."""

    link: Link
    comparator: NumericComparator

    @property
    def sides(self) -> Sides:
        """The side that is claimed to be larger, and then the other."""
        left, relation, right = self.link
        return (left, right) if ">" in relation else (right, left)

    @property
    def is_strict(self) -> bool:
        return "=" not in self.link.relation

    def describe_difference(self, difference: NumericDifference) -> Measurement:
        return describe_difference(difference if ">" in self.link.relation else difference.swap_sides())


def run_short_search(inequality: Inequality) -> SearchResult:
    """A few priors, every small size, and parameters across their ranges."""
    budget = tuning.SHORT_SEARCH_BUDGET
    batches = generate_varied_batches(inequality.comparator, inequality.sides, budget, 0, prior_stride=4)
    result = _search_batches(inequality, batches, budget)
    if result.is_final or any(each.slack > 0 for each in result.differences):
        return result
    return result.merge(_resolve_ties(inequality, result.differences))


def run_full_search(inequality: Inequality, comparison: Comparison | None) -> SearchResult:
    """Every stage, until one finds a witness. `comparison` is the calculus on the link, if it has a size."""
    comparator, sides, link = inequality.comparator, inequality.sides, inequality.link
    closed_form = closed_forms.find_closed_form(comparator.space, (link.left, link.right), comparison)
    varied = generate_varied_batches(comparator, sides, tuning.SEARCH_BUDGET, tuning.MAX_INEQUALITY_AMPLITUDE)
    result = _search_batches(inequality, varied)

    def generate_stages() -> Iterator[SearchResult]:
        """Each stage reads the `result` of those before it."""
        yield _search_batches(inequality, generate_special_batches(comparator, sides))
        if closed_form:
            yield _search_closed_form(inequality, closed_form)
        else:
            yield _search_batches(inequality, size_growth.generate_noiseless_batches(comparator, sides))
        yield _search_batches(inequality, minimize_slack(comparator, sides, result.differences))
        yield _resolve_ties(inequality, result.differences)
        if not closed_form:
            yield from _search_predicted_sizes(inequality, comparison, result.differences)
        if not result.inconclusive_reasons and (warning := screen_inequality(comparator, sides)):
            screened = _search_batches(inequality, [[warning.instance]], tuning.SCREENED_INSTANCE_BUDGET)
            yield screened.merge(SearchResult(inconclusive_reasons=(warning.reason,)))

    for stage in generate_stages() if not result.is_final else ():
        if (result := result.merge(stage)).is_final:
            break
    return result


def _search_batches(
    inequality: Inequality, batches: Iterable[Batch], budget: float = tuning.SEARCH_BUDGET
) -> SearchResult:
    result = SearchResult()
    for batch in batches:
        is_single = len(batch) == 1
        goal_digits = tuning.SEARCH_INSTANCE_DIGITS if is_single else tuning.SEARCH_BATCH_DIGITS
        share = budget * (tuning.SINGLE_INSTANCE_SHARE if is_single else tuning.BATCH_SHARE)
        with suppress(Unsupported):
            differences = inequality.comparator.measure_differences(
                inequality.sides, batch, FLOAT64, goal_digits, share, start_digits=tuning.ROUGH_DIGITS
            )
            if (result := result.merge(confirm_violations(inequality, differences))).is_final:
                break
    return result


def confirm_violations(inequality: Inequality, differences: Sequence[NumericDifference]) -> SearchResult:
    """Seek a witness among the most negative of `differences`."""
    violations = sorted((each for each in differences if each.slack < 0), key=lambda each: each.slack)
    reasons = []
    for violation in violations[: tuning.MAX_WITNESS_ATTEMPTS]:
        digits = max(tuning.WITNESS_DIGITS, violation.working_digits - tuning.GUARD_DIGITS)
        witness, reason = find_witness(inequality.comparator, inequality.sides, violation.instance, digits)
        if witness and witness.value < 0:
            return SearchResult(tuple(differences), inequality.describe_difference(witness))
        reasons += [reason] if reason else []
    return SearchResult(tuple(differences), None, tuple(reasons[:1]))


def _resolve_ties(inequality: Inequality, differences: Sequence[NumericDifference]) -> SearchResult:
    """Repeat in multiple precision where float64 cannot separate the sides, or only scanned an extremum."""
    comparator, sides, digits = inequality.comparator, inequality.sides, tuning.TIE_DIGITS
    finite = [each for each in differences if each.is_finite]
    ties = [each for each in finite if not each.is_significant]
    by_prior = {t.instance.priors: t.instance for t in reversed(ties) if t.digits >= tuning.INSTANCE_DIGITS}
    candidates = list(by_prior.values())
    if find_instances(comparator.space.root, Extremum):
        candidates += [each.instance for each in finite if each.slack > 0 and not each.has_certain_sign][:1]
    affordable = [
        (instance, digits)
        for instance in candidates
        if comparator.costs.estimate_work(sides, instance, digits, digits) <= tuning.TIE_BUDGET
    ][: tuning.MAX_TIE_COUNT]
    if 2 * len(ties) >= len(finite):
        affordable.append(select_precise_instance(comparator, sides, digits))
    result = SearchResult()
    for instance, goal in affordable:
        repeated = comparator.measure_differences(sides, [instance], goal, goal, tuning.TIE_REFINEMENT_BUDGET)
        if (result := result.merge(confirm_violations(inequality, repeated))).is_final:
            break
    return result


def _search_closed_form(inequality: Inequality, closed_form: closed_forms.ClosedForm) -> SearchResult:
    """A witness here counts only if the closed form agrees with the stated sides at small sizes."""
    space = inequality.comparator.space
    left, right = (closed_forms.freeze_vector_lengths(side, space) for side in closed_form.sides)
    comparator = NumericComparator([left, right], space.given)
    reduced = Inequality(Link(left, inequality.link.relation, right), comparator)
    # The sites that the claim numbers must exist, though the closed form may not mention them.
    batches = (
        batch
        for batch in closed_forms.generate_closed_form_batches(comparator, reduced.sides)
        if all(size >= space.min_sizes.get(n, 1) for n, size in batch[0].sizes)
    )
    result = _search_batches(reduced, batches)
    if result.witness is None:
        return SearchResult(inconclusive_reasons=result.inconclusive_reasons)
    violation = min(result.differences, key=lambda each: each.slack).instance
    smaller = closed_forms.reduce_violating_sizes(comparator, reduced.sides, violation, space.min_sizes)
    confirmed = find_witness(comparator, reduced.sides, smaller).witness
    witness = reduced.describe_difference(confirmed) if confirmed and confirmed.value < 0 else result.witness
    if closed_form.sides == closed_form.stated:
        return SearchResult(witness=witness)
    pairs = zip(closed_form.stated, closed_form.sides, strict=True)
    if not all(a == b or are_numerically_equal(inequality.comparator, (a, b), (2, 3)) for a, b in pairs):
        return SearchResult(inconclusive_reasons=("its closed form fails, but could not be cross-checked",))
    subject = "left minus right" if closed_form.is_residual else "each side"
    method = f"the closed form of {subject}, cross-checked at small sizes; {witness.method}"
    return SearchResult(witness=replace(witness, method=method))


def _search_predicted_sizes(
    inequality: Inequality, comparison: Comparison | None, differences: Sequence[NumericDifference]
) -> Iterator[SearchResult]:
    comparator, sides = inequality.comparator, inequality.sides
    residual = comparison.difference.as_scalar if comparison else None

    def get_largest_size(n: Symbol, measured: Iterable[NumericDifference]) -> int:
        instances = (each.instance for each in measured if each.slack > 0 and not each.instance.is_degenerate)
        return max((dict(instance.sizes)[n] for instance in instances), default=0)

    for n in comparator.space.sizes:
        size = size_growth.predict_failure_size(comparator, sides, n, residual)
        if size and get_largest_size(n, differences) < 2 * size:
            batches = ([each] for each in size_growth.generate_large_instances(comparator, sides, n, size))
            yield (result := _search_batches(inequality, batches, tuning.WITNESS_BUDGET))
            if get_largest_size(n, [*differences, *result.differences]) < size:
                reason = f"it holds at small {n}, but may fail near {n} = {size}, too large to compute"
                yield SearchResult(inconclusive_reasons=(reason,))

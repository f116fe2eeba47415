"""Selects facts by a linear program at one sample of the parameters, and solves for their exact weights."""

from collections.abc import Sequence

import numpy as np
from sympy import Add, Expr, S
lazy import scipy.optimize

from derive.calculus.certificates.goals import Context
from derive.calculus.ir.scalars import factor_scalar, simplify_scalar
from derive.calculus.prover.linear_forms import CONSTANT, Vector
from derive.calculus.prover.samples import Samples, get_samples

MAX_WEIGHT, TOLERANCE, COST_WEIGHT = 1e6, 1e-7, 1e-5


def find_typical_sample(context: Context) -> int | None:
    """The sample nearest to sizes of 5 and parameters of 1, where the program is well conditioned."""
    samples = get_samples(context)
    distance = np.zeros(samples.count)
    for symbol in context.symbols:
        magnitude = np.abs(samples.evaluate(symbol)) + TOLERANCE
        distance += np.abs(np.log(magnitude / 5)) * 3 if symbol.is_integer else np.abs(np.log(magnitude))
    return int(np.argmin(distance)) if samples.count else None


def select_vectors(
    vectors: Sequence[Vector], costs: Sequence[float], target: Vector, samples: Samples, sample_index: int
) -> tuple[list[int], bool] | None:
    """The indices of the `vectors` that cancel each row of `target` and leave the largest constant.

    The second value says whether that constant is non-negative.
    """
    keys = dict.fromkeys([CONSTANT, *target, *(row for vector in vectors for row in vector)])
    rows = {row: index for index, row in enumerate(keys)}
    if not vectors or len(rows) == 1:
        return None
    matrix = np.zeros((len(rows), len(vectors) + 1))
    for column, vector in enumerate([*vectors, target]):
        for row, coefficient in vector.items():
            matrix[rows[row], column] = samples.evaluate_at(coefficient, sample_index)
    matrix = np.nan_to_num(matrix, posinf=0, neginf=0)
    matrix[1:] /= np.maximum(np.abs(matrix[1:]).max(axis=1, keepdims=True), TOLERANCE**4)
    matrix /= np.maximum(np.abs(matrix[1:]).max(axis=0), TOLERANCE**4)
    is_uncovered = np.abs(matrix[1:, :-1]).max(axis=1) == 0
    if is_uncovered[matrix[1:, -1] != 0].any():
        return None
    objective = matrix[0, :-1] + COST_WEIGHT * np.array(costs)
    solution = scipy.optimize.linprog(
        objective, A_eq=matrix[1:, :-1], b_eq=matrix[1:, -1], bounds=(0, MAX_WEIGHT), method="highs-ds"
    )
    if not solution.success:
        return None
    rest = matrix[0, -1] - matrix[0, :-1] @ solution.x
    selected = [index for index, weight in enumerate(solution.x) if weight > TOLERANCE]
    return selected, bool(rest >= -TOLERANCE * (1 + abs(matrix[0, -1])))


def compute_rest(vectors: Sequence[Vector], weights: Sequence[Expr], target: Vector) -> Expr:
    """The constant row of `target` minus the combination."""
    constants = (weight * vector.get(CONSTANT, 0) for weight, vector in zip(weights, vectors, strict=True))
    return factor_scalar(simplify_scalar(target.get(CONSTANT, S.Zero) - Add(*constants)))


def solve_exactly(vectors: Sequence[Vector], target: Vector) -> list[Expr] | None:
    """Weights with which `vectors` add up to `target` in every row but the constant, by elimination."""
    rows = dict.fromkeys(row for vector in (*vectors, target) for row in vector if row != CONSTANT)
    pending = [[vector.get(row, S.Zero) for vector in (*vectors, target)] for row in rows]
    solved: dict[int, list[Expr]] = {}
    for column in range(len(vectors)):
        if candidates := [equation for equation in pending if equation[column] != 0]:
            pending.remove(pivot := min(candidates, key=lambda equation: equation[column].count_ops()))
            pivot = [simplify_scalar(entry / pivot[column]) for entry in pivot]
            for equation in (equation for equation in (*pending, *solved.values()) if equation[column] != 0):
                equation[:] = [
                    simplify_scalar(own - equation[column] * other)
                    for own, other in zip(equation, pivot, strict=True)
                ]
            solved[column] = pivot
    if any(simplify_scalar(equation[-1]) != 0 for equation in pending):
        return None
    return [
        factor_scalar(solved[column][-1]) if column in solved else S.Zero for column in range(len(vectors))
    ]
